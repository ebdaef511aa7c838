"""Messages for the managers. One is deleted only in the step that stores what came of it."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import redis

from rolecall.protocol.jobs import ENDED, JobRecord
from rolecall.protocol.memories import MemoryWrite
from rolecall.protocol.messages import Assign, End, Incoming, Outgoing, Withdraw
from rolecall.store.archive import Archive
from rolecall.store.connection import Connection
from rolecall.store.jobs import changed_fields, time_of

GROUP = "managers"
BATCH = 100
SET_ASIDE_KEPT = 1000


@dataclass(frozen=True)
class Delivery:
    """An entry of the inbox. With no `raw` message, it only says that attempts may need releasing."""

    id: str
    raw: bytes | None

    @property
    def time(self) -> float:
        return time_of(self.id)


@dataclass
class Change:
    """What some messages did to one job, starting from the stored `version`."""

    version: str
    before: JobRecord
    after: JobRecord
    # Not a count, which after a failover could come round again for another state.
    new_version: str = field(default_factory=lambda: secrets.token_hex(6))
    causes: list[str] = field(default_factory=list)
    messages: list[Incoming | Outgoing] = field(default_factory=list)
    memories: list[MemoryWrite] = field(default_factory=list)
    notices: list[tuple[str, str]] = field(default_factory=list)
    """Each notice is its channel and its text."""


class Inbox:
    def __init__(self, connection: Connection, archive: Archive) -> None:
        self._redis, self._archive = connection, archive
        self._key = connection.key("inbox")

    def send(self, message: Incoming) -> None:
        while not self._redis.run("send", job=message.job, message=message.encode()):
            self._archive.bring_back(message.job)

    def receive(self, wait: float) -> list[Delivery]:
        # All managers read under one name: what a dead one held is found by its age.
        with self._redis.client() as client:
            try:
                found = client.xreadgroup(GROUP, "any", {self._key: ">"}, BATCH, max(1, int(wait * 1000)))
            except redis.ResponseError as error:
                if "NOGROUP" not in str(error):
                    raise
                self._create_group(client)
                return []
        return [_delivery(*entry) for _, entries in found for entry in entries]

    def abandoned(self, older_than: float) -> list[Delivery]:
        """Returns the messages that some manager took and never acted on."""
        with self._redis.client() as client:
            found = client.xautoclaim(self._key, GROUP, "any", int(older_than * 1000), count=BATCH)
        return [_delivery(*entry) for entry in found[1] if entry[0]]

    def holds(self, delivery: Delivery) -> bool:
        """Says whether the message is still there, which means that no manager has acted on it."""
        with self._redis.client() as client:
            return bool(client.xrange(self._key, delivery.id, delivery.id))

    def commit(self, changes: Sequence[Change], ignored: Sequence[str] = ()) -> set[str]:
        """Stores the changes, except for jobs that another manager changed first. Returns those jobs."""
        outdated = self._redis.run(
            "advance", changes=[_packed(change) for change in changes], ignored=ignored
        )
        return {job_id.decode() for job_id in outdated}

    def set_aside(self, queue: str, raw: bytes, reason: str) -> None:
        record = {"queue": queue, "reason": reason, "message": raw[:4096].decode(errors="replace")}
        key = self._redis.key("set-aside")
        with self._redis.client() as client, client.pipeline() as pipeline:
            pipeline.lpush(key, json.dumps(record | {"time": self._redis.now()}))
            pipeline.ltrim(key, 0, SET_ASIDE_KEPT - 1).execute()

    def _create_group(self, client: Any) -> None:
        try:
            client.xgroup_create(self._key, GROUP, id="0", mkstream=True)
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise


def _delivery(entry_id: bytes, fields: dict[bytes, bytes]) -> Delivery:
    return Delivery(
        entry_id.decode(), None if b"wake" in fields else fields.get(b"message", repr(fields).encode())
    )


def _packed(change: Change) -> dict[str, Any]:
    job, encoded = change.after, [message.encode() for message in change.messages]
    # The log ends with the job's end, so the task that follows that stays out of it.
    unlogged = {task.id for task in job.tasks.values() if task.kind == "curate"}
    assigned = [
        {
            "id": message.attempt,
            "task": message.task,
            "role": message.receiver,
            "journal": f"{message.job}/{message.task}/{message.payload.round}",
            "message": text,
        }
        for message, text in zip(change.messages, encoded, strict=True)
        if isinstance(message, Assign)
    ]
    return {
        "job": job.id,
        "version": change.version,
        "new_version": change.new_version,
        "fields": changed_fields(change.before, change.after),
        "log": [
            text for each, text in zip(change.messages, encoded, strict=True) if each.task not in unlogged
        ],
        "assigned": assigned,
        "withdrawn": [message.attempt for message in change.messages if isinstance(message, Withdraw)],
        "memories": [write.encode() for write in change.memories],
        "notices": change.notices,
        "outcomes": [
            outcome
            for message in change.messages
            if isinstance(message, End)
            for outcome in (message.payload.state, *["verified"] * message.payload.verified)
        ],
        "ended": job.state in ENDED,
        "has_new_end": change.before.ended != job.ended,
        "curating": job.is_curating and f"{job.id} {job.spec.user or ''}",
        "deadline": job.spec.budget.deadline,
        "causes": change.causes,
    }
