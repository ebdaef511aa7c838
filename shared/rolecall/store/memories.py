"""What is on its way to long-term memory: jobs that are being curated, and writes that wait for Chroma."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from redis import RedisError

from rolecall.protocol.memories import MemoryWrite
from rolecall.store.connection import Connection

TURN_SECONDS = 10
PAUSE_SECONDS = 0.02
CURATION_SECONDS = 30
"""Nobody waits for a curation that began longer ago than this, as when its model is away."""


class Curation(NamedTuple):
    job: str
    user: str
    """This is empty for a job with no user."""
    began: float


class MemoryWriteQueue:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._key = connection.key("memories")

    def count(self) -> int:
        with self._redis.client() as client:
            return int(client.llen(self._key))

    def drain(self, write: Callable[[MemoryWrite], object], unless_over: int | None = None) -> None:
        """Returns once all that was waiting has been written, by this caller or another."""
        with self._redis.client() as client:
            last = client.lindex(self._key, -1)
            if last and unless_over is not None and self.count() > unless_over:
                return
            while last and client.lpos(self._key, last) is not None:
                with self.turn("memories", waits=False) as may_write:
                    if not may_write:
                        time.sleep(PAUSE_SECONDS)
                    elif raw := client.lindex(self._key, 0):
                        write(MemoryWrite.model_validate_json(raw))
                        client.lrem(self._key, 1, raw)

    @contextmanager
    def turn(self, chore: str, waits: bool = True) -> Iterator[bool]:
        """Yields True if nobody else in the cluster does the chore now, or if Redis is too full to say."""
        with self._redis.client() as client:
            lock = client.lock(self._redis.key("turn", chore), timeout=TURN_SECONDS, sleep=PAUSE_SECONDS)
            is_free = True
            with suppress(RedisError):
                is_free = lock.acquire(blocking=waits)
            try:
                yield is_free
            finally:
                with suppress(RedisError):  # the turn was not taken, or has run out
                    lock.release()

    def count_curating(self) -> int:
        with self._redis.client() as client:
            return int(client.zcard(self._redis.key("curating")))

    def curating(self) -> list[Curation]:
        """Returns the curations that are still worth waiting for."""
        with self._redis.client() as client:
            now = self._redis.now()
            found = client.zrangebyscore(
                self._redis.key("curating"), now - CURATION_SECONDS, "+inf", withscores=True
            )
        named = ((member.decode().partition(" "), began) for member, began in found)
        return [Curation(job, user, began) for (job, _, user), began in named]

    def wait_for(
        self, wanted: Callable[[Curation], bool], sleep: Callable[[float], None] = time.sleep
    ) -> None:
        """Waits for those of the curations under way that are wanted."""
        awaited = set(filter(wanted, self.curating()))
        while awaited:
            sleep(PAUSE_SECONDS)
            awaited.intersection_update(self.curating())
