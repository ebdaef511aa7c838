"""Model names, and the providers that they can name. Light enough for any command to import."""

from dataclasses import dataclass

from rolecall.errors import InputError
from rolecall.text import one_line, printable

LOCAL = "local"
MAX_NAME_LENGTH = 1024


@dataclass(frozen=True)
class Provider:
    """`api` is the module in `apis/` that speaks to it."""

    api: str
    default_url: str
    url_variable: str
    key_variable: str | None = None


PROVIDERS = {
    "openai": Provider("openai_chat", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "anthropic": Provider(
        "anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"
    ),
    "ollama": Provider("ollama", "http://127.0.0.1:11434", "OLLAMA_HOST"),
}


def check_model_name(name: str) -> str:
    """The name as settings and jobs hold it: no stray spaces, and the provider in lower case."""
    provider, colon, model = (part.strip() for part in name.partition(":"))
    provider = provider.lower()
    if provider == LOCAL and not colon:
        return LOCAL
    if provider in (*PROVIDERS, LOCAL) and model and model.isprintable() and len(model) <= MAX_NAME_LENGTH:
        return f"{provider}:{model}"
    forms = ", ".join(f"{known}:NAME" for known in PROVIDERS)
    raise InputError(
        f"'{one_line(printable(name))}' is not a model name. Use {forms}, local or local:GGUF. "
        "Any OpenAI-compatible endpoint goes under openai:."
    )


def is_local(name: str) -> bool:
    return name.partition(":")[0] == LOCAL
