"""One process's go at one round of a task: look up the recorded step, else run it and record it."""

import hashlib
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

from rolecall.errors import Interrupted, TaskFailed
from rolecall.models.interface import Stop
from rolecall.models.wire import to_json
from rolecall.protocol.data import Data
from rolecall.protocol.deliverables import Question
from rolecall.protocol.messages import Assign
from rolecall.protocol.roles import MANAGER
from rolecall.services import Services
from rolecall.store.leases import Lease, unpack_entry

Entry = TypeVar("Entry", bound=Data)


class Waiting(BaseException):
    """The attempt ends here. Another replays the journal once a person has answered."""

    def __init__(self, question: Question) -> None:
        self.question = question


class Attempt:
    def __init__(
        self, services: Services, message: Assign, leaving: threading.Event, token: str | None
    ) -> None:
        self.services = services
        self.message = message
        self.assignment = message.payload
        self.stop = Stop()
        self.lease = Lease(services.store.connection, message.attempt, token, give_up=self.stop.is_set)
        self.is_claimed = False
        self.crashes = 0
        self.lesson: str | None = None
        self.cut_offs = 0
        """How many of the model's replies have hit their length limit."""
        self._said: set[str] = set()
        self._leaving = leaving
        self._unreplayed: deque[tuple[str, dict[str, Any]]] = deque()
        self._journal: Sequence[bytes] = ()
        self._place = 0
        self._has_recorded = False

    @property
    def is_guided(self) -> bool:
        return self.services.settings.is_guided(self.assignment.model)

    def claim(self) -> bool:
        claimed = self.lease.claim(self.services.settings.lease_seconds, self._event("start", {}))
        if claimed:
            self.is_claimed, (self.crashes, self._journal) = True, claimed
        return self.is_claimed

    def open_journal(self) -> None:
        self._unreplayed.extend(map(unpack_entry, self._journal))
        self._journal = ()

    @property
    def replaying(self) -> bool:
        return bool(self._unreplayed)

    def once(self, kind: type[Entry], step: Callable[[], Entry]) -> Entry:
        if recorded := self.replay(kind):
            return recorded
        self.checkpoint()
        return self.record(step())

    def comes_next(self, kind: type[Data]) -> bool:
        return self.replaying and self._unreplayed[0][0] == kind.__name__

    def replay(self, kind: type[Entry]) -> Entry | None:
        """The next entry of an earlier attempt, until they run out."""
        if not self.replaying:
            return None
        if not self.comes_next(kind):
            raise TaskFailed("The task's journal was written under other settings and cannot be continued.")
        self._place += 1
        return kind.model_validate(self._unreplayed.popleft()[1])

    def record(self, entry: Entry) -> Entry:
        """The entry is stored with the next write, which comes before anything slow."""
        self._place += 1
        self._has_recorded = True
        self.lease.pending.add_entry(type(entry).__name__, entry.model_dump(exclude_defaults=True))
        return entry

    def put_to_user(self, kind: Literal["question", "tool"], text: str) -> str | None:
        """The user's answer, or None for a refusal. Raises Waiting until there is one."""
        if self._place not in self.assignment.answers:
            raise Waiting(Question(kind=kind, text=text, place=self._place))
        return self.assignment.answers[self._place]

    def attach(self, name: str, content: bytes) -> None:
        self.lease.pending.attachments[name] = content

    def attachment(self, name: str) -> bytes:
        unsent = self.lease.pending.attachments.get(name)
        return unsent or self.services.store.blobs.attachment(self.message.job, name)

    def note(self, action: str, **payload: Any) -> None:
        """A line for the job's log. It changes nothing, so the scheduler never sees it."""
        self.lease.pending.events.append(self._event(action, payload))

    def note_adaptation(self, reason: str) -> None:
        """Says what was changed to suit a model. The job's log has it once, however many tasks say it."""
        if reason not in self._said:
            self._said.add(reason)
            name = hashlib.sha256(reason.encode()).hexdigest()[:12]
            self.lease.pending.unique_events[name] = self._event("adapt", {"reason": reason})

    def count_once(self, name: str, amount: int = 1) -> None:
        """Counts what followed from the latest entry, unless that was replayed, and so counted before."""
        if amount and self._has_recorded:
            self.lease.pending.count(name, amount)

    def checkpoint(self) -> None:
        """Stores what is recorded. Between steps is also where work is handed back."""
        self.check_in()
        self.lease.flush()

    def check_in(self) -> None:
        self.check_stop()
        if self._leaving.is_set():
            raise Interrupted

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        while seconds > 0:
            self.check_in()
            self.stop.wait(min(seconds, 0.5))
            seconds -= 0.5
        self.check_in()

    def _event(self, action: str, payload: dict[str, Any]) -> str:
        ids = {"job": self.message.job, "task": self.message.task}
        event = {"sender": self.message.receiver, "receiver": MANAGER, "action": action, "payload": payload}
        return to_json(event | ids)
