"""The tables of rolecall.toml, such as a model's, a role's or a forge's."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from rolecall.protocol.data import Data
from rolecall.protocol.roles import WRITING_TOOLS, RoleCard
from rolecall.text import one_line

_CREDENTIAL = re.compile(r"auth|key|token|secret|password|cookie", re.IGNORECASE)
_OWN_HEADERS = re.compile(r"content-length|transfer-encoding|accept-encoding|x-rolecall-.*", re.IGNORECASE)
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
# Budgets and summaries count on these fields of a request. Some have a setting of their own.
_OWN_FIELDS = dict.fromkeys(_REPLY_LIMITS, "max_output_tokens") | {"num_ctx": "context_window"}
_OWN_FIELDS |= dict.fromkeys(("messages", "input", "tools"), "")


class Price(Data):
    """Prices are in US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None


class ModelSettings(Data):
    base_url: str | None = None
    api_key_env: str | None = None
    price: Price | None = None
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None
    actions: Literal["auto", "native", "schema"] = "auto"
    stall_seconds: PositiveFloat | None = None
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    max_in_flight: PositiveInt | None = None
    fallback: str | None = None
    guided: bool | None = None
    summarise_after: PositiveInt = 60_000
    api: Literal["responses", "chat"] | None = None
    effort: str | None = None
    extra_headers: dict[str, str] = Field(default={}, repr=False)
    extra_body: dict[str, JsonValue] = Field(default={}, repr=False)

    def secrets(self) -> list[str]:
        """Returns the values of the extra headers that are named like credentials."""
        named = (value for name, value in self.extra_headers.items() if _CREDENTIAL.search(name))
        return [word for value in named for word in value.split()[-1:]]

    @field_validator("extra_headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or not (value.isascii() and value.isprintable()):
                raise ValueError("a header's name has only letters, digits and -, and its value plain ASCII")
            if _OWN_HEADERS.fullmatch(name):
                raise ValueError(f"Rolecall sets {name} itself")
        return headers

    @field_validator("extra_body")
    @classmethod
    def _leaves_our_fields_alone(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        options = body.get("options")
        for name in (*body, *(options if isinstance(options, dict) else ())):
            if name in _OWN_FIELDS:
                setting = _OWN_FIELDS[name]
                raise ValueError(f"Rolecall sets {name} itself" + (f", so use {setting}" if setting else ""))
        return body


class RoleSettings(Data):
    description: str | None = None
    prompt: str | None = None
    tools: tuple[str, ...] | None = None
    max_steps: PositiveInt | None = None
    model: str | None = None
    output: dict[str, Any] | None = None
    gate: bool | None = None
    delegates_to: tuple[str, ...] | None = None
    output_type: str | None = None
    """Names a Python type, whose own validators the output must pass too."""
    module: str | None = None
    """The module with a `Role` of this name, which gives whatever is not set here."""

    def card(self, built_in: RoleCard | None) -> RoleCard:
        card = built_in or RoleCard(description=one_line(self.prompt or "", 200))
        return RoleCard(
            description=self.description or card.description,
            gate=card.gate if self.gate is None else self.gate,
            writes=card.writes if self.tools is None else not WRITING_TOOLS.isdisjoint(self.tools),
            model=self.model,
        )


class Script(Data):
    """The roles that a program has given its client, and what a worker needs to import their tools."""

    roles: dict[str, RoleSettings]
    files: dict[str, str]
    """The file of each module that the roles name."""
    import_path: tuple[str, ...]
    folder: Path


class TeamSettings(Data):
    """The `roles` of the team, and the role for each duty. Without `roles`, every role is in the team."""

    roles: tuple[str, ...] = ()
    research: str | None = None
    develop: str | None = None
    test: str | None = None
    review: str | None = None
    merge: str | None = None

    def chosen_duties(self) -> dict[str, str]:
        return self.model_dump(exclude={"roles"}, exclude_none=True)


class ToolSettings(Data):
    safe_to_repeat: bool = False
    needs_approval: bool = False
    timeout: PositiveFloat = 300


class WebSearchSettings(Data):
    provider: Literal["searxng", "brave"]
    url: str | None = None
    api_key_env: str | None = None

    @property
    def key_variable(self) -> str:
        return self.api_key_env or "BRAVE_API_KEY"


class McpServerSettings(Data):
    """A `command` to run, or a `url`. `env` and `token_env` name variables of the worker's."""

    command: tuple[str, ...] | None = None
    env: tuple[str, ...] = ()
    url: str | None = None
    token_env: str | None = None


@cache
def no_model_settings() -> ModelSettings:
    return ModelSettings()


class ForgeSettings(Data):
    """A forge's web address, and the name of the variable that holds its token."""

    kind: Literal["gitea", "forgejo", "github", "gitlab"]
    url: str
    token_env: str
    poll_seconds: float = Field(default=60, gt=0, le=86_400)

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: str) -> str:
        with suppress(ValueError):
            parts = urlsplit(url)
            if re.fullmatch(r"https?://[\w.:/~\[\]-]+", url, re.ASCII) and parts.hostname and parts.port != 0:
                return url.rstrip("/")
        raise ValueError("write the forge's web address as https://HOST, with no user name or password")

    @field_validator("token_env")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        # Errors show this name, so a token that was pasted here must not pass for one.
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("name the variable that holds the token, in capitals, such as FORGE_TOKEN")
        return name


class ServeSettings(Data):
    allow_folders: tuple[Path, ...] = ()
    """Where the files of a job that comes over HTTP may lie."""
    allow_urls: tuple[str, ...] = ()
    """What the URLs of such a job may start with."""
    allow_hosts: tuple[str, ...] = ()
    """Names that the server may be called by, beside loopback's."""


class RepositorySettings(Data):
    """The defaults for the options of each job on one repository."""

    test: str | None = None
    check: tuple[str, ...] | None = None
    setup: str | None = None
    setup_env: tuple[str, ...] | None = None
    test_timeout: PositiveFloat | str | None = None
    allow_network: bool | None = None
    allow_installs: bool | None = None
    allow_test_edits: bool | None = None
    tolerate_failing: bool | None = None
    max_steps: PositiveInt | None = None
