"""Where a model is served."""

import ipaddress
import os
import re
from collections.abc import Mapping
from functools import cache
from urllib.parse import urlsplit

from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.model_names import PROVIDERS, check_model_name

OLLAMA_PORT = 11434


def base_url_of(name: str, settings: Settings, environment: Mapping[str, str] = os.environ) -> str | None:
    """The model's own address, else its provider's variable, else the default. None for a local model."""
    prefix = check_model_name(name).partition(":")[0]
    provider = PROVIDERS.get(prefix)
    if url := settings.of_model(name).base_url:
        source = f"The base_url of {name}"
    elif provider and (url := environment.get(provider.url_variable, "").strip()):
        source = provider.url_variable
    else:
        return provider.default_url if provider else None
    try:
        return _checked(_ollama_url(url.strip()) if prefix == "ollama" else url.strip())
    except ValueError:
        # The value is left out, since it may hold a password or be a key set in the wrong place.
        raise InputError(f"{source} is not a web address. Write it like https://example.com/v1.") from None


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def is_ollama_cloud(name: str, base_url: str) -> bool:
    """Says whether an `ollama:` model runs on Ollama's own servers, by its tag or its address."""
    is_tagged = re.fullmatch(r"ollama:.+:(\S*-)?cloud", name, re.IGNORECASE)
    return bool(is_tagged) or f".{urlsplit(base_url).hostname}".endswith(".ollama.com")


@cache
def _checked(url: str) -> str:
    parts = urlsplit(url)
    well_spelled = url.isprintable() and " " not in url
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not well_spelled:
        raise ValueError
    parts.hostname.encode("idna")
    return url.rstrip("/")


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is also the address that the server listens on, so it may be `0.0.0.0` or `:11434`."""
    parts = urlsplit(host if "://" in host else f"http://{host}")
    if parts.hostname in (None, "0.0.0.0", "::"):
        parts = parts._replace(netloc=f"127.0.0.1:{parts.port or OLLAMA_PORT}")
    elif "://" not in host and parts.port is None:
        parts = parts._replace(netloc=f"{parts.netloc}:{OLLAMA_PORT}")
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/v1").removesuffix("/api")).geturl()
