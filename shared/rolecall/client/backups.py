"""A backup is one zip file: its format, all that Redis and the storage hold, and an export of memory."""

import hashlib
import json
import logging
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import msgpack

from rolecall.config import cache_folder
from rolecall.errors import InputError, Unreachable
from rolecall.paths import replacing
from rolecall.services import Services
from rolecall.store import Store, backup
from rolecall.store.archive import records_in
from rolecall.store.blobs import chunk_records
from rolecall.store.connection import FORMAT, Connection
from rolecall.store.storage import MissingObject, Storage

NAME = "rolecall-backup"
VERSION = 1

_HEADER, _REDIS, _MEMORY = "format.json", "redis.msgpack", "memory.jsonl"
_OBJECTS = "storage/"
_SIGNATURE = rb"PK\x03\x04.{26}format\.json"  # a zip file whose first member is the header


log = logging.getLogger("rolecall")


@dataclass(frozen=True)
class Contents:
    jobs: int
    memories: int | None
    """This is None for a backup that was made while memory could not be read."""


def back_up(services: Services, path: Path) -> Contents:
    with (
        replacing(path, "backup", _SIGNATURE) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps({"format": NAME, "version": VERSION, "redis": FORMAT}))
        jobs, lacking = _add_jobs(services.store, archive)
        # After Redis, so that a memory on its way from there to Chroma is in one part at least.
        try:
            lines = list(services.memory().export())
        except Unreachable as error:
            lines = []
            log.warning("The backup has the jobs, but NOT memory. %s", error)
            lacking.append(_MEMORY)
        if lacking:
            _keep_earlier(path, lacking)
        archive.writestr(_MEMORY, "\n".join(lines))
    return Contents(jobs, len(lines) - 1 if lines else None)


def _add_jobs(store: Store, archive: zipfile.ZipFile) -> tuple[int, list[str]]:
    """Returns the number of jobs, and the members that could not be written."""
    jobs, objects, lacking = 0, list[tuple[str, int]](), []
    with archive.open(_REDIS, "w", force_zip64=True) as part:
        for record in backup.records(store.connection):
            part.write(msgpack.packb(record))
            jobs += len(record[3]) if record[0] == b"jobs" else 0
            objects += filter(None, [backup.object_in(record)])
    with backup.keeping_trash(store.connection) as go_on:
        for name, size in objects:
            try:
                store.storage().require(name, size)
            except MissingObject as error:
                log.warning("The backup lacks an object. %s", error)
                lacking.append(_OBJECTS + name)
                continue
            # Objects are compressed already.
            with archive.open(zipfile.ZipInfo(_OBJECTS + name), "w", force_zip64=True) as part:
                for chunk in store.storage().chunks(name, size):
                    part.write(chunk)
                    go_on()
    return jobs, lacking


def _keep_earlier(path: Path, lacking: list[str]) -> None:
    """A backup that lacks something must not replace the last one that has it."""
    with suppress(FileNotFoundError, zipfile.BadZipFile), zipfile.ZipFile(path) as earlier:
        if {member.filename for member in earlier.infolist() if member.file_size}.intersection(lacking):
            kept = path.with_name(f"{path.stem}-{int(path.stat().st_mtime)}{path.suffix}")
            shutil.copy2(path, kept)
            log.warning("The earlier backup, which has what this one lacks, is kept as %s.", kept)


def restore(services: Services, path: Path) -> Contents:
    """Reads all of the file before it changes anything."""
    from rolecall.memory import Memory

    settings = services.settings
    storage = Storage(settings.storage, settings.key_prefix) if settings.storage else None
    with _checked(path) as archive:
        connection = Connection(services.redis_url, settings.key_prefix)
        backup.check_empty(connection)
        # First, since this may be repeated, and Redis is no longer empty once its part is done.
        if lines := list(filter(None, archive.read(_MEMORY).decode().split("\n"))):
            Memory(services.chroma_url, settings).restore(lines)
        with archive.open(_REDIS) as part:
            records = msgpack.Unpacker(part, max_buffer_size=0)
            backup.restore(connection, _with_objects(records, archive, storage, connection.address))
    if storage:
        services.store.announce_storage()
    return Contents(sum(services.store.jobs.count_by_state().values()), len(lines) - 1 if lines else None)


def _with_objects(
    records: Iterable[backup.BackupRecord], archive: zipfile.ZipFile, storage: Storage | None, address: str
) -> Iterator[backup.BackupRecord]:
    """Yields the records, and puts their objects into the storage, or with none into Redis too."""
    members, with_objects = set(archive.namelist()), []
    for record in records:
        name, _ = backup.object_in(record) or ("", 0)
        if _OBJECTS + name in members:
            with_objects.append((name, record))
        else:
            yield record
    for name, record in with_objects:  # last, to replace what a retry had begun to bring back
        with archive.open(_OBJECTS + name) as member, TemporaryFile(dir=cache_folder()) as file:
            shutil.copyfileobj(member, file)
            key, fields = record[0], dict(record[3])
            if storage:
                # The cluster that was backed up may share the storage, and may delete its own objects.
                own = (
                    f"{name.rpartition('.')[0]}.{hashlib.sha256((name + address).encode()).hexdigest()[:12]}"
                )
                storage.put(own, file)
                yield backup.with_object(record, own)
            else:
                yield from (records_in if key.startswith(b"job:") else chunk_records)(key, fields, file)


def _checked(path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
        header = json.loads(archive.read(_HEADER))
        is_newer = header["version"] > VERSION or header["redis"] > FORMAT
        if header["format"] != NAME or not (is_newer or {_REDIS, _MEMORY} <= set(archive.namelist())):
            raise ValueError
        if archive.testzip():
            raise ValueError
    except OSError as error:
        raise InputError(f"Cannot read the backup {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or is not a backup. Nothing was changed.") from None
    if is_newer:
        raise InputError(f"The backup {path} is from a newer Rolecall. Upgrade to restore it.")
    return archive
