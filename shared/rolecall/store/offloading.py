"""Moves ended jobs and blobs from Redis to the storage, and deletes the objects that nothing needs.

Everything is first written to Redis, so no job waits for the storage in order to write. An object is listed
as trash before it is written, and taken off that list in the step that frees Redis, so a crash leaks nothing.
"""

import secrets
from collections.abc import Callable, Iterator
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from rolecall.config import cache_folder
from rolecall.disk import naming_a_full_disk
from rolecall.store.archive import ATTACHMENT, EVENTS, JOURNAL, write_archive
from rolecall.store.blobs import Blobs
from rolecall.store.connection import Connection
from rolecall.store.storage import Storage

AT_ONCE = 100
BUFFERED_BYTES = 32 * 2**20

_STAYING = set(
    b"version rank created state listed claimed words key batch after draft rating rated pull_request".split()
)


class Offloader:
    def __init__(self, connection: Connection, blobs: Blobs, storage: Callable[[], Storage]) -> None:
        self._redis, self._blobs, self._storage = connection, blobs, storage

    def find_older_data(self) -> None:
        """Lists for moving what a release with no storage has left."""
        for kind, index, scan in (("job", "ended", "zscan_iter"), ("blob", "holders", "hscan_iter")):
            with self._redis.client() as client:
                names = (name for name, _ in getattr(client, scan)(self._redis.key(index), count=1000))
                while page := list(islice(names, 1000)):
                    self._redis.run("find_movable", kind=kind, names=page)

    def count_waiting(self) -> int:
        with self._redis.client() as client:
            return int(client.zcard(self._redis.key("movable")))

    def move_one(self, least_age: float) -> bool:
        """Moves the item that has waited longest. Returns False if none has waited for `least_age`."""
        token = secrets.token_hex(6)
        if not (taken := self._redis.run("take_movable", least_age=least_age, token=token)):
            return False
        kind, name, stored = (part.decode() for part in taken)
        cache = cache_folder()
        with naming_a_full_disk(cache), SpooledTemporaryFile(BUFFERED_BYTES, dir=str(cache)) as file:
            facts = self._write_job(name, file) if kind == "job" else self._write_blob(name, file)
            size = file.tell()
            self._storage().put(stored, file)
        if not self._redis.run(f"move_{kind}", name=name, stored=stored, size=size, **facts):
            self._delete([stored])
        return True

    def empty_trash(self) -> None:
        while True:
            now = self._redis.now()
            with self._redis.reads() as pipeline:
                pipeline.zrangebyscore(self._redis.key("trash"), "-inf", now, start=0, num=AT_ONCE)
                due, is_backing_up = pipeline.exists(self._redis.key("turn", "backup")).execute()
            if not due or is_backing_up:
                return
            self._delete([name.decode() for name in due])

    def _delete(self, names: list[str]) -> None:
        self._storage().delete(names)
        with self._redis.client() as client:
            client.zrem(self._redis.key("trash"), *names)

    def _write_blob(self, name: str, file: IO[bytes]) -> dict[str, Any]:
        file.writelines(self._blobs.chunks_in_redis(name))
        return {}

    def _write_job(self, job_id: str, file: IO[bytes]) -> dict[str, Any]:
        with self._redis.client() as client:
            fields = client.hgetall(self._redis.key("job", job_id))
            leaving = {
                name: value
                for name, value in fields.items()
                if name not in _STAYING and not name.startswith(b"blob:")
            }
            index_at = write_archive(file, leaving, self._sections(client, job_id))
        return {"version": fields.get(b"version"), "leaving": list(leaving), "index_at": index_at}

    def _sections(self, client: Any, job_id: str) -> Iterator[tuple[str, Any]]:
        key = self._redis.key
        yield EVENTS, [(entry, fields[b"message"]) for entry, fields in client.xrange(key("events", job_id))]
        for name in map(bytes.decode, client.smembers(key("journals", job_id))):
            yield JOURNAL + name, client.lrange(key("journal", name), 0, -1)
        for name in client.hkeys(key("attachments", job_id)):
            yield ATTACHMENT + name.decode(), client.hget(key("attachments", job_id), name)
