"""Backs up and restores all that a cluster keeps in Redis, in records that any server version takes."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from redis import OutOfMemoryError

from rolecall.errors import InputError, Unreachable
from rolecall.store.connection import FORMAT, RESTORING, Connection

BackupRecord = tuple[bytes, bytes, int, list[Any]]
"""This holds a key without its prefix, its type, its milliseconds to live or -1, and some of its items."""

FREEZE_SECONDS = 15
COPYING_SECONDS = 600
KEYS_AT_ONCE = 200
ITEMS_AT_ONCE = 500

# These are the kinds of key in lua/layout.lua, except those of the running processes.
# Another program's keys under the same prefix are left alone.
KEPT = set(
    b"jobs state open ended deadlines batch followers heirs schedules job-keys job events journal journals"
    b" attachments blob holders inbox attempt roles ready sent waiting leases spend pace totals outcomes"
    b" watches watched started samples curating memories notices set-aside movable latest tokens"
    b" batches".split()
)
_BULKY = (b"blob:", b"attachments:")


def records(connection: Connection) -> Iterator[BackupRecord]:
    """Yields the backup's records. The cluster is frozen meanwhile, so they are all of one moment."""
    with _frozen(connection) as renew, connection.client() as client:
        start = len(connection.prefix)
        keys = iter(_keys(connection, client, KEPT))
        while page := list(islice(keys, KEYS_AT_ONCE)):
            small = [key for key in page if not _is_bulky(client, key, key[start:])]
            for key, kind, ttl, items in _read_whole(client, small):
                for index in range(0, len(items), ITEMS_AT_ONCE):
                    yield key[start:], kind, ttl, items[index : index + ITEMS_AT_ONCE]
            for key in set(page) - set(small):
                ttl = client.pttl(key)
                for field in client.hkeys(key):
                    if (value := client.hget(key, field)) is not None:
                        yield key[start:], b"hash", ttl, [(field, value)]
                    renew()
            renew()


@contextmanager
def keeping_trash(connection: Connection) -> Iterator[Callable[[], object]]:
    """Follows `records`. The storage loses no object while the yielded function keeps being called."""
    key = connection.key("turn", "backup")
    with connection.client() as client:
        ours = client.get(key)
        try:
            yield lambda: client.expire(key, COPYING_SECONDS)
        finally:
            if client.get(key) == ours:  # a later backup may have begun
                client.delete(key)


def object_in(record: BackupRecord) -> tuple[str, int] | None:
    """Returns the name and the size of the object in the storage that the record refers to, if any."""
    fields = dict(record[3]) if record[0].startswith((b"job:", b"blob:")) else {}
    return (fields[b"stored"].decode(), int(fields[b"size"])) if b"stored" in fields else None


def with_object(record: BackupRecord, name: str) -> BackupRecord:
    key, kind, ttl, items = record
    return key, kind, ttl, list((dict(items) | {b"stored": name.encode()}).items())


def restore(connection: Connection, stored: Iterable[BackupRecord]) -> None:
    """Writes the records to Redis. Nothing else can use the prefix until that ends; a rerun starts afresh."""
    with connection.client() as client:
        _delete_keys(connection, client)
        try:
            client.set(connection.key("format"), RESTORING)
            _write_records(connection, client, stored)
        except OutOfMemoryError:
            _delete_keys(connection, client)
            client.delete(connection.key("format"))
            raise Unreachable(
                f"The backup does not fit Redis at {connection.address}. Raise its maxmemory."
            ) from None


def _write_records(connection: Connection, client: Any, stored: Iterable[BackupRecord]) -> None:
    with client.pipeline(transaction=False) as pipeline:
        for name, kind, ttl, items in stored:
            key = connection.prefix.encode() + name
            _write(pipeline, key, kind, items)
            if ttl > 0:
                pipeline.pexpire(key, ttl)
            if len(pipeline) >= ITEMS_AT_ONCE or name.startswith(_BULKY):
                pipeline.execute()
        pipeline.execute()
    client.set(connection.key("format"), FORMAT)


def check_empty(connection: Connection) -> None:
    with connection.client() as client:
        if client.get(connection.key("format")) == RESTORING.encode():
            return
        connection.check_format()
        if client.exists(connection.key("jobs"), connection.key("schedules"), connection.key("watches")):
            raise InputError(
                f"Redis at {connection.address} already holds jobs or schedules, and they were left alone."
                " Restore to a new ROLECALL_HOME or ROLECALL_KEY_PREFIX."
            )
        if client.zcount(connection.key("alive"), connection.now(), "+inf"):
            raise InputError("Managers or workers are running. Stop them, as `rolecall down` does, first.")


@contextmanager
def _frozen(connection: Connection) -> Iterator[Any]:
    """Freezes the cluster and yields a function to renew the freeze, which expires if this process dies."""
    token, renewed = secrets.token_hex(8), time.monotonic()

    def freeze(seconds: int, is_renewal: bool) -> bool:
        return bool(
            connection.run(
                "freeze", token=token, seconds=seconds, is_renewal=is_renewal, copying_seconds=COPYING_SECONDS
            )
        )

    def renew(seconds: int = FREEZE_SECONDS) -> None:
        nonlocal renewed
        if seconds and time.monotonic() < renewed + 1:
            return
        if not freeze(seconds, is_renewal=True):
            raise Unreachable("The backup stalled, and the cluster went on without it. Run it again.")
        renewed = time.monotonic()

    if not freeze(FREEZE_SECONDS, is_renewal=False):
        raise Unreachable("Another backup is being made. Try again when it has ended.")
    try:
        yield renew
    finally:
        renew(0)


def _is_bulky(client: Any, key: bytes, name: bytes) -> bool:
    return name.startswith(_BULKY) and not (name.startswith(b"blob:") and client.hexists(key, "stored"))


def _keys(connection: Connection, client: Any, kinds: set[bytes]) -> set[bytes]:
    found = client.scan_iter(f"{connection.prefix}*", count=5000)
    return {key for key in found if key.split(b":")[1] in kinds}


def _delete_keys(connection: Connection, client: Any) -> None:
    for key in _keys(connection, client, KEPT | {b"queue", b"line", b"running", b"waits"}):
        client.unlink(key)


def _read_whole(client: Any, keys: list[bytes]) -> Iterator[BackupRecord]:
    with client.pipeline(transaction=False) as pipeline:
        for key in keys:
            pipeline.type(key).pttl(key)
        facts = pipeline.execute()
        found = [each for each in zip(keys, facts[::2], facts[1::2], strict=True) if each[1] != b"none"]
        readers = {
            b"hash": pipeline.hgetall,
            b"set": pipeline.smembers,
            b"zset": lambda key: pipeline.zrange(key, 0, -1, withscores=True),
            b"list": lambda key: pipeline.lrange(key, 0, -1),
            b"stream": pipeline.xrange,
        }
        for key, kind, _ in found:
            readers.get(kind, pipeline.mget)(key)
        for (key, kind, ttl), value in zip(found, pipeline.execute(), strict=True):
            yield key, kind, ttl, list(value.items() if kind == b"hash" else value)


def _write(pipeline: Any, key: bytes, kind: bytes, items: list[Any]) -> None:
    match kind:
        case b"none":
            pipeline.unlink(key)
        case b"hash":
            pipeline.hset(key, mapping=dict(items))
        case b"set":
            pipeline.sadd(key, *items)
        case b"zset":
            pipeline.zadd(key, dict(items))
        case b"list":
            pipeline.rpush(key, *items)
        case b"stream":
            for entry, fields in items:
                pipeline.xadd(key, fields, id=entry)
        case _:
            pipeline.set(key, items[0])
