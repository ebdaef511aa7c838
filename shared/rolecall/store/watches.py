"""Stores the watches in Redis, and lets one manager at a time poll each."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redis.exceptions import LockError

from rolecall.errors import Unreachable
from rolecall.protocol.watches import StoredWatch, WatchedIssue
from rolecall.store.connection import Connection

TWO_DAYS = 2 * 86_400


class Overtaken(Unreachable):
    """Another manager has taken over the poll, and will finish it."""

    def __init__(self) -> None:
        super().__init__("Another manager has taken over.")


class WatchStore:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._key = connection.key("watches")

    def all(self) -> list[StoredWatch]:
        with self._redis.client() as client:
            fields = {name.decode(): value.decode() for name, value in client.hgetall(self._key).items()}
        found = {
            name: StoredWatch.model_validate_json(fields[name]) for name in sorted(fields) if "/" not in name
        }
        return [
            each.but(watch=each.watch.but(error=fields.get(f"{name}/error") or None))
            for name, each in found.items()
        ]

    def add(self, stored: StoredWatch) -> bool:
        with self._redis.client() as client:
            return bool(client.hsetnx(self._key, stored.watch.name, stored.encode()))

    def remove(self, name: str) -> None:
        """The records of its issues stay, so that a new watch on the label goes on where this one stopped."""
        with self._redis.client() as client:
            client.hdel(self._key, name, f"{name}/error")

    def set_error(self, name: str, error: str | None) -> None:
        with self._redis.client() as client:
            if client.hexists(self._key, name):
                client.hset(self._key, f"{name}/error", error or "")

    def issues(self, repository: str) -> dict[int, WatchedIssue]:
        with self._redis.client() as client:
            records = client.hvals(self._redis.key("watched", repository))
        return {each.number: each for each in map(WatchedIssue.model_validate_json, records)}

    def save(self, repository: str, record: WatchedIssue) -> WatchedIssue:
        saved = record.but(revision=record.revision + 1)
        self._replace(repository, record, saved.encode())
        return saved

    def forget(self, repository: str, record: WatchedIssue) -> None:
        self._replace(repository, record, None)

    def started(self, batch: str) -> set[str]:
        """Returns the keys of the jobs that a watch has counted towards a day's batch."""
        with self._redis.client() as client:
            return {key.decode() for key in client.smembers(self._redis.key("started", batch))}

    def add_started(self, batch: str, key: str) -> None:
        started = self._redis.key("started", batch)
        with self._redis.client() as client:
            client.pipeline().sadd(started, key).expire(started, TWO_DAYS).execute()

    def cost_of(self, batch: str) -> float:
        with self._redis.client() as client:
            return float(client.hget(self._redis.key("spend", f"batch-{batch}"), "cost") or 0)

    def pause(self, name: str, seconds: float, unless_paused: bool = False) -> bool:
        """Keeps all managers from starting a poll for that long. Returns False if it did nothing."""
        with self._redis.client() as client:
            turn = self._redis.key("turn", f"poll/{name}")
            return bool(client.set(turn, 1, px=max(int(seconds * 1000), 1), nx=unless_paused))

    @contextmanager
    def lease(self, name: str, seconds: float) -> Iterator[Callable[[], None] | None]:
        """Yields a function that renews the lease or raises Overtaken, or None if another has the lease."""
        with self._redis.client() as client:
            lock = client.lock(self._redis.key("turn", f"watch/{name}"), seconds, blocking=False)
            is_ours = lock.acquire()

        def renew() -> None:
            with self._redis.client():
                try:
                    lock.reacquire()
                except LockError:
                    raise Overtaken from None

        try:
            yield renew if is_ours else None
        finally:
            with self._redis.client(), suppress(LockError):
                lock.release()

    def _replace(self, repository: str, old: WatchedIssue, new: str | None) -> None:
        place = {"repository": repository, "number": str(old.number), "revision": old.revision}
        if not self._redis.run("track", record=new, **place):
            raise Overtaken
