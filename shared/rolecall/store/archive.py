"""Reads and writes the one object that holds an ended job once it has left Redis.

It is a row of compressed sections, and then an index with their places and the job's own fields. The job's
hash in Redis keeps the object's name, the place of its index, and the fields that the scripts need.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any

import msgpack

from rolecall.errors import InputError
from rolecall.store.backup import BackupRecord
from rolecall.store.connection import Connection
from rolecall.store.storage import MissingObject, Storage

VERSION = 1
EVENTS, JOURNAL, ATTACHMENT = "events", "journal:", "attachment:"

PLACE = ("stored", "index_at", "size")
"""These fields of a job's hash say where the rest of it is."""
Place = tuple[bytes, bytes, bytes]


@dataclass(frozen=True)
class Index:
    fields: dict[bytes, bytes]
    sections: dict[str, tuple[int, int]]


def write_archive(file: IO[bytes], fields: Mapping[bytes, bytes], sections: Iterable[tuple[str, Any]]) -> int:
    """Returns where the index starts."""
    places = {}
    for name, content in sections:
        start = file.tell()
        places[name] = start, start + file.write(_packed(content))
    index_at = file.tell()
    file.write(_packed([VERSION, fields, places]))
    return index_at


def records_in(key: bytes, fields: Mapping[bytes, bytes], file: IO[bytes]) -> Iterator[BackupRecord]:
    """Yields a job from its object as Redis would hold it, for a cluster that has no storage."""

    def read(start: int, end: int) -> Any:
        file.seek(start)
        return msgpack.unpackb(zlib.decompress(file.read(end - start)))

    job_id, (_, own, sections) = key.partition(b":")[2], read(int(fields[b"index_at"]), int(fields[b"size"]))
    staying = {name: value for name, value in fields.items() if name.decode() not in PLACE}
    yield key, b"hash", -1, list((own | staying).items())
    for section, span in sections.items():
        name, content = section.partition(":")[2].encode(), read(*span)
        if section == EVENTS:
            yield b"events:" + job_id, b"none", -1, []
            yield b"events:" + job_id, b"stream", -1, [(entry, {"message": text}) for entry, text in content]
        elif section.startswith(ATTACHMENT):
            yield b"attachments:" + job_id, b"hash", -1, [(name, content)]
        elif content:
            yield b"journals:" + job_id, b"set", -1, [name]
            yield b"journal:" + name, b"none", -1, []
            yield b"journal:" + name, b"list", -1, content


class Archive:
    def __init__(self, connection: Connection, storage: Callable[[], Storage]) -> None:
        self._redis, self._storage = connection, storage
        self.index = lru_cache(maxsize=256)(self._read_index)
        self._events = lru_cache(maxsize=4)(self._read)

    def read(self, job_id: str, ask: Callable[[Any], object], section: str) -> tuple[Any, Any]:
        """Returns what Redis answers to `ask`, and the job's section if it has left Redis and has one."""
        key = self._redis.key("job", job_id)
        with self._redis.reads() as pipeline:
            ask(pipeline.hmget(key, PLACE))
            before, answer, after = pipeline.hmget(key, PLACE).execute()
        place = tuple(before if before[0] else after)  # it may have moved between two of the commands
        if not (place[0] and (span := self.index(place).sections.get(section))):
            return answer, None
        return answer, (self._events if section == EVENTS else self._read)(place[0], *span)

    def bring_back(self, job_id: str) -> None:
        """Puts the job into Redis again, as a retry needs. Any number of processes may do so at once."""
        with self._redis.client() as client:
            place = tuple(client.hmget(self._redis.key("job", job_id), PLACE))
        if name := place[0]:
            index = self.index(place)
            for section, span in index.sections.items():
                kind, _, part = section.partition(":")
                content = self._read(name, *span)
                self._redis.run("bring_back", job=job_id, stored=name, kind=kind, name=part, content=content)
            self._redis.run("bring_back", job=job_id, stored=name, kind="fields", content=index.fields)

    def _read_index(self, place: Place) -> Index:
        version, fields, sections = self._read(place[0], int(place[1]), int(place[2]))
        if version != VERSION:
            raise InputError(f"The stored job has format {version}, which needs a newer Rolecall.")
        return Index(fields, sections)

    def _read(self, name: bytes, start: int, end: int) -> Any:
        try:
            return msgpack.unpackb(zlib.decompress(self._storage().read(name.decode(), start, end)))
        except zlib.error:
            raise MissingObject(
                f"{name.decode()} in the storage {self._storage().url} is damaged. Restore a backup."
            ) from None


def _packed(content: Any) -> bytes:
    return zlib.compress(msgpack.packb(content), 1)
