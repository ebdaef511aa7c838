import subprocess
import sys

import pytest

from rolecall.config import Settings
from rolecall.config.tables import ModelSettings
from rolecall.errors import InputError
from rolecall.model_names import check_model_name, is_local
from rolecall.models.interface import Endpoint, Refused
from rolecall.models.providers import endpoint_of
from rolecall.services import Services

KEYS = {"OPENAI_API_KEY": "sk-openai\n", "ANTHROPIC_API_KEY": "sk-anthropic", "OTHER_KEY": "sk-other"}


def with_own(name, **settings):
    return Settings(models={name: ModelSettings(**settings)})


@pytest.mark.parametrize(
    ("given", "name", "local"),
    [
        (" OpenAI: Qwen/Qwen3-8B ", "openai:Qwen/Qwen3-8B", False),
        ("ollama:qwen3:8b", "ollama:qwen3:8b", False),
        ("openai:local", "openai:local", False),
        ("Local", "local", True),
        ("local:/我的 模型/a.gguf", "local:/我的 模型/a.gguf", True),
    ],
)
def test_names_are_normalised(given, name, local):
    assert check_model_name(given) == name
    assert is_local(name) == local


@pytest.mark.parametrize(
    "given", ["", "gpt-4o", "openai", "openai:", "local:", "gemini:pro", "openai:a\x1bb"]
)
def test_an_unknown_form_of_name_is_told_the_known_ones(given):
    with pytest.raises(InputError, match="Use openai:NAME"):
        check_model_name(given)


def test_names_and_prices_load_no_heavy_library():
    code = "import sys, rolecall.models.prices; assert not {'httpx', 'genai_prices'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_provider_has_its_own_host_and_key():
    assert endpoint_of("openai:m", Settings(), KEYS) == Endpoint("https://api.openai.com/v1", "sk-openai")
    assert endpoint_of("anthropic:m", Settings(), KEYS) == Endpoint(
        "https://api.anthropic.com", "sk-anthropic"
    )
    assert endpoint_of("ollama:m", Settings(), KEYS) == Endpoint("http://127.0.0.1:11434", None)
    assert "sk-" not in repr(endpoint_of("openai:m", Settings(), KEYS))


@pytest.mark.parametrize("name", ["openai:m", "anthropic:m"])
def test_a_model_with_its_own_address_gets_only_the_key_named_for_it(name):
    assert endpoint_of(name, with_own(name, base_url="https://a.test/"), KEYS) == Endpoint("https://a.test")
    settings = with_own(name, base_url="https://a.test", api_key_env="OTHER_KEY")
    assert endpoint_of(name, settings, KEYS).key == "sk-other"
    with pytest.raises(Refused, match="Set OTHER_KEY"):
        endpoint_of(name, settings, {})


def test_only_the_providers_own_host_needs_a_key():
    assert endpoint_of("openai:m", Settings(), {"OPENAI_BASE_URL": "http://a.test/v1"}).key is None
    for environment in ({}, {"OPENAI_API_KEY": " "}, {"OPENAI_BASE_URL": "https://api.openai.com/v1/"}):
        with pytest.raises(Refused, match="Set OPENAI_API_KEY"):
            endpoint_of("openai:m", Settings(), environment)


@pytest.mark.parametrize("key", ["sk-secret…", "sk-secret\r\nx: y"])
def test_a_key_that_cannot_be_a_header_is_refused_and_not_shown(key):
    with pytest.raises(Refused, match="Copy it again") as refused:
        endpoint_of("openai:m", Settings(), {"OPENAI_API_KEY": key})
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize(
    "url", ["sk-secret", "a.test:80", "ftp://a.test", "http://a.test:x", "http://a b", "http://a..b"]
)
def test_a_bad_address_names_where_it_was_set(url):
    with pytest.raises(InputError, match=r"^OPENAI_BASE_URL is not a web address") as error:
        endpoint_of("openai:m", Settings(), {"OPENAI_BASE_URL": url})
    assert url not in str(error.value)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8000", "http://127.0.0.1:8000"),
        ("box.test", "http://box.test:11434"),
        ("[::1]:9", "http://[::1]:9"),
        ("https://box.test/ollama/", "https://box.test/ollama"),
        ("http://box.test:1/v1", "http://box.test:1"),
    ],
)
def test_ollama_host_is_read_in_all_its_forms(host, url):
    assert endpoint_of("ollama:m", Settings(), {"OLLAMA_HOST": host}).base_url == url


def test_opening_a_model_sends_nothing_and_happens_once(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    services = Services(Settings())
    assert services.model("openai:m") is services.model("openai:m")
    assert services.model("openai:m") is not services.model("openai:other")
    assert not server.requests


@pytest.mark.parametrize(
    ("name", "suffix", "path"),
    [
        ("anthropic:m", "", "/v1/messages"),
        ("anthropic:m", "/v1", "/v1/messages"),
        ("ollama:m", "", "/api/chat"),
        ("openai:m", "/v1/chat/completions", "/v1/chat/completions"),
        ("openai:m", "/a%20b/?api-version=1", "/a%20b/chat/completions?api-version=1"),
    ],
)
def test_base_urls_work_as_people_write_them(server, talk_to, name, suffix, path):
    talk_to(name, url=server.url.removesuffix("/v1") + suffix).ask()
    assert server.requests[0].path == path
