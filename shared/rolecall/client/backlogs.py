"""Batches and watches as the dashboard shows them: many jobs at once, each without its bulk."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from rolecall.client.session import Session
from rolecall.errors import UnknownJob
from rolecall.protocol.data import Data
from rolecall.protocol.evidence import SuiteRun
from rolecall.protocol.views import Result
from rolecall.store.batches import Stamp
from rolecall.text import clip, one_line

MOST_JOBS = 2000
MOST_REMEMBERED = 10_000
SLOW_COUNT_SECONDS = 0.02


class BatchSummary(Data):
    id: str
    first_goal: str
    created: float
    sender: str | None
    counts: dict[str, int]


class Backlog(Data):
    counts: dict[str, int]
    """These count all its jobs, by state."""
    jobs: list[Result]
    """At most MOST_JOBS."""


class Backlogs:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._ended: dict[str, tuple[Stamp, Result]] = {}
        self._counted: dict[tuple[str | None, str], tuple[float, dict[str, int]]] = {}

    def counts(self, batch: str | None, text: str = "") -> dict[str, int]:
        """Counting visits each job, so a slow count is kept for fifty times as long as it took."""
        began = time.monotonic()
        self._counted = {key: each for key, each in list(self._counted.items()) if each[0] > began}
        if kept := self._counted.get((batch, text)):
            return kept[1]
        counts = self._session.services.store.jobs.count_matching(batch, text)
        if sum(counts.values()) > MOST_JOBS or (text and time.monotonic() > began + SLOW_COUNT_SECONDS):
            self._counted[batch, text] = began + 50 * (time.monotonic() - began), counts
        return counts

    def batches(self, text: str, limit: int) -> list[BatchSummary]:
        """Returns the newest batches whose ids hold the text."""
        store = self._session.services.store
        names = islice((name for name in store.batches.newest_first() if text.casefold() in name), limit)
        return [
            BatchSummary(
                id=name,
                first_goal=first.goal,
                created=first.created,
                sender=first.sender,
                counts=self.counts(name),
            )
            for name in names
            for first in self._rows(store.batches.job_ids(name, 1))
        ]

    def of_batch(self, batch: str) -> Backlog:
        if not (backlog := self._of([batch])).jobs:
            raise UnknownJob(f"There is no batch {batch!r}, or its jobs have been pruned.")
        return backlog

    def of_watch(self, name: str, days: int) -> Backlog:
        """A watch makes a batch of each day's jobs. This covers its latest `days` with any."""
        own = re.compile(rf"{re.escape(name)}-\d{{4}}-\d\d-\d\d")
        return self._of(
            list(islice(filter(own.fullmatch, self._session.services.store.batches.newest_first()), days))
        )

    def _of(self, batches: Sequence[str]) -> Backlog:
        store = self._session.services.store
        ids = (job_id for batch in batches for job_id in store.batches.job_ids(batch, MOST_JOBS))
        counts: Counter[str] = Counter()
        for batch in batches:
            counts.update(self.counts(batch))
        return Backlog(counts=counts, jobs=self._rows(list(islice(ids, MOST_JOBS))))

    def _rows(self, ids: Sequence[str]) -> list[Result]:
        """A page asks every few seconds, so a job that has ended is read only once."""
        store = self._session.services.store
        stamps = store.batches.stamps(ids)
        known = {job_id: self._ended.get(job_id) for job_id in ids}
        rows = {job_id: each[1] for job_id, each in known.items() if each and each[0] == stamps[job_id]}
        if len(self._ended) > MOST_REMEMBERED:
            self._ended = {}
        for result in self._session.results_of(
            store.jobs.listed([each for each in ids if each not in rows]).values()
        ):
            rows[result.id] = row = _without_bulk(result)
            if result.ended:
                self._ended[result.id] = stamps[result.id], row
        return [rows[job_id] for job_id in ids if job_id in rows]


def _without_bulk(result: Result) -> Result:
    def brief(run: SuiteRun) -> SuiteRun:
        return run.but(output="")

    check = result.tests_after
    return result.but(
        goal=one_line(result.goal, 300),
        error=result.error and clip(result.error, 600),
        answer=None,
        output=None,
        tasks=(),
        choices=(),
        tests_before=None,
        tests_after=check
        and check.but(run=check.run and brief(check.run), checks=tuple(map(brief, check.checks))),
        findings=tuple(each.but(claim="", quote="", code=None) for each in result.findings),
        waiting_for=tuple(each.but(text=one_line(each.text, 300), plan=None) for each in result.waiting_for),
    )
