"""Sends the waiting commands of many threads over one Redis connection, in one round trip.

A busy worker's threads then wait for no pool, and Redis writes its file once for all of them.
"""

import threading
from queue import SimpleQueue
from typing import Any

import hiredis
import redis

MOST_AT_ONCE = 200

_PendingCommand = tuple[bytes, SimpleQueue[Any]]
"""The queue gets the command's reply or its error. It costs a fraction of a Future."""


def is_read_only(error: redis.RedisError) -> bool:
    return isinstance(error, redis.ReadOnlyError) or "READONLY " in str(error)


class CommandBatcher:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._waiting: SimpleQueue[_PendingCommand] = SimpleQueue()
        threading.Thread(target=self._send_forever, name="redis-batcher", daemon=True).start()

    def execute_command(self, *command: Any) -> Any:
        outcome: SimpleQueue[Any] = SimpleQueue()
        self._waiting.put((hiredis.pack_command(command), outcome))
        if isinstance(reply := outcome.get(), Exception):
            raise reply
        return reply

    def _send_forever(self) -> None:
        while True:
            batch = [self._waiting.get()]
            batch += [self._waiting.get() for _ in range(min(self._waiting.qsize(), MOST_AT_ONCE))]
            try:
                self._send(batch)
            except Exception as error:
                self._connection.disconnect()
                for _, outcome in batch:
                    outcome.put(error)  # whoever has had a reply reads no further

    def _send(self, batch: list[_PendingCommand]) -> None:
        self._connection.send_packed_command([b"".join(command for command, _ in batch)])
        for _, outcome in batch:
            try:
                outcome.put(self._connection.read_response())
            except redis.ResponseError as refusal:
                if is_read_only(refusal):
                    raise  # a new connection may lead to a new primary
                outcome.put(refusal)
