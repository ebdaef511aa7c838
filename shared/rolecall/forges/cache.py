"""A bounded cache that a process's threads share."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Entries expire after `seconds`, and the least recently used go when the sizes exceed `capacity`."""

    def __init__(self, capacity: int, seconds: float = math.inf) -> None:
        self._capacity, self._seconds, self._used = capacity, seconds, 0
        self._entries: OrderedDict[Hashable, tuple[T, int, float]] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            value, _, expiry = self._entries[key]
            return value if time.monotonic() < expiry else None

    def put(self, key: Hashable, value: T, size: int = 1) -> None:
        with self._lock:
            self.drop(key)
            self._entries[key] = (value, size, time.monotonic() + self._seconds)
            self._used += size
            while self._used > self._capacity:
                self.drop(next(iter(self._entries)))

    def drop(self, key: Hashable) -> None:
        with self._lock:
            if entry := self._entries.pop(key, None):
                self._used -= entry[1]

    def get_or_compute(self, key: Hashable, compute: Callable[[], T]) -> T:
        if (value := self.get(key)) is None:
            self.put(key, value := compute())
        return value
