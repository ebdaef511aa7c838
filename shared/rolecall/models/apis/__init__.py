"""One module for each provider's API. Each writes a request's JSON and reads the reply's events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from rolecall.config.tables import ModelSettings
from rolecall.models.interface import Request
from rolecall.models.quirks import Quirks
from rolecall.models.replies import Draft
from rolecall.models.wire import Json

CACHED = {"cache_control": {"type": "ephemeral"}}
"""Asks Claude to cache the prompt up to the part that has this mark."""


@dataclass(frozen=True)
class Target:
    """The model that a request is for. `name` is ours, such as openai:gpt-5, and `model` is the server's."""

    name: str
    model: str
    host: str
    settings: ModelSettings
    quirks: Quirks
    window: int | None


@dataclass(frozen=True)
class Constraint:
    """The form that a reply's text must take. A grammar is GBNF, which only llama.cpp reads."""

    schema: Json | None = None
    grammar: str | None = None
    in_words: str = ""

    def asked_for_in(self, system: str) -> str:
        """Returns the system prompt for a server that cannot enforce the form."""
        return f"{system}\n\n{self.in_words}".strip()


class Api(Protocol):
    """What each module in this folder provides."""

    NAME: str

    def path(self, base_path: str) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]: ...

    def body(self, request: Request, target: Target, constraint: Constraint | None) -> Json: ...

    def read(self, events: Iterator[Json]) -> Draft: ...


def bearer(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}
