"""One process's hold on one round of a task: its lease, what it writes, and when it has to stop."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any

from rolecall.errors import Interrupted
from rolecall.models.interface import Stop
from rolecall.models.wire import to_json
from rolecall.protocol.messages import Assign
from rolecall.protocol.roles import MANAGER
from rolecall.store import Store
from rolecall.store.leases import Lease


class Attempt:
    def __init__(self, store: Store, message: Assign, leaving: threading.Event, token: str | None) -> None:
        self.message = message
        self.stop = Stop()
        """This is set when the lease is lost, or when the process has to end at once."""
        self.lease = Lease(store.connection, message.attempt, token, give_up=self.stop.is_set)
        self.is_claimed = False
        self.crashes = 0
        self.stored_journal: Sequence[bytes] = ()
        self.lesson: str | None = None
        """What the model learned from the last round. It is reported even if this round fails."""
        self.heard = 0
        """Counts the user's statements that the task has been shown."""
        self._blobs = store.blobs
        self._leaving = leaving
        self._is_logged = message.payload.task.kind != "curate"  # the job's log has ended by then
        self._is_put_off = False
        self._adaptations: set[str] = set()

    def claim(self, lease_seconds: float) -> bool:
        if claimed := self.lease.claim(lease_seconds, self._event("start", {}) if self._is_logged else ""):
            self.is_claimed, (self.crashes, self.stored_journal) = True, claimed
        return self.is_claimed

    def attach(self, name: str, content: bytes) -> None:
        """Stores bulky content with the job, where all of its tasks can read it."""
        self.lease.pending.attachments[name] = content

    def attachment(self, name: str) -> bytes:
        return self.lease.pending.attachments.get(name) or self._blobs.attachment(self.message.job, name)

    def note(self, action: str, **payload: Any) -> None:
        """Adds a line to the job's log. It changes nothing, so the scheduler never sees it."""
        if self._is_logged:
            self.lease.pending.events.append(self._event(action, payload))
        if action == "wait" or (action == "reply" and self._is_put_off):
            self._is_put_off = action == "wait"
            self.lease.pending.trouble = payload.get("reason", "")

    def note_adaptation(self, reason: str) -> None:
        """Says what was changed to suit a model. The job's log has it once, however many tasks say it."""
        if self._is_logged and reason not in self._adaptations:
            self._adaptations.add(reason)
            name = hashlib.sha256(reason.encode()).hexdigest()[:12]
            self.lease.pending.unique_events[name] = self._event("adapt", {"reason": reason})

    def checkpoint(self) -> None:
        """Stores all that is recorded so far, unless the attempt has to be handed back."""
        self.check_in()
        self.lease.flush()

    def check_in(self) -> None:
        """Raises Interrupted if the attempt is stopped or the process is leaving. Call it between steps."""
        self.check_stop()
        if self._leaving.is_set():
            raise Interrupted

    def check_stop(self) -> None:
        """Raises Interrupted if the attempt is stopped. Call it within a step."""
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
