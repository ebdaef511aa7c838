"""Publishes a model's reply as it arrives. While nobody listens, its events are not even read."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rolecall.models.partial_replies import PartialReply
from rolecall.protocol.streams import Delta
from rolecall.runtime.attempt import Attempt
from rolecall.services import Services
from rolecall.store.connection import Connection

EVENTS_SENT_SINGLY = 1000
"""Each piece costs a reading of the whole text, so those of a long reply grow with it."""


class LiveCall:
    def __init__(self, connection: Connection, attempt: Attempt, number: int) -> None:
        self.job = attempt.message.job
        self._connection, self._assignment, self._number = connection, attempt.message.payload, number
        self._events: list[dict[str, Any]] = []
        self._lock = threading.Lock()
        self._reply: PartialReply | None = None
        self._call, self._sent, self._read = "", "", 0

    def add(self, event: dict[str, Any]) -> None:
        self._events.append(event)
        if self._reply and len(self._events) - self._read > self._read // EVENTS_SENT_SINGLY * 10:
            self.publish()

    def publish(self, from_the_start: bool = False) -> None:
        with self._lock:
            self._call, self._reply = self._call or secrets.token_hex(6), self._reply or PartialReply()
            for event in self._events[self._read :]:
                self._reply.add(event)
                self._read += 1
            text, offset = self._reply.shown(), 0 if from_the_start else len(self._sent)
            self._sent = text if text.startswith(self._sent) else self._sent
            if from_the_start or self._sent[offset:]:
                place = {
                    "task": self._assignment.task.id,
                    "round": self._assignment.round,
                    "reply": self._number,
                }
                delta = Delta(**place, call=self._call, offset=offset, text=self._sent[offset:])
                self._connection.publish("live", self.job, delta.encode())


class LiveCalls:
    """The model calls that a process has under way, for those who begin to listen in the middle of one."""

    def __init__(self, services: Services) -> None:
        self._connection = services.store.connection
        self._calls: set[LiveCall] = set()
        services.notifier.subscribe(["listening"], ["all"], self._catch_up)

    @contextmanager
    def call(self, attempt: Attempt, number: int) -> Iterator[LiveCall]:
        self._calls.add(call := LiveCall(self._connection, attempt, number))
        try:
            yield call
        finally:
            self._calls.remove(call)

    def _catch_up(self, job: bytes | None) -> None:
        for call in self._calls.copy() if job else ():
            if call.job.encode() == job:
                call.publish(from_the_start=True)
