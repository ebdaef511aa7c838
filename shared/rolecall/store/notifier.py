"""Wakes those who wait for news of jobs. One thread and one connection serve any number of them.

A message may be lost, so a waiter takes it only as a reason to read the store. Everyone is woken whenever
some may have been lost, and a few times a second while Redis is away or allows no channels.
"""

import os
import selectors
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self, TypeVar

import redis

from rolecall.errors import RolecallError, Unreachable
from rolecall.store.connection import Connection

RETRY_SECONDS = 0.25
PING_SECONDS = 5
IDLE_SECONDS = 5
MESSAGES_KEPT = 10_000

T = TypeVar("T")
Message = bytes | None
"""None says that the subscription has just begun, or may have missed something."""


class Subscription:
    def __init__(
        self, end: Callable[["Subscription"], None], handler: Callable[[Message], None] | None
    ) -> None:
        self.arrived: Future[None] = Future()
        """It is done once there is something to `take`."""
        self._messages: deque[Message] = deque(maxlen=MESSAGES_KEPT)
        self._lock = threading.Lock()
        self._end, self._handler = end, handler

    def take(self) -> list[Message]:
        with self._lock:
            messages = list(self._messages)
            self._messages.clear()
            self.arrived = Future() if self.arrived.done() else self.arrived
        return messages

    def deliver(self, message: Message) -> None:
        if self._handler:
            return self._handler(message)
        with self._lock:
            self._messages.append(message)
            return None if self.arrived.done() else self.arrived.set_result(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end(self)


class Notifier:
    """Its thread starts when it is needed, and ends when it has been idle for a while."""

    def __init__(self, connect: Callable[[], Connection], prefix: str) -> None:
        self._connect, self._prefix = connect, prefix
        self._subscribers: dict[bytes, set[Subscription]] = defaultdict(set)
        self._commands: deque[tuple[str, list[bytes]]] = deque()
        self._calls: deque[tuple[Callable[[], Any], Future[Any], bool]] = deque()
        self._lock = threading.RLock()
        self._waker: int | None = None
        self._connection: Any = None
        self._is_refused = False
        self._heard_at = self._pinged_at = self._retry_at = 0.0

    def subscribe(
        self, topics: Iterable[str], names: Iterable[str], handler: Callable[[Message], None] | None = None
    ) -> Subscription:
        """With a `handler`, the notifier's thread calls that with each message, and nothing is kept."""
        channels = [f"{self._prefix}:{topic}:{name}".encode() for name in set(names) for topic in topics]

        def end(subscription: Subscription) -> None:
            with self._lock:
                for channel in channels:
                    self._subscribers[channel].discard(subscription)
                unused = [channel for channel in channels if not self._subscribers[channel]]
                for channel in unused:
                    del self._subscribers[channel]
                self._send("UNSUBSCRIBE", unused)

        subscription = Subscription(end, handler)
        with self._lock:
            for channel in channels:
                self._subscribers[channel].add(subscription)
            self._send("SUBSCRIBE", channels)
        return subscription

    def call(self, read: Callable[[], T], needs_redis: bool = True) -> "Future[T]":
        """Runs a short read on the notifier's thread, for a caller that must not block."""
        future: Future[T] = Future()
        with self._lock:
            self._calls.append((read, future, needs_redis))
            self._wake()
        return future

    def wake_all(self) -> None:
        self._deliver(None, None)

    def _send(self, command: str, channels: list[bytes]) -> None:
        if channels:
            self._commands.append((command, channels))
            self._wake()

    def _wake(self) -> None:
        if self._waker is None:
            woken, self._waker = os.pipe()
            os.set_blocking(self._waker, False)
            threading.Thread(target=self._run, args=(woken,), name="rolecall-notifier", daemon=True).start()
        with suppress(BlockingIOError):
            os.write(self._waker, b".")

    def _run(self, woken: int) -> None:
        used_at = time.monotonic()
        while True:
            self._listen()
            self._make_calls()
            with selectors.PollSelector() as selector:
                selector.register(woken, selectors.EVENT_READ)
                if self._connection:
                    selector.register(self._connection._sock, selectors.EVENT_READ)
                ready = selector.select(0 if self._calls else 1 if self._connection else RETRY_SECONDS)
            if any(key.fd == woken for key, _ in ready):
                os.read(woken, 2**16)
                used_at = time.monotonic()
            with self._lock:
                if not (self._subscribers or self._calls) and time.monotonic() > used_at + IDLE_SECONDS:
                    self._disconnect()
                    os.close(woken)
                    os.close(self._waker or 0)
                    self._waker = None
                    return

    def _listen(self) -> None:
        if not self._connection and (not self._subscribers or time.monotonic() < self._retry_at):
            return self._commands.clear()
        try:
            if not (self._connection or self._is_refused):
                self._open()
            if self._connection:
                return self._exchange()
        except (redis.RedisError, OSError, RolecallError) as error:
            self._is_refused = isinstance(error, redis.exceptions.NoPermissionError)
            self._disconnect()
        self._commands.clear()
        self._retry_at = time.monotonic() + RETRY_SECONDS
        return self._deliver(None, None)

    def _open(self) -> None:
        self._connection = self._connect().unpooled()
        self._connection.connect()
        self._heard_at = time.monotonic()
        with self._lock:
            self._commands.clear()
            self._send("SUBSCRIBE", list(self._subscribers))

    def _exchange(self) -> None:
        connection = self._connection
        while self._commands:
            command, channels = self._commands.popleft()
            connection.send_command(command, *channels, check_health=False)
        while connection.can_read(0):
            self._heard_at, reply = time.monotonic(), connection.read_response()
            if reply[0] in (b"subscribe", b"message"):
                self._deliver(reply[1], reply[2] if reply[0] == b"message" else None)
        if self._pinged_at > self._heard_at and time.monotonic() > self._pinged_at + PING_SECONDS:
            raise redis.TimeoutError
        if self._pinged_at <= self._heard_at < time.monotonic() - PING_SECONDS:
            self._pinged_at = time.monotonic()
            connection.send_command("PING", check_health=False)

    def _deliver(self, channel: bytes | None, message: Message) -> None:
        with self._lock:
            groups = [self._subscribers.get(channel, set())] if channel else self._subscribers.values()
            subscriptions = set().union(*groups)
        for subscription in subscriptions:
            subscription.deliver(message)

    def _make_calls(self) -> None:
        """Once Redis is found to be away, the other calls are spared waiting to find that out."""
        outage = None
        for _ in range(len(self._calls)):
            read, future, needs_redis = self._calls.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_exception(outage) if outage and needs_redis else future.set_result(read())
                except Exception as error:
                    outage = error if isinstance(error, Unreachable) else None
                    future.set_exception(error)

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.disconnect()
