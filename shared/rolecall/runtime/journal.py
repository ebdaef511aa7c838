"""A round's journal. A step is replayed if an earlier attempt recorded it, and otherwise run and recorded."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

from rolecall.errors import TaskFailed
from rolecall.models.interface import Reply
from rolecall.protocol.journal import JournalEntry
from rolecall.store.leases import Lease, unpack_entry

Entry = TypeVar("Entry", bound=JournalEntry)


class Journal:
    def __init__(self, stored: Iterable[bytes], lease: Lease, checkpoint: Callable[[], None]) -> None:
        self.position = 0
        """Counts the entries that have been replayed or recorded."""
        self.replies = 0
        """Counts the model's replies among them."""
        self.has_recorded = False
        self._unreplayed = deque(map(unpack_entry, stored))
        self._lease = lease
        self._checkpoint = checkpoint

    @property
    def is_replaying(self) -> bool:
        return bool(self._unreplayed)

    def once(self, kind: type[Entry], step: Callable[[], Entry]) -> Entry:
        if recorded := self.replay(kind):
            return recorded
        self._checkpoint()
        return self.record(step())

    def comes_next(self, kind: type[JournalEntry]) -> bool:
        return self.is_replaying and self._unreplayed[0][0] == kind.tag

    def replay(self, kind: type[Entry]) -> Entry | None:
        """Returns the next entry of an earlier attempt, or None once they have run out."""
        if not self.is_replaying:
            return None
        if not self.comes_next(kind):
            raise TaskFailed("The task's journal was written under other settings and cannot be continued.")
        self._count(kind)
        return kind.model_validate(self._unreplayed.popleft()[1])

    def record(self, entry: Entry) -> Entry:
        """Queues the entry for the next write to Redis, which comes before anything slow."""
        self._count(type(entry))
        self.has_recorded = True
        self._lease.pending.add_entry(entry.tag, entry.model_dump(exclude_defaults=True))
        return entry

    def _count(self, kind: type[JournalEntry]) -> None:
        self.position += 1
        self.replies += kind is Reply
