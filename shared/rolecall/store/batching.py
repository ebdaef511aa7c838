"""One connection that carries the commands of many threads, all that are waiting in one round trip.

A busy worker's threads then wait for no pool, and Redis writes its file once for all of them.
"""

import threading
from queue import SimpleQueue
from typing import Any

import hiredis
import redis

from rolecall.handover import Handover

MOST_AT_ONCE = 200

_Parcel = tuple[bytes, Handover]


def is_read_only(error: redis.RedisError) -> bool:
    return isinstance(error, redis.ReadOnlyError) or "READONLY " in str(error)


class CommandBatcher:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._waiting: SimpleQueue[_Parcel] = SimpleQueue()
        threading.Thread(target=self._keep_carrying, name="conveyor", daemon=True).start()

    def execute_command(self, *command: Any) -> Any:
        self._waiting.put((hiredis.pack_command(command), reply := Handover()))
        return reply.take()

    def _keep_carrying(self) -> None:
        while True:
            load = [self._waiting.get()]
            load += [self._waiting.get() for _ in range(min(self._waiting.qsize(), MOST_AT_ONCE))]
            try:
                self._carry(load)
            except Exception as error:
                self._connection.disconnect()
                for _, reply in load:
                    reply.give(error)

    def _carry(self, load: list[_Parcel]) -> None:
        self._connection.send_packed_command([b"".join(command for command, _ in load)])
        for _, reply in load:
            try:
                reply.give(self._connection.read_response())
            except redis.ResponseError as refusal:
                if is_read_only(refusal):
                    raise  # a new connection may lead to a new primary
                reply.give(refusal)
