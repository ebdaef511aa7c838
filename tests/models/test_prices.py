import pytest
from genai_prices import Usage, calc_price

from rolecall.config import Settings
from rolecall.config.tables import ModelSettings, Price
from rolecall.models.interface import Tokens
from rolecall.models.prices import context_window_of, cost_of, price_of
from rolecall.models.tokens import tokens_in


@pytest.fixture(autouse=True)
def default_hosts(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("openai:gpt-4o", Tokens(input=9000, output=500, cache_read=4000)),
        ("anthropic:claude-sonnet-4-5", Tokens(input=9000, output=500, cache_read=4000, cache_write=1000)),
        ("anthropic:claude-sonnet-4-5", Tokens(input=300_000, output=500, cache_read=4000)),
    ],
)
def test_costs_agree_with_the_library(name, tokens):
    provider, model = name.split(":")
    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    listed = float(calc_price(usage, model, provider_id=provider).total_price)
    assert cost_of(tokens, price_of(name, Settings())) == pytest.approx(listed)
    assert context_window_of(name, Settings()) >= 128_000


def test_settings_come_before_the_list():
    own = ModelSettings(price=Price(input=1, output=2), context_window=999)
    settings = Settings(models={"openai:gpt-4o": own})
    assert (
        cost_of(Tokens(input=10**6, output=10**6, cache_read=500), price_of("openai:gpt-4o", settings)) == 3
    )
    assert context_window_of("openai:gpt-4o", settings) == 999


@pytest.mark.parametrize("name", ["local", "local:a.gguf", "ollama:gpt-4o"])
def test_ones_own_models_are_free(name):
    assert cost_of(Tokens(input=5, output=5), price_of(name, Settings())) == 0


@pytest.mark.parametrize("url", ["http://127.0.0.1:1/v1", "https://gateway.test/v1"])
def test_a_famous_name_on_another_host_has_no_known_price(url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert price_of("openai:gpt-4o", Settings()) is None
    assert context_window_of("openai:gpt-4o", Settings()) is None


def test_a_model_is_priced_by_the_host_that_serves_it():
    settings = Settings(models={"openai:deepseek-chat": ModelSettings(base_url="https://api.deepseek.com")})
    assert price_of("openai:deepseek-chat", settings).output > 0
    assert price_of("openai:deepseek-chat", Settings()) is None


def test_a_chinese_character_is_estimated_at_a_token_or_more():
    assert 100 <= tokens_in("汉" * 100) <= 150
    assert 25 <= tokens_in("word " * 20) <= 35
