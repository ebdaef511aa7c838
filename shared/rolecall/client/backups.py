"""A backup is one zip file: its format, all that Redis holds for the cluster, and an export of memory."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import msgpack

from rolecall.errors import InputError
from rolecall.paths import replacing
from rolecall.services import Services
from rolecall.store import backup
from rolecall.store.connection import FORMAT, Connection

NAME = "rolecall-backup"
VERSION = 1

_HEADER, _REDIS, _MEMORY = "format.json", "redis.msgpack", "memory.jsonl"
_SIGNATURE = rb"PK\x03\x04.{26}format\.json"  # a zip file whose first member is the header


@dataclass(frozen=True)
class Contents:
    jobs: int
    memories: int


def back_up(services: Services, path: Path) -> Contents:
    jobs = 0
    services.memory()  # so that a Chroma that is away is found before the cluster is held up
    with (
        replacing(path, "backup", _SIGNATURE) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps({"format": NAME, "version": VERSION, "redis": FORMAT}))
        with archive.open(_REDIS, "w", force_zip64=True) as part:
            for record in backup.records(services.store.connection):
                part.write(msgpack.packb(record))
                jobs += len(record[3]) if record[0] == b"jobs" else 0
        # After Redis, so that a memory on its way from there to Chroma is in one part at least.
        lines = list(services.memory().export())
        archive.writestr(_MEMORY, "\n".join(lines))
    return Contents(jobs, len(lines) - 1)


def restore(services: Services, path: Path) -> Contents:
    """Reads all of the file before it changes anything."""
    from rolecall.memory import Memory

    with _checked(path) as archive:
        connection = Connection(services.redis_url, services.settings.key_prefix)
        backup.check_empty(connection)
        # First, since this may be repeated, and Redis is no longer empty once its part is done.
        lines = archive.read(_MEMORY).decode().split("\n")
        Memory(services.chroma_url, services.settings).restore(lines)
        with archive.open(_REDIS) as part:
            backup.restore(connection, msgpack.Unpacker(part, max_buffer_size=0))
    return Contents(sum(services.store.jobs.count_by_state().values()), len(lines) - 1)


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
