"""Stores bulky content: blobs, which jobs share and which are named by hash, and jobs' attachments."""

import secrets
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import BinaryIO

import msgpack
from redis import ResponseError

from rolecall.errors import JobFailed, Unreachable
from rolecall.store.connection import Connection, patiently

CHUNK_BYTES = 2**20
UNHELD_SECONDS = 6 * 3600


class Blobs:
    def __init__(self, connection: Connection, patient: bool = False) -> None:
        """A `patient` reader waits out an outage, as a worker in the middle of a task must."""
        self._redis = connection
        self._patient = patient

    def has(self, name: str) -> bool:
        with self._redis.client() as client:
            return bool(client.exists(self._redis.key("blob", name)))

    def put(self, name: str, content: BinaryIO, parts: Sequence[str] = ()) -> None:
        """Stores a blob atomically. It expires unless a job holds it, and it holds its `parts` in turn."""
        upload = secrets.token_hex(8)
        key, chunks = self._redis.key("upload", upload), iter(lambda: content.read(CHUNK_BYTES), b"")
        fields = 0
        with self._redis.client() as client:
            try:
                for field, value in chain([("parts", msgpack.packb(parts))], enumerate(chunks)):
                    client.pipeline().hset(key, field, value).expire(key, UNHELD_SECONDS).execute()
                    fields += 1
            except ResponseError:  # Redis may be full
                client.unlink(key)
                raise
        if not self._redis.run("upload", upload=upload, name=name, fields=fields):
            raise Unreachable(f"Redis at {self._redis.address} lost a part of an upload. Try again.")

    def hold(self, job_id: str, names: Sequence[str]) -> bool:
        """Keeps the blobs for as long as the job is kept. Returns False if one is not there."""
        return bool(self._redis.run("hold", job=job_id, blobs=names))

    def chunks(self, name: str) -> Iterator[bytes]:
        key, index = self._redis.key("blob", name), 0
        while chunk := self._field(key, str(index)):
            yield chunk
            index += 1
        if not index:
            raise JobFailed(f"Redis no longer holds the job's files ({name}). Submit the job again.")

    def find_attachment(self, job_id: str, name: str) -> bytes | None:
        return self._field(self._redis.key("attachments", job_id), name)

    def attachment(self, job_id: str, name: str) -> bytes:
        if content := self.find_attachment(job_id, name):
            return content
        raise JobFailed(f"Redis no longer holds {name} of job {job_id}. Submit the job again.")

    def _field(self, key: str, field: str) -> bytes | None:
        def read() -> bytes | None:
            with self._redis.client() as client:
                content: bytes | None = client.hget(key, field)
            return content

        return patiently(read) if self._patient else read()
