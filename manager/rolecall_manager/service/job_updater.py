"""Runs the scheduler on stored jobs. Any number of managers may do so at once."""

import logging
from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice

from pydantic import ValidationError

from rolecall.protocol.data import problems
from rolecall.protocol.jobs import ENDED, JobRecord
from rolecall.protocol.messages import Abort, Incoming, Outgoing, Reason, parse_incoming
from rolecall.protocol.roles import MANAGER
from rolecall.store import Store
from rolecall.store.inbox import Change, Delivery
from rolecall_manager.scheduler import advance
from rolecall_manager.scheduler.memories import memories_of
from rolecall_manager.service.notifications.channel import Channel

JOBS_CACHED = 20_000
JOBS_CHECKED = 500

Received = Sequence[tuple[Delivery, Incoming]]

log = logging.getLogger(__name__)


class JobUpdater:
    def __init__(self, store: Store, channels: Sequence[Channel] = ()) -> None:
        self._store = store
        self._channels = channels
        # The cache may be stale: a change that starts from an old version is refused, and made again.
        self._cache: OrderedDict[str, tuple[str, JobRecord]] = OrderedDict()

    def apply(self, deliveries: Sequence[Delivery]) -> None:
        received: dict[str, list[tuple[Delivery, Incoming]]] = defaultdict(list)
        ignored = []
        for delivery in deliveries:
            if message := self._parsed(delivery):
                received[message.job].append((delivery, message))
            else:
                ignored.append(delivery.id)
        while received or ignored:
            known = self._load(list(received))
            ignored += self._set_aside(
                {job_id: received[job_id] for job_id in received.keys() - known.keys()}
            )
            changes = [_decide(*known[job_id], received[job_id], self._channels) for job_id in known]
            outdated = self._store.inbox.commit(changes, ignored)
            self._remember([change for change in changes if change.after.id not in outdated])
            received, ignored = (
                {job_id: left for job_id in outdated if (left := self._unread(received[job_id]))},
                [],
            )

    def forget_ended(self) -> None:
        """Drops from the cache the jobs that other managers have ended. Each call checks only some."""
        checked = list(islice(self._cache, JOBS_CHECKED))
        for job_id in set(checked) - set(self._store.jobs.still_open(checked)):
            del self._cache[job_id]
        for job_id in self._cache.keys() & checked:
            self._cache.move_to_end(job_id)

    def _unread(self, received: Received) -> list[tuple[Delivery, Incoming]]:
        return [each for each in received if self._store.inbox.holds(each[0])]

    def _parsed(self, delivery: Delivery) -> Incoming | None:
        try:
            return None if delivery.raw is None else parse_incoming(delivery.raw)
        except ValidationError as error:
            self._reject(delivery, f"It is not a message for the manager: {problems(error)}.")
            return None

    def _load(self, ids: Sequence[str]) -> dict[str, tuple[str, JobRecord]]:
        cached = {job_id: self._cache.pop(job_id) for job_id in ids if job_id in self._cache}
        stored = self._store.jobs.load_from_redis([job_id for job_id in ids if job_id not in cached])
        return cached | {job_id: (found.version, found.job) for job_id, found in stored.items()}

    def _remember(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if change.after.state not in ENDED:
                version = change.version if change.after is change.before else change.new_version
                self._cache[change.after.id] = (version, change.after)
        while len(self._cache) > JOBS_CACHED:
            self._cache.popitem(last=False)

    def _set_aside(self, strays: Mapping[str, Received]) -> list[str]:
        for job_id, received in strays.items():
            for delivery, _ in received:
                self._reject(delivery, f"There is no job {job_id!r}.")
        return [delivery.id for received in strays.values() for delivery, _ in received]

    def _reject(self, delivery: Delivery, reason: str) -> None:
        log.warning("Set aside a message: %s", reason)
        self._store.inbox.set_aside(MANAGER, delivery.raw or b"", reason)


def _decide(version: str, job: JobRecord, received: Received, channels: Sequence[Channel]) -> Change:
    change = Change(version, before=job, after=job)
    for delivery, message in received:
        before = change.after
        change.after, sent = _advance(before, message, delivery.time)
        change.causes.append(delivery.id)
        if change.after is before:
            continue
        change.messages += [message, *sent]
        change.memories += memories_of(change.after)
        for channel in () if before.ended and change.after.ended else channels:
            if notice := channel.notice_of(before, change.after, delivery.time):
                change.notices.append((channel.kind, notice.encode()))
    return change


def _advance(job: JobRecord, message: Incoming, now: float) -> tuple[JobRecord, list[Outgoing]]:
    """A message that breaks the scheduler fails its own job, and no other."""
    try:
        return advance(job, message, now)
    except Exception as error:
        log.exception("The scheduler broke on a message for job %s", job.id)
        reason = Reason(reason=f"Rolecall met an unexpected {type(error).__name__}: {error}")
        return advance(job, Abort(job=job.id, payload=reason), now)
