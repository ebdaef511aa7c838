"""A client's connection to a cluster. It sends jobs and messages, and waits through outages of Redis."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from rolecall.client.options import JobOptions
from rolecall.client.submissions import submission_for
from rolecall.client.uploads import store_jobs, with_uploads
from rolecall.client.views import result_of
from rolecall.errors import Pruned, Unreachable, WaitTimeout
from rolecall.protocol.job_spec import Submission
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.messages import Event, Incoming
from rolecall.protocol.roles import RoleCard
from rolecall.protocol.views import Result
from rolecall.services import Services
from rolecall.store.jobs import StoredJob
from rolecall.text import counted

OUTAGE_SECONDS = 60
ANSWER_SECONDS = 30
SHORTEST_POLL, LONGEST_POLL = 0.02, 0.2

T = TypeVar("T")
log = logging.getLogger("rolecall")


class Session:
    def __init__(self, services: Services, starts_team: bool = True) -> None:
        self._starts_team = starts_team and services.settings.autostart
        self.services = services
        self.settings = services.settings

    def prepare(self, goal: str, options: JobOptions) -> Submission:
        """Checks a job without sending it. What needs no cluster is checked before one is started."""
        submission_for(goal, options | {"role": None, "plan": None}, self.settings, self.settings.cards())
        return submission_for(goal, options, self.settings, self.roles())

    def send(self, submissions: Sequence[Submission]) -> list[str]:
        complete = with_uploads(self.services, submissions)
        for remark in dict.fromkeys(remark for each in complete for remark in each.spec.remarks):
            log.warning("%s", remark)
        self.ensure_team()
        with suppress(Pruned):
            return store_jobs(self.services, complete)
        return store_jobs(self.services, with_uploads(self.services, submissions))

    def ensure_team(self) -> bool:
        """Starts the embedded manager and workers. Returns True if they reach models as this process does."""
        if not self._starts_team:
            return False
        answer = self.services.supervisor.start_team()
        if lacks := ", ".join(answer["lacks"]):
            log.warning("The running cluster was started without this %s. `rolecall up` applies it.", lacks)
        return bool(answer["alike"])

    def roles(self) -> dict[str, RoleCard]:
        members = self.services.store.queues.members()
        announced = {member.role: member.card for member in members if member.card}
        own = self.settings.cards()
        known = own | announced | {name: own[name] for name in self.settings.roles if name in own}
        return {name: known[name] for name in self.settings.team.roles or known}

    def record(self, job_id: str) -> JobRecord:
        return self.services.store.jobs.get(job_id).job

    def results(self, ids: Sequence[str]) -> list[Result]:
        jobs = self.services.store.jobs
        found = jobs.load(ids)
        return self.results_of(found.get(job_id) or jobs.get(job_id) for job_id in ids)

    def results_of(self, stored: Iterable[StoredJob]) -> list[Result]:
        served = {member.role for member in self.services.store.queues.members()}
        return [result_of(each, served) for each in stored]

    def request(self, message: Incoming, has_acted: Callable[[JobRecord], bool]) -> None:
        """Returns once a manager has acted on the message, so that the next command sees its effect."""
        self.ensure_team()
        self.services.store.inbox.send(message)
        for _ in _polls(ANSWER_SECONDS):
            if has_acted(self.record(message.job)):
                return
        raise Unreachable(
            "No manager has answered. The request is stored, and the next to run will act on it."
        )

    def while_open(self, ids: Sequence[str], timeout: float | None = None) -> Iterator[list[str]]:
        """Yields the jobs that have not ended, again and again, until there are none."""
        still_open, _ = list(ids), self.services.store  # a Redis that is away from the start is an error
        for turn, left in enumerate(_polls(timeout)):
            still_open = self.through_outages(lambda: self.services.store.jobs.still_open(still_open), left)  # noqa: B023
            if not still_open:
                return
            if not turn:
                self.through_outages(self.ensure_team, left)
            yield still_open
        names = ", ".join(still_open[:10])
        raise WaitTimeout(f"{counted(len(still_open), 'job')} had not ended after {timeout:g} s: {names}.")

    def wait(self, ids: Sequence[str], timeout: float | None) -> list[Result]:
        for _ in self.while_open(ids, timeout):
            pass
        return self.through_outages(lambda: self.results(ids))

    def pages(self, job_id: str, follow: bool, after: str = "0") -> Iterator[list[Event]]:
        """Yields a job's log. While it is followed, an empty page comes a few times a second."""
        turns = self.while_open([job_id]) if follow else iter(())
        while True:
            is_open = next(turns, None)
            while page := self.through_outages(lambda: self.services.store.jobs.events(job_id, after)):  # noqa: B023
                yield page
                after = page[-1].id
            yield []
            if not is_open:
                return

    def through_outages(self, read: Callable[[], T], seconds: float = OUTAGE_SECONDS) -> T:
        """Calls `read` again and again while Redis is away, for up to `seconds`."""
        give_up_at = time.monotonic() + min(seconds, OUTAGE_SECONDS)
        while True:
            try:
                return read()
            except Unreachable:
                if time.monotonic() > give_up_at:
                    raise
            time.sleep(0.5)
            self.revive()

    def revive(self) -> None:
        """Brings back a supervisor that was killed. One that `down` has stopped stays stopped."""
        if self.services.supervisor.was_killed():
            self.services.close()
            self.ensure_team()


def _polls(timeout: float | None) -> Iterator[float]:
    """Yields the seconds left. A pause is small beside the wait so far, and large beside a turn's cost."""
    started = time.monotonic()
    ends = started + (float("inf") if timeout is None else timeout)
    while True:
        before = time.monotonic()
        yield max(ends - before, 0)
        if (now := time.monotonic()) >= ends:
            return
        pause = max(SHORTEST_POLL, (now - started) / 100, 20 * (now - before))
        time.sleep(min(pause, LONGEST_POLL, ends - now))
