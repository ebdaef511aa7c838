"""Queues writes to long-term memory in Redis until Chroma has taken them."""

import time
from collections.abc import Callable
from contextlib import suppress

from rolecall.errors import RedisAway
from rolecall.protocol.memories import MemoryWrite
from rolecall.store.connection import Connection

TURN_SECONDS = 10
PAUSE_SECONDS = 0.05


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
                if not self._has_turn():
                    time.sleep(PAUSE_SECONDS)
                    continue
                try:
                    if raw := client.lindex(self._key, 0):
                        write(MemoryWrite.model_validate_json(raw))
                        client.lrem(self._key, 1, raw)
                finally:
                    client.delete(self._redis.key("turn", "memories"))

    def _has_turn(self) -> bool:
        """Says whether this caller may write now. Turns only save work, as a second write is harmless."""
        with suppress(RedisAway):
            return self._redis.take_turn("memories", TURN_SECONDS)
        return True
