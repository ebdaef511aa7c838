"""The connection to Redis: its keys' prefix, its scripts, and what its failures mean to us."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any, TypeVar

import msgpack
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from rolecall.disk import says_full
from rolecall.errors import InputError, RedisAway, Unreachable
from rolecall.lazy import lazy
from rolecall.store.address import address_of
from rolecall.store.batching import CommandBatcher, is_read_only

FORMAT = 2
OLDER_FORMATS = (1,)
"""Data of these formats is read as it is: see protocol/format_1.py."""
RESTORING = "restoring"
"""Stands for the format until a restore is complete."""
MAX_CONNECTIONS = 16
FROZEN_SECONDS = 60

T = TypeVar("T")
log = logging.getLogger(__name__)

# What a server says while it cannot serve for reasons that pass: replies that have no class in redis-py.
_PASSING = ("MISCONF", "BUSY", "NOREPLICAS", "UNBLOCKED", "LOADING", "MASTERDOWN")
_WHILE_FROZEN = ("heartbeat", "freeze", "has")
_BATCHED = ("claim", "write")


class WrongFormat(RedisAway):
    """The data has a format that this process must not write to."""


class Frozen(RedisAway):
    """A backup is being read."""


class Connection:
    def __init__(self, url: str, prefix: str) -> None:
        address = address_of(url)
        self.address, self.options = address.shown, address.options
        self.prefix = f"{prefix}:"
        self._open()

    def key(self, kind: str, name: str | None = None) -> str:
        return f"{self.prefix}{kind}" if name is None else f"{self.prefix}{kind}:{name}"

    @contextmanager
    def client(self) -> Iterator[Any]:
        """Yields redis-py's client, with each failure that may pass raised as Unreachable."""
        try:
            yield self._client
        except redis.RedisError as error:
            # The other connections lead to the same server, and there may be a new primary by now.
            is_astray = isinstance(error, redis.TimeoutError) or is_read_only(error)
            if is_astray and time.monotonic() > self._opened + 1:
                self._open()
            if not (meaning := self._meaning_of(error)):
                raise
            raise meaning from None

    @contextmanager
    def reads(self) -> Iterator[Any]:
        """Yields a pipeline that is no transaction, since Redis 7 refuses any of those when it is full."""
        with self.client() as client, client.pipeline(transaction=False) as pipeline:
            yield pipeline

    def attempt(self, operation: Callable[[Any], T]) -> T:
        """Calls the operation with the client, and calls it again for as long as a backup holds it up."""
        give_up_at = time.monotonic() + FROZEN_SECONDS
        while True:
            try:
                with self.client() as client:
                    return operation(client)
            except Frozen:
                if time.monotonic() > give_up_at:
                    raise
            time.sleep(0.2)

    def run(self, script: str, **args: Any) -> Any:
        """Runs lua/SCRIPT.lua, which finds the arguments in its table `args`."""
        whole = self.command(script, args)

        def evaluate(client: Any) -> Any:
            client = self._batcher if script in _BATCHED else client
            try:
                return client.execute_command("EVALSHA", _script(script)[1], *whole[2:])
            except redis.exceptions.NoScriptError:
                return client.execute_command(*whole)

        return self.attempt(evaluate)

    def command(self, script: str, args: Mapping[str, Any], expected: int = FORMAT) -> tuple[Any, ...]:
        packed = msgpack.packb(args, use_bin_type=False)  # Lua's msgpack has no type for bytes
        return "EVAL", _script(script)[0], 0, self.prefix, expected, int(script not in _WHILE_FROZEN), packed

    def now(self) -> float:
        """Returns the time by Redis's clock, which the whole cluster uses."""
        with self.client() as client:
            seconds, micros = client.time()
        return float(seconds + micros / 1e6)

    def take_turn(self, chore: str, seconds: int) -> bool:
        """Returns True for only one caller in the whole cluster within that many seconds."""
        with self.client() as client:
            return bool(client.set(self.key("turn", chore), 1, nx=True, ex=seconds))

    def check_writable(self) -> None:
        self.take_turn("probe", 1)

    def check_format(self) -> None:
        with self.client() as client:
            stored = client.get(self.key("format"))
            if stored is None:
                client.set(self.key("format"), FORMAT, nx=True)
            elif stored.isdigit() and int(stored) in OLDER_FORMATS:
                self._upgrade_from(int(stored))
            elif stored != b"%d" % FORMAT:
                raise InputError(self._of_format(stored.decode(errors="replace")))

    def _upgrade_from(self, stored: int) -> None:
        # If another process has upgraded the data meanwhile, the script refuses, and there is nothing to do.
        with suppress(WrongFormat), self.client() as client:
            if running := client.execute_command(*self.command("upgrade", {"format": FORMAT}, stored)):
                raise InputError(
                    f"{running} managers and workers of an earlier Rolecall are using Redis at"
                    f" {self.address}. Stop them, as `rolecall down` does, and try again."
                    " Their jobs will go on."
                )

    def unpooled(self) -> Any:
        """Returns a connection of redis-py that is the caller's own."""
        options = dict(self.options)
        return options.pop("connection_class")(**options)

    def publish(self, topic: str, name: str, message: str) -> None:
        """A message may be lost, so no failure is raised."""
        with suppress(Unreachable), self.client() as client:
            client.publish(self.key(topic, name), message)

    def close(self) -> None:
        self._client.connection_pool.disconnect()

    @lazy
    def _batcher(self) -> CommandBatcher:
        return CommandBatcher(self.unpooled())

    def _open(self) -> None:
        pool = redis.BlockingConnectionPool(  # type: ignore[no-untyped-call]
            max_connections=MAX_CONNECTIONS,
            timeout=None,
            # Once, for a connection that went stale in the pool. Every script is safe to repeat.
            retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            **self.options,
        )
        self._client, self._opened = redis.Redis(connection_pool=pool), time.monotonic()

    def _meaning_of(self, error: redis.RedisError) -> Unreachable | None:
        server, text = f"Redis at {self.address}", str(error)
        if isinstance(error, redis.AuthenticationError):
            return Unreachable(f"{server} refused the password. Check the Redis URL.")
        if isinstance(error, redis.exceptions.NoPermissionError):
            return Unreachable(f"{server} does not let this user do that: {text}.")
        if isinstance(error, redis.ConnectionError | redis.TimeoutError | redis.InvalidResponse):
            return RedisAway(f"Cannot reach {server}: {text.rstrip('.')}.")
        # Before Redis 7, a refusal inside a script comes wrapped in other words.
        if isinstance(error, redis.OutOfMemoryError) or "OOM " in text:
            return RedisAway(f"{server} is full. Run `rolecall prune`, or raise its maxmemory.")
        if is_read_only(error):
            return RedisAway(f"{server} is read-only. Name the primary server, or wait for a failover.")
        if "FROZEN " in text:
            return Frozen(f"{server} is being backed up. Try again when that has ended.")
        if "FORMAT " in text:
            return WrongFormat(self._of_format(text.rpartition("FORMAT ")[2]))
        if "DB index" in text:
            return Unreachable(f"{server} has no database {self.options.get('db')}. Check the Redis URL.")
        if "MISCONF" in text and says_full(text):
            return RedisAway(f"The disk of {server} is full. It goes on by itself once there is room.")
        if any(word in text for word in _PASSING):
            return RedisAway(f"{server} takes no writes just now: {text}")
        return None

    def _of_format(self, stored: str) -> str:
        if stored == RESTORING:
            return f"A restore to Redis at {self.address} has not ended. If it broke off, run it again."
        return (
            f"The data in Redis at {self.address} has format {stored}, and this Rolecall reads format"
            f" {FORMAT}. It was left untouched. Upgrade Rolecall."
        )


def patiently(operation: Callable[[], T], give_up: Callable[[], bool] = lambda: False) -> T:
    """Repeats an operation until it gets through. This is for accepted work, which must not be lost."""
    pause, has_warned = 0.05, False
    while True:
        try:
            return operation()
        except Unreachable as error:
            if give_up():
                raise
            if not (has_warned or isinstance(error, RedisAway)):  # the heartbeat tells of Redis
                has_warned = True
                log.warning("Waiting. %s", error)
            time.sleep(pause)
            pause = min(pause * 2, 1)


@cache
def _script(name: str) -> tuple[bytes, str]:
    folder = files(__package__) / "lua"
    source = (folder / "layout.lua").read_bytes() + (folder / f"{name}.lua").read_bytes()
    return source, sha1(source, usedforsecurity=False).hexdigest()
