"""What a model costs and how much it can read: from the settings, or else from the genai-prices list."""

from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from pydantic import Field

from rolecall.config import Settings
from rolecall.config.tables import Price
from rolecall.model_names import is_local
from rolecall.models.endpoints import base_url_of, is_ollama_cloud
from rolecall.models.interface import Tokens
from rolecall.models.local import CONTEXT_TOKENS

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

FREE = Price(input=0, output=0)
# What Anthropic adds for writing the five-minute cache, the only kind that we ask for.
CACHE_WRITE_FACTOR = 1.25


class _TieredPrice(Price):
    """Past each size of prompt in `tiers`, the whole call is charged at that price."""

    tiers: tuple[tuple[int, Price], ...] = Field(exclude=True)


def price_of(name: str, settings: Settings, is_cloud: bool = False) -> Price | None:
    """Returns the price just now, since some vary with the hour, or None where it is unknown.

    `is_cloud` is an Ollama server's word that the model runs in Ollama's cloud, whatever its name.
    """
    if price := settings.of_model(name).price:
        return price
    base_url = base_url_of(name, settings)
    if base_url is None or (name.startswith("ollama:") and not (is_cloud or is_ollama_cloud(name, base_url))):
        return FREE
    listing = _listing(name, base_url)
    return _price(listing.get_prices(datetime.now(UTC))) if listing else None


def cost_of(tokens: Tokens, price: Price) -> float:
    """US dollars for one call."""
    if isinstance(price, _TieredPrice):
        price = next((dearer for start, dearer in reversed(price.tiers) if tokens.input > start), price)
    fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
    cached = price.input if price.cached_input is None else price.cached_input
    written = tokens.cache_write * CACHE_WRITE_FACTOR
    return ((fresh + written) * price.input + tokens.cache_read * cached + tokens.output * price.output) / 1e6


def context_window_of(name: str, settings: Settings) -> int | None:
    if window := settings.of_model(name).context_window:
        return window
    if is_local(name):
        return CONTEXT_TOKENS
    listing = _listing(name, base_url_of(name, settings))
    return listing.context_window if listing else None


@cache
def _listing(name: str, base_url: str | None) -> "ModelInfo | None":
    """Found by address first: another host may serve anything under a famous name, at any price."""
    if not (base_url and base_url.startswith("https://")):
        return None
    from genai_prices.data_snapshot import get_snapshot  # slow, and of no use for one's own server

    try:
        return get_snapshot().find_provider_model(name.partition(":")[2], None, None, base_url)[1]
    except LookupError:
        return None


def _price(listed: "ModelPrice") -> Price | None:
    from genai_prices.types import TieredPrices

    rates = {"input": listed.input_mtok, "output": listed.output_mtok, "cached_input": listed.cache_read_mtok}
    if listed.input_mtok is None or listed.output_mtok is None:
        return None if any(vars(listed).values()) else FREE

    def past(size: int) -> dict[str, float]:
        found = {}
        for kind, rate in rates.items():
            if isinstance(rate, TieredPrices):
                rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= size), rate.base)
            if rate is not None:
                found[kind] = float(rate)
        return found

    starts = {tier.start for rate in rates.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    tiers = tuple((start, Price(**past(start))) for start in sorted(starts))
    return _TieredPrice(**past(0), tiers=tiers) if tiers else Price(**past(0))
