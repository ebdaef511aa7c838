"""Queues notifications until they are sent. Each is stored with the job's change that it reports."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rolecall.store.connection import Connection


@dataclass(frozen=True)
class DeliveryResult:
    text: bytes
    again: bytes | None = None
    """If this is set, it replaces the notice and is tried after `pause` seconds."""
    pause: float = 0


class NoticeQueue:
    def __init__(self, connection: Connection, kind: str) -> None:
        self._redis = connection
        self._kind = kind

    def exchange(
        self, tried: Sequence[DeliveryResult], held: Collection[bytes], most: int, lease: float
    ) -> list[bytes]:
        """Records the `tried`, renews the lease of the `held`, and leases up to `most` that are due."""
        settled = [vars(each) for each in tried]
        due = self._redis.run("notices", kind=self._kind, tried=settled, held=[*held], most=most, lease=lease)
        return list(due)
