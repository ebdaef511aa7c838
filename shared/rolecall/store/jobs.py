"""Stored jobs and their logs."""

import json
import logging
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import cast, get_args

from rolecall.errors import Pruned, UnknownJob
from rolecall.protocol.job_spec import Submission
from rolecall.protocol.jobs import JobRecord, JobState, Rating, TaskRecord
from rolecall.protocol.journal import StoredEntry
from rolecall.protocol.messages import Event, Submit
from rolecall.protocol.views import PullRequestLink, Usage, Wait
from rolecall.store.archive import EVENTS, JOURNAL, PLACE, Archive
from rolecall.store.connection import Connection
from rolecall.store.durability import Durability
from rolecall.store.leases import pack_statements, unpack_entry, unpack_statements
from rolecall.store.storage import MissingObject

PAGE = 500
SIFTED_AT_ONCE = 2000
SEARCHED_CHARACTERS = 500
READ_AT_ONCE = 8
_OWN_FIELDS = {"id", "submission", "created", "tasks", "said"}

Fields = dict[bytes, bytes]


@dataclass(frozen=True)
class StoredJob:
    """The scheduler's state, and what workers have recorded beside it."""

    job: JobRecord
    version: str
    usage: Usage
    attempts: Mapping[str, int]
    running: frozenset[str]
    counts: Mapping[str, Counter[str]]
    """What each role's attempts have counted."""
    rating: Rating | None
    pull_request: PullRequestLink | None = None
    waits: tuple[Wait, ...] = ()
    troubles: tuple[str, ...] = ()
    """Why its tasks' model calls are put off."""
    idle: float = 0


class Jobs:
    def __init__(self, connection: Connection, durability: Durability, archive: Archive) -> None:
        self._archive = archive
        self._redis = connection
        self._durability = durability

    def submit(self, submissions: Mapping[str, Submission]) -> list[str]:
        """Stores all the jobs or none, and returns their ids. For a known key, that is the earlier job's."""
        jobs = [
            {
                "id": job_id,
                "key": submission.spec.key,
                "batch": submission.spec.batch,
                "after": submission.spec.after,
                "priority": submission.spec.priority,
                "deadline": submission.spec.budget.deadline,
                "blobs": submission.spec.blobs,
                "words": _words(job_id, submission),
                "submission": submission.encode(),
                "message": Submit(job=job_id, payload=submission.spec).encode(),
            }
            for job_id, submission in submissions.items()
        ]
        blobs = {name for submission in submissions.values() for name in submission.spec.blobs}
        ids = self._durability.run("submit", jobs=jobs, blobs=list(blobs))
        if ids is None:
            raise Pruned("Something that the job refers to was pruned just now. Submit it again.")
        return [job_id.decode() for job_id in ids]

    def ids_of_keys(self, keys: Sequence[str]) -> dict[str, str]:
        """Returns the job of each key that is known."""
        if not keys:
            return {}
        with self._redis.client() as client:
            ids = client.hmget(self._redis.key("job-keys"), list(keys))
        return {key: job_id.decode() for key, job_id in zip(keys, ids, strict=True) if job_id}

    def get(self, job_id: str) -> StoredJob:
        if found := self.load([job_id]):
            return found[job_id]
        raise UnknownJob(f"There is no job {job_id!r}. `rolecall jobs` lists those that are kept.")

    def load(self, ids: Sequence[str]) -> dict[str, StoredJob]:
        """Returns those of the jobs that exist."""
        return self._whole(self._hashes(ids), self._with_archived)

    def load_from_redis(self, ids: Sequence[str]) -> dict[str, StoredJob]:
        """Leaves out the jobs that have left for the storage, and so never waits for that."""
        hashes = self._hashes(ids).items()
        return {job_id: _decode(job_id, fields) for job_id, fields in hashes if b"stored" not in fields}

    def _hashes(self, ids: Sequence[str]) -> dict[str, Fields]:
        with self._redis.reads() as pipeline:
            for job_id in ids:
                pipeline.hgetall(self._redis.key("job", job_id))
            return {job_id: fields for job_id, fields in zip(ids, pipeline.execute(), strict=True) if fields}

    def _whole(self, hashes: dict[str, Fields], complete: Callable[[Fields], Fields]) -> dict[str, StoredJob]:
        moved = {job_id: fields for job_id, fields in hashes.items() if b"stored" in fields}
        if len(moved) > 1:
            with ThreadPoolExecutor(READ_AT_ONCE) as threads:
                hashes |= zip(moved, threads.map(complete, moved.values()), strict=True)
        else:
            hashes |= {job_id: complete(fields) for job_id, fields in moved.items()}
        return {job_id: _decode(job_id, fields) for job_id, fields in hashes.items() if fields}

    def _with_archived(self, fields: Fields) -> Fields:
        return self._archive.index(tuple(fields[name.encode()] for name in PLACE)).fields | fields

    def _unless_lost(self, fields: Fields) -> Fields:
        """One lost object must not keep the other jobs from being listed."""
        try:
            return self._with_archived(fields)
        except MissingObject as error:
            logging.getLogger("rolecall").warning("A job is left out of the list. %s", error)
            return {}

    def page(
        self,
        limit: int,
        below: int | None = None,
        state: str | None = None,
        batch: str | None = None,
        text: str = "",
    ) -> tuple[list[StoredJob], int | None]:
        """Returns the newest jobs that match, and the `below` of the next page, if there may be one.

        Each word of `text` must stand in the job's id, its key or the start of its goal, or be its batch.
        """
        ids: list[str] = []
        while True:
            last, *found = self._redis.run(
                "find",
                limit=limit - len(ids),
                below="+inf" if below is None else f"({below}",
                state=state,
                batch=batch,
                words=text.casefold().split(),
                most_sifted=SIFTED_AT_ONCE,
            )
            ids += [job_id.decode() for job_id in found]
            below = int(last) if last else None
            if below is None or len(ids) == limit:
                return list(self.listed(ids).values()), below

    def newest_first(self, page: int, state: str | None, batch: str | None) -> Iterator[StoredJob]:
        below = None
        while True:
            found, below = self.page(page, below, state, batch)
            yield from found
            if below is None:
                return

    def count_by_state(self) -> dict[str, int]:
        with self._redis.reads() as pipeline:
            for state in get_args(JobState):
                pipeline.zcard(self._redis.key("state", state))
            return dict(zip(get_args(JobState), pipeline.execute(), strict=True))

    def count_matching(self, batch: str | None, text: str = "") -> dict[str, int]:
        """Counts by state the jobs that `page` would find."""
        if not (batch or text.strip()):
            return self.count_by_state()
        counts, below = Counter[str](), "+inf"
        while below:
            sifting = {"words": text.casefold().split(), "most_sifted": SIFTED_AT_ONCE}
            last, *states = self._redis.run("count", batch=batch, below=below, **sifting)
            counts.update(map(bytes.decode, states))
            below = last and f"({last.decode()}"
        return {state: counts[state] for state in get_args(JobState)}

    def oldest(self, state: JobState, limit: int) -> list[StoredJob]:
        with self._redis.client() as client:
            ids = client.zrange(self._redis.key("state", state), 0, limit - 1)
        return list(self.listed([job_id.decode() for job_id in ids]).values())

    def listed(self, ids: Sequence[str]) -> dict[str, StoredJob]:
        """Does what `load` does, but leaves out with a warning a job whose object is lost."""
        return self._whole(self._hashes(ids), self._unless_lost)

    def rate(self, job: JobRecord, rating: Rating) -> None:
        roles = {task.role for task in job.tasks.values() if task.serial}
        self._redis.run("rate", job=job.id, rating=rating, roles=list(roles))

    def link(self, job_id: str, pull_request: PullRequestLink) -> None:
        self._redis.run("link", job=job_id, pull_request=pull_request.encode())

    def journal(self, job_id: str, task: str, round_number: int, start: int = 0) -> list[StoredEntry]:
        name = f"{job_id}/{task}/{round_number}"
        key = self._redis.key("journal", name)
        entries, moved = self._archive.read(
            job_id, lambda redis: redis.lrange(key, start, -1), JOURNAL + name
        )
        return list(map(unpack_entry, entries if moved is None else moved[start:]))

    def still_open(self, ids: Iterable[str]) -> list[str]:
        remaining, found = iter(ids), []
        with self._redis.client() as client:
            while page := list(islice(remaining, PAGE)):
                flags = client.smismember(self._redis.key("open"), page)
                found += [job_id for job_id, is_open in zip(page, flags, strict=True) if is_open]
        return found

    def created(self, job_id: str) -> float:
        with self._redis.client() as client:
            return float(client.hget(self._redis.key("job", job_id), "created") or 0)

    def begun(self, job_id: str) -> float:
        """Returns when the job was last retried, or else submitted."""
        with self._redis.client() as client:
            times = client.hmget(self._redis.key("job", job_id), "retried", "created")
        return float(times[0] or times[1] or 0)

    def count_open(self) -> int:
        with self._redis.client() as client:
            return int(client.scard(self._redis.key("open")))

    def events(self, job_id: str, after: str = "0") -> list[Event]:
        """Returns the next page of the job's log."""
        stream = {self._redis.key("events", job_id): after}
        found, moved = self._archive.read(job_id, lambda redis: redis.xread(stream, count=PAGE), EVENTS)
        if moved is None:
            return [_event(entry.decode(), fields[b"message"]) for _, page in found for entry, fields in page]
        start = bisect_right(moved, _order_of(after), key=lambda event: _order_of(event[0].decode()))
        return [_event(entry.decode(), message) for entry, message in moved[start : start + PAGE]]


def changed_fields(before: JobRecord, after: JobRecord) -> dict[str, str]:
    """Returns only what differs, so that a step's cost does not grow with the plan. "" deletes a field."""
    if after is before:
        return {}
    fields = {
        f"task:{name}": task.encode()
        for name, task in after.tasks.items()
        if task is not before.tasks.get(name)
    }
    fields |= {f"task:{name}": "" for name in before.tasks.keys() - after.tasks.keys()}
    fields["state"] = after.state
    fields["head"] = after.model_dump_json(exclude=_OWN_FIELDS, exclude_none=True)
    if after.submission is not before.submission:
        fields["submission"] = after.submission.encode()
    if after.said is not before.said:
        fields |= {"said": pack_statements(after.said), "statements": str(len(after.said))}
    return fields


def time_of(entry_id: str) -> float:
    """A stream entry's id starts with Redis's own time."""
    return int(entry_id.partition("-")[0]) / 1000


def _order_of(entry_id: str) -> tuple[int, int]:
    milliseconds, _, number = entry_id.partition("-")
    return int(milliseconds), int(number or 0)


def _words(job_id: str, submission: Submission) -> str:
    return f"{job_id} {submission.spec.key or ''} {submission.spec.goal[:SEARCHED_CHARACTERS]}".casefold()


def _decode(job_id: str, raw: dict[bytes, bytes]) -> StoredJob:
    groups: dict[str, dict[str, bytes]] = defaultdict(dict)
    for field, value in raw.items():
        group, _, name = field.decode().rpartition(":")
        groups[group][name] = value
    own = groups[""]
    tasks = sorted(
        map(TaskRecord.model_validate_json, groups["task"].values()), key=lambda task: task.position
    )
    job = JobRecord(
        id=job_id,
        submission=Submission.model_validate_json(own["submission"]),
        created=float(own["created"]),
        tasks={task.id: task for task in tasks},
        said=unpack_statements(own.get("said", b"[]")),
        **json.loads(own.get("head", b"{}")),
    )
    if job.state in ("failed", "cancelled") and not (job.files or job.check) and "draft" in own:
        job = job.but(files=own["draft"].decode())
    usage = Usage(
        model_calls=int(own.get("calls", 0)),
        input_tokens=int(own.get("input", 0)),
        output_tokens=int(own.get("output", 0)),
        cost_usd=None if "unpriced" in own else round(float(own.get("cost", 0)), 8),
        estimated="estimated" in own,
        cached_input_tokens=int(own.get("cached", 0)),
    )
    attempts = {name: int(count) for name, count in groups["attempts"].items()}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for name, count in groups["count"].items():
        role, _, counted = name.partition("/")
        counts[role][counted] = int(count)
    rating = cast(Rating, own["rating"].decode()) if "rating" in own else None
    link = PullRequestLink.model_validate_json(own["pull_request"]) if "pull_request" in own else None
    return StoredJob(
        job,
        own["version"].decode(),
        usage,
        attempts,
        frozenset(groups["running"]),
        dict(counts),
        rating,
        link,
        tuple(map(Wait.model_validate_json, groups["waits"].values())),
        tuple(map(bytes.decode, groups["trouble"].values())),
        float(own.get("idle", 0)),
    )


def _event(entry_id: str, raw: bytes) -> Event:
    message = json.loads(raw)
    shown = {name: message.get(name) for name in ("sender", "receiver", "action", "payload", "job", "task")}
    return Event(**shown, time=time_of(entry_id), id=entry_id)
