"""Has Redis write its append-only file anew after its disk was full.

Redis 7 and Valkey cut a half-written batch off the file, but go on writing from where it ended. That leaves
a gap of zeros, and a second such cut removes whole commands. The data in memory is right, so the server runs
on, but it could not start from that file.
"""

import logging
import time
from collections.abc import Mapping
from typing import Any

import redis

from rolecall.store.connection import Connection
from rolecall.store.durability import Durability

LONGEST_PAUSE_SECONDS = 300

log = logging.getLogger("rolecall")


class FileRewriter:
    def __init__(self, connection: Connection, durability: Durability) -> None:
        self._redis, self._durability = connection, durability
        self._mended: tuple[str, int] | None = None
        self._attempts, self._next_attempt = 0, 0.0

    def rewrite_if_due(self) -> None:
        """An attempt that lacks room fills the disk again for a moment, so the pauses between them double."""
        info = self._durability.info()
        if not _can_rewrite(info) or not (refused := info.get("errorstat_MISCONF", {}).get("count")):
            return
        failures = (info["run_id"], refused)
        if failures == self._mended and info["aof_last_bgrewrite_status"] == "ok":
            self._attempts = 0
        elif time.monotonic() >= self._next_attempt:
            self._next_attempt = time.monotonic() + min(2**self._attempts, LONGEST_PAUSE_SECONDS)
            self._attempts += 1
            with self._redis.client() as client:
                self._ask(client)
            self._mended = failures

    def _ask(self, client: Any) -> None:
        try:
            client.bgrewriteaof()
        except redis.ResponseError as error:
            if "in progress" not in str(error):  # another manager's rewrite does as well
                log.warning(
                    "Redis at %s could not write to its disk, and may not start from its append-only file."
                    " Run BGREWRITEAOF there, which it refused to Rolecall: %s",
                    self._redis.address,
                    error,
                )


def _can_rewrite(info: Mapping[str, Any]) -> bool:
    is_busy = info.get("aof_rewrite_in_progress") or info.get("aof_rewrite_scheduled")
    return bool(info.get("aof_enabled")) and info["aof_last_write_status"] == "ok" and not is_busy
