"""A claimed attempt's writes. Each carries the lease's token, so one presumed dead can write nothing."""

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgpack

from rolecall.errors import Interrupted, TaskFailed
from rolecall.protocol import format_1
from rolecall.protocol.journal import StoredEntry
from rolecall.protocol.statements import Statement
from rolecall.store.connection import Connection, patiently

JOURNAL_FORMAT = 2


class UserSpoke(Exception):
    """A model call is put off, because the user has said something that it should include."""

    def __init__(self, said: tuple[Statement, ...]) -> None:
        self.said = said


@dataclass
class Pending:
    """What will go with the next write. Sending it together saves most round trips."""

    entries: list[bytes] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    unique_events: dict[str, str] = field(default_factory=dict)
    """Each is logged only if no event of its name has been logged for the job."""
    attachments: dict[str, bytes] = field(default_factory=dict)
    draft: str | None = None
    """The latest files, which the job delivers if it ends with nothing better."""
    trouble: str | None = None
    """Why the task's model call is put off, or "" once it no longer is."""
    spent: dict[str, Any] | None = None
    counts: dict[str, int] = field(default_factory=dict)
    """These are added to the role's figures, in this job and in the whole cluster."""

    def count(self, name: str, amount: int = 1) -> None:
        self.counts[name] = self.counts.get(name, 0) + amount

    def add_entry(self, tag: str, fields: dict[str, Any]) -> None:
        self.entries.append(msgpack.packb([JOURNAL_FORMAT, tag, fields]))


class Lease:
    def __init__(
        self, connection: Connection, attempt: str, token: str | None, give_up: Callable[[], bool]
    ) -> None:
        self.attempt = attempt
        self.token = token or secrets.token_hex(12)
        self.pending = Pending()
        self.heard: int | None = None
        """While this is set, a model call raises UserSpoke if the user has made more statements than this."""
        self.has_listeners = False
        """True if someone was streaming the job when the latest model call was admitted."""
        self._redis = connection
        self._give_up = give_up
        self._writes = 0

    def claim(self, seconds: float, event: str) -> tuple[int, Sequence[bytes]] | None:
        """Returns how many workers died holding the attempt, and its journal, or None if it is taken."""
        claimed = self._run("claim", lease=seconds, event=event)
        return (claimed[0], claimed[1]) if claimed else None

    def flush(self) -> None:
        if self.pending != Pending():
            self._write()

    def request_model_call(self, ask: dict[str, Any]) -> tuple[str, str]:
        """Asks for permission to call a model. The answers are those of `admit` in lua/write.lua."""
        answer, detail, *listeners = self._write(ask=ask, heard=self.heard)
        self.has_listeners = any(listeners)
        if answer == b"said":
            raise UserSpoke(unpack_statements(detail))
        return answer.decode(), detail.decode() if isinstance(detail, bytes) else str(detail)

    def ask_host(self, script: Literal["admit", "leave_host", "reserve"], **args: Any) -> int:
        """Runs one of the scripts by which attempts share a host."""
        if (answer := self._run(script, **args)) is None:
            raise Interrupted("the lease is lost")
        return int(answer)

    def report(self, message: str) -> None:
        self._write(report=message)

    def hand_back(self) -> None:
        self._write(hand_back=True)

    def _write(self, **then: Any) -> Any:
        self._writes += 1
        answer = self._run("write", number=self._writes, **vars(self.pending), **then)
        if answer is None:
            raise Interrupted("the lease is lost")
        self.pending = Pending()
        return answer

    def _run(self, script: str, **args: Any) -> Any:
        return patiently(
            lambda: self._redis.run(script, id=self.attempt, token=self.token, **args), self._give_up
        )


def unpack_entry(raw: bytes) -> StoredEntry:
    version, tag, fields = msgpack.unpackb(raw)
    if version == 1:
        return format_1.journal_entry(tag, fields)
    if version != JOURNAL_FORMAT:
        raise TaskFailed(f"The task's journal has format {version}, which needs a newer Rolecall.")
    return tag, fields


def pack_statements(said: Sequence[Statement]) -> str:
    return f"[{','.join(statement.encode() for statement in said)}]"


def unpack_statements(raw: bytes) -> tuple[Statement, ...]:
    return tuple(map(Statement.model_validate, json.loads(raw)))
