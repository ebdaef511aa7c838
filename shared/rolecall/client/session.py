"""A client's connection to a cluster. It sends jobs and messages, and waits through outages of Redis."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from typing import TypeVar

from rolecall.authoring.definitions import imported_table, script_of
from rolecall.authoring.references import check_not_importing
from rolecall.authoring.role import Role
from rolecall.client.options import JobOptions
from rolecall.client.submissions import submission_for
from rolecall.client.typed_outputs import OutputTypes
from rolecall.client.uploads import store_jobs, with_uploads
from rolecall.client.views import result_of
from rolecall.config import Settings
from rolecall.config.tables import Script
from rolecall.errors import InputError, Pruned, Unreachable, WaitTimeout
from rolecall.lazy import lazy
from rolecall.protocol.job_spec import Submission
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.messages import Incoming
from rolecall.protocol.roles import BUILT_IN_CARDS, RoleCard
from rolecall.protocol.views import Result
from rolecall.services import Services
from rolecall.store.jobs import StoredJob
from rolecall.store.notifier import Subscription
from rolecall.text import counted

OUTAGE_SECONDS = 60
ANSWER_SECONDS = 30
TICK_SECONDS = 1
JOBS_HEARD_OF = 500

T = TypeVar("T")
log = logging.getLogger("rolecall")


class Session:
    def __init__(self, services: Services, starts_team: bool = True, roles: Iterable[Role] = ()) -> None:
        self._starts_team = starts_team
        self._own_roles = tuple(roles)
        self._team_seen_at = float("-inf")
        self.services = services
        self.output_types = OutputTypes(self._own_roles)

    @property
    def settings(self) -> Settings:
        """Returns the settings with the client's own roles, which are checked at first use."""
        return (
            self.services.settings.with_roles(self._script.roles) if self._script else self.services.settings
        )

    @lazy
    def _script(self) -> Script | None:
        return script_of(self._own_roles, self.services.settings) if self._own_roles else None

    def prepare(self, goal: str, options: JobOptions) -> Submission:
        """Checks a job without sending it. What needs no cluster is checked before one is started."""
        check_not_importing()
        submission_for(goal, options | {"role": None, "plan": None}, self.settings, self.settings.cards())
        submission = submission_for(goal, options, self.settings, self.roles())
        self.output_types.remember(options.get("output"), submission.spec.output)
        return submission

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
        if not (self._starts_team and self.services.settings.autostart):
            return False
        answer = self.services.supervisor.start_team(self._script)
        if (
            answer.get("was_running")
            and self._team_seen_at < 0
            and self.services.supervisor.runs_other_code()
        ):
            log.warning("The running cluster has other code than this Rolecall. `rolecall up` restarts it.")
        self._team_seen_at = time.monotonic()
        if lacks := ", ".join(answer["lacks"]):
            log.warning("The running cluster was started without this %s. `rolecall up` applies it.", lacks)
        return bool(answer["alike"])

    def keep_team(self) -> bool:
        """Does what `ensure_team` does, unless that has just been done. Always returns True."""
        if time.monotonic() > self._team_seen_at + TICK_SECONDS:
            self.ensure_team()
        return True

    def roles(self) -> dict[str, RoleCard]:
        members = self.services.store.queues.members()
        announced = {member.role: member.card for member in members if member.card}
        own = self.settings.cards()
        known = own | announced
        for name in self.settings.roles.keys() & own.keys():
            if not (self.settings.role(name).module and name in announced):
                with suppress(InputError):  # its module need only be on its workers' hosts
                    known[name] = imported_table(name, self.settings).card(BUILT_IN_CARDS.get(name))
        return {name: known[name] for name in self.settings.team.roles or known}

    def record(self, job_id: str) -> JobRecord:
        return self.services.store.jobs.get(job_id).job

    def results(self, ids: Sequence[str]) -> list[Result]:
        jobs = self.services.store.jobs
        found = jobs.load(ids)
        return self.results_of(found.get(job_id) or jobs.get(job_id) for job_id in ids)

    def results_of(self, stored: Iterable[StoredJob]) -> list[Result]:
        served = {member.role for member in self.services.store.queues.members()}
        return [result_of(each, served, self.output_types.output_of(each.job)) for each in stored]

    def request(self, message: Incoming, has_acted: Callable[[JobRecord], bool]) -> None:
        """Returns once a manager has acted on the message, so that the next command sees its effect."""
        self.ensure_team()
        with self.services.notifier.subscribe(["log"], [message.job]) as news:
            self.services.store.inbox.send(message)
            for _ in _turns(news, ANSWER_SECONDS):
                if has_acted(self.record(message.job)):
                    return
        raise Unreachable(
            "No manager has answered. The request is stored, and the next to run will act on it."
        )

    def while_open(self, ids: Sequence[str], timeout: float | None = None) -> Iterator[list[str]]:
        """Yields the jobs that have not ended, again and again, until there are none."""
        still_open, _ = list(ids), self.services.store  # a Redis that is away from the start is an error
        with self.services.notifier.subscribe(["ended"], ids[-JOBS_HEARD_OF:]) as news:
            for turn, left in enumerate(_turns(news, timeout)):
                still_open = self.through_outages(partial(self._still_open, still_open), left)
                if not still_open:
                    return
                if not turn:
                    self.through_outages(self.keep_team, left)
                yield still_open
        raise wait_timeout(still_open, timeout or 0)

    def _still_open(self, ids: Sequence[str]) -> list[str]:
        return self.services.store.jobs.still_open(ids)

    def wait(self, ids: Sequence[str], timeout: float | None) -> list[Result]:
        for _ in self.while_open(ids, timeout):
            pass
        return self.through_outages(lambda: self.results(ids))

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


def wait_timeout(still_open: Sequence[str], seconds: float) -> WaitTimeout:
    names = ", ".join(still_open[:10])
    return WaitTimeout(f"{counted(len(still_open), 'job')} had not ended after {seconds:g} s: {names}.")


def _turns(news: Subscription, timeout: float | None) -> Iterator[float]:
    """Yields the seconds left: at once, after each notification, and after each tick without one."""
    ends = time.monotonic() + (float("inf") if timeout is None else timeout)
    while True:
        news.take()
        yield max(ends - time.monotonic(), 0)
        if (left := ends - time.monotonic()) <= 0:
            return
        wait([news.arrived], min(TICK_SECONDS, left))
