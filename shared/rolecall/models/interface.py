"""What every provider speaks: a request of turns and tools, a reply, and the ways a call can fail."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from pydantic import Field

from rolecall.errors import RolecallError
from rolecall.images import Image
from rolecall.lazy import lazy
from rolecall.models.tokens import tokens_in
from rolecall.protocol.data import Data
from rolecall.protocol.journal import JournalEntry

REPLY_TOKENS = 8192
REASONING_REPLY_TOKENS = 32_000
LONGEST_REPLY_TOKENS = 128_000


@dataclass(frozen=True)
class Endpoint:
    base_url: str = field(repr=False)  # it may hold a password
    key: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


class Call(Data):
    """A tool call that is safe to send back to any provider.

    `problem` says what the model got wrong. Such a call is not run; the problem is its result.
    """

    id: str
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    problem: str | None = None
    echo: dict[str, Any] | None = None


class Tokens(Data):
    """`input` counts the whole prompt, cached parts included."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    estimated: bool = False


class Reply(JournalEntry):
    tag = "reply"
    text: str = ""
    thinking: str = ""
    calls: tuple[Call, ...] = ()
    ending: Literal["complete", "cut_off", "refused"] = "complete"
    tokens: Tokens = Field(default_factory=Tokens)
    model: str = ""
    echo: dict[str, Any] | None = None
    """What the provider wants back unchanged, such as signed reasoning."""
    refusal: str = ""
    """The provider's reason, where the reply was refused."""
    drops_reasoning: bool = False
    """The provider refused the reasoning of the replies before this one, so it is never sent again."""
    purpose: str | None = None
    """What a side call was for, such as a summary."""
    adaptations: tuple[str, ...] = Field(default=(), exclude=True)
    """What was changed to suit the server, as phrases that follow the model's name."""


@dataclass(frozen=True)
class UserMessage:
    """Text from the user's side."""

    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Observation:
    """The result of one call. Every call of a reply is followed by its observation."""

    call: Call
    text: str
    failed: bool = False
    command_failed: bool = False
    """True if the call ran a command, and that did not exit with status 0."""
    images: tuple[Image, ...] = ()

    @lazy
    def tokens_in_text(self) -> int:
        """Results are most of a long conversation, and every later call needs their size."""
        return tokens_in(self.text)


Turn = UserMessage | Reply | Observation


@dataclass(frozen=True)
class Request:
    system: str
    turns: tuple[Turn, ...]
    tools: tuple[ToolSpec, ...] = ()
    must_call: bool = False
    """Plain text is no answer."""
    only: str | None = None
    """The one tool that may be called. The others stay listed, since providers cache and sign that list."""
    max_tokens: int | None = None
    """With None, the limit is chosen to suit the model."""
    temperature: float | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """They attribute the cost, and may be any text."""
    on_event: Callable[[dict[str, Any]], None] | None = field(default=None, compare=False)
    """It is given each event of the server's reply as that arrives."""

    @property
    def reply_limit(self) -> int:
        return self.max_tokens or REPLY_TOKENS


@dataclass(frozen=True)
class Profile:
    """What is known of a model, from the settings, the price list and its server."""

    api: str
    window: int | None
    reasons: bool
    is_cloud: bool = False
    """An Ollama server passes it on to Ollama's cloud."""
    may_see: bool = True

    def reply_limit(self, cut_offs: int) -> int:
        """Each reply that was cut off makes the limit four times as high, within half the window."""
        usual = REASONING_REPLY_TOKENS if self.reasons else REPLY_TOKENS
        window = self.window or 4 * LONGEST_REPLY_TOKENS
        return min(min(usual, window // 4) << 2 * cut_offs, window // 2, LONGEST_REPLY_TOKENS) or 1


class Stop(threading.Event):
    """An event that can also break into a blocking read."""

    def __init__(self) -> None:
        super().__init__()
        self._abort: Callable[[], object] | None = None

    def set(self) -> None:
        super().set()
        if abort := self._abort:
            abort()

    @contextmanager
    def aborting(self, abort: Callable[[], object]) -> Iterator[None]:
        """Within the block, setting the event calls `abort`, from the thread that sets it."""
        self._abort = abort
        try:
            if self.is_set():
                abort()
            yield
        finally:
            self._abort = None


class Model(Protocol):
    def profile(self, stop: Stop) -> Profile:
        """May ask the server, once, and so may raise as `complete` does."""
        ...

    def complete(self, request: Request, stop: Stop) -> Reply:
        """One reply, or a ModelError. Never waits to retry. Raises Interrupted once `stop` is set."""
        ...


class ModelError(RolecallError):
    """The endpoint rejected this request, and would again. No message holds a key."""

    spent: Tokens | None = None
    """An estimate of what a reply had used by the time that it broke off."""


class Refused(ModelError):
    """A bad key or setting, an empty account or an unknown model: no request will get through."""


class Overflow(ModelError):
    """The prompt does not fit the model's context window."""


class Outage(ModelError):
    """No connection, a server error or a stalled stream. The same request may work later."""


class Throttled(Outage):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
