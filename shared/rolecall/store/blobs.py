"""Stores bulky content: blobs, which jobs share and which are named by hash, and jobs' attachments."""

import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import IO, TypeVar

import msgpack
from redis import ResponseError

from rolecall.errors import InputError, JobFailed, StorageAway, Unreachable
from rolecall.store.archive import ATTACHMENT, Archive
from rolecall.store.backup import BackupRecord
from rolecall.store.connection import Connection, patiently
from rolecall.store.storage import READ_BYTES, MissingObject, Storage

CHUNK_BYTES = 2**20
UNHELD_SECONDS = 6 * 3600
LATEST_SECONDS = 30 * 86_400

T = TypeVar("T")


@dataclass(frozen=True)
class BlobFacts:
    name: str
    size: int
    parts: list[str]


def chunk_records(key: bytes, fields: Mapping[bytes, bytes], file: IO[bytes]) -> Iterator[BackupRecord]:
    """Yields a blob from its object as Redis would hold it, for a cluster that has no storage."""
    yield key, b"hash", -1, [(name, value) for name, value in fields.items() if name != b"stored"]
    file.seek(0)
    for chunk in enumerate(iter(lambda: file.read(CHUNK_BYTES), b"")):
        yield key, b"hash", -1, [chunk]


class Blobs:
    def __init__(
        self, connection: Connection, storage: Callable[[], Storage], archive: Archive, patience: float = 0
    ) -> None:
        """A reader with `patience` waits out an outage of Redis, and for that many seconds the storage's."""
        self._redis, self._storage, self._archive = connection, storage, archive
        self._patience = patience

    def has(self, name: str) -> bool:
        """Says whether the blob is there, with all of its parts."""
        return bool(self._redis.run("has", name=name)) and not self._is_lost(name)

    def put(self, name: str, content: IO[bytes], parts: Sequence[str] = ()) -> None:
        """Stores a blob atomically. It expires unless a job holds it, and it holds its `parts` in turn."""
        facts = [("parts", msgpack.packb(parts)), ("size", content.seek(0, os.SEEK_END))]
        content.seek(0)
        upload, fields = secrets.token_hex(8), 0
        key, chunks = self._redis.key("upload", upload), iter(lambda: content.read(CHUNK_BYTES), b"")
        with self._redis.client() as client:
            try:
                for field, value in chain(facts, enumerate(chunks)):
                    client.pipeline().hset(key, field, value).expire(key, UNHELD_SECONDS).execute()
                    fields += 1
            except ResponseError:  # Redis may be full
                client.unlink(key)
                raise
        if not self._redis.run(
            "upload", upload=upload, name=name, fields=fields, is_lost=self._is_lost(name)
        ):
            raise Unreachable(f"Redis at {self._redis.address} lost a part of an upload. Try again.")

    def hold(self, job_id: str, names: Sequence[str]) -> bool:
        """Keeps the blobs for as long as the job is kept. Returns False if one is not there."""
        return bool(self._redis.run("hold", job=job_id, blobs=names))

    def facts(self, name: str) -> BlobFacts:
        """The size is 0 for a blob of release 0.1.0 that is still in Redis."""
        parts, size = self._fields(name, "parts", "size")
        return BlobFacts(name, int(size or 0), msgpack.unpackb(parts) if parts else [])

    def latest(self, lineages: Sequence[str]) -> str | None:
        """Returns the blob that was last noted for the first of these lineages that still has one."""
        with self._redis.client() as client:
            names = client.mget([self._redis.key("latest", each) for each in lineages])
        return next((name.decode() for name in names if name and self.has(name.decode())), None)

    def note_latest(self, lineages: Sequence[str], name: str) -> None:
        with self._redis.client() as client:
            for lineage in lineages:
                client.set(self._redis.key("latest", lineage), name, ex=LATEST_SECONDS)

    def chunks(self, name: str) -> Iterator[bytes]:
        done = 0
        for chunk in self.chunks_in_redis(name):
            done += len(chunk)
            yield chunk
        stored, size = self._fields(name, "stored", "size")  # it may leave Redis while it is read
        if stored and size:
            storage = self._read(self._storage)  # the first use asks Redis where the storage is
            for start in range(done, int(size), READ_BYTES):
                end = min(start + READ_BYTES, int(size))
                yield self._read(partial(storage.read, stored.decode(), start, end))
        elif not done:
            raise JobFailed(f"Redis no longer holds the job's files ({name}). Submit the job again.")

    def chunks_in_redis(self, name: str) -> Iterator[bytes]:
        for index in count():
            if not (chunk := self._fields(name, str(index))[0]):
                return
            yield chunk

    def find_attachment(self, job_id: str, name: str) -> bytes | None:
        key = self._redis.key("attachments", job_id)
        read = partial(self._archive.read, job_id, lambda redis: redis.hget(key, name), ATTACHMENT + name)
        content: bytes | None = next(filter(None, self._read(read)), None)
        return content

    def attachment(self, job_id: str, name: str) -> bytes:
        if content := self.find_attachment(job_id, name):
            return content
        raise JobFailed(f"Redis no longer holds {name} of job {job_id}. Submit the job again.")

    def _is_lost(self, name: str) -> bool:
        """Says whether the storage is known to lack the blob or one of its parts."""
        waiting = [name]
        while waiting:
            stored, size, parts = self._fields(waiting.pop(), "stored", "size", "parts")
            waiting += msgpack.unpackb(parts) if parts else []
            try:
                if stored and size:
                    self._storage().require(stored.decode(), int(size))
            except (StorageAway, InputError):
                return False
            except MissingObject:
                return True
        return False

    def _fields(self, name: str, *fields: str) -> list[bytes | None]:
        def read() -> list[bytes | None]:
            with self._redis.client() as client:
                return list(client.hmget(self._redis.key("blob", name), fields))

        return self._read(read)

    def _read(self, read: Callable[[], T]) -> T:
        until = time.monotonic() + self._patience

        def read_in_time() -> T:
            try:
                return read()
            except StorageAway as error:
                if time.monotonic() > until:
                    raise JobFailed(f"{error} Retry the job once the storage is back.") from None
                raise

        return patiently(read_in_time) if self._patience else read()
