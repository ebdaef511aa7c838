"""From a model's name to its endpoint, and to a model that is ready to call."""

import os
from collections.abc import Mapping
from importlib import import_module
from typing import cast
from urllib.parse import urlsplit

from rolecall.config import Settings
from rolecall.config.tables import ModelSettings
from rolecall.errors import InputError
from rolecall.model_names import PROVIDERS, is_local
from rolecall.models.actions import ActingModel
from rolecall.models.apis import Api
from rolecall.models.chat import Chat
from rolecall.models.endpoints import base_url_of
from rolecall.models.interface import Endpoint, Model, Refused
from rolecall.models.prices import context_window_of

_OPENAI_HOSTS = (".api.openai.com", ".openai.azure.com", ".cognitiveservices.azure.com")


def open_model(name: str, settings: Settings, endpoint: Endpoint | None = None) -> Model:
    """Sends nothing. A local model needs the `endpoint` of its llama.cpp server."""
    own, endpoint = settings.of_model(name), endpoint or endpoint_of(name, settings)
    chat = Chat(name, _api_of(name, own, endpoint), endpoint, own, context_window_of(name, settings))
    return ActingModel(chat, own.actions)


def endpoint_of(name: str, settings: Settings, environment: Mapping[str, str] = os.environ) -> Endpoint:
    own = settings.of_model(name)
    base_url = base_url_of(name, settings, environment)
    if base_url is None:
        raise InputError(f"The model {name} has no address until its server is started.")
    provider = PROVIDERS.get(name.partition(":")[0])
    variable, needed = own.api_key_env, True
    if not variable and provider and not own.base_url:
        variable = provider.key_variable
        needed = urlsplit(base_url).hostname == urlsplit(provider.default_url).hostname
    key = environment.get(variable, "").strip() if variable else ""
    if variable and needed and not key:
        raise Refused(
            f"The model {name} needs a key. Set {variable} where the manager and the workers start."
        )
    if not (key.isascii() and key.isprintable()):
        raise Refused(f"The key in {variable}, for {name}, holds a character that no key has. Copy it again.")
    return Endpoint(base_url, key or None)


def _api_of(name: str, settings: ModelSettings, endpoint: Endpoint) -> Api:
    api = PROVIDERS["openai" if is_local(name) else name.partition(":")[0]].api
    url = urlsplit(endpoint.base_url)
    # An Azure address that names a deployment may be of a version from before the Responses API.
    is_openai = f".{url.hostname}".endswith(_OPENAI_HOSTS) and "/deployments/" not in url.path
    if api == "openai_chat" and (settings.api == "responses" or (is_openai and not settings.api)):
        api = "openai_responses"
    return cast(Api, import_module(f"rolecall.models.apis.{api}"))
