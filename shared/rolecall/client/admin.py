"""The client of the command line, HTTP and MCP. What it adds to the public one may still change."""

from collections.abc import AsyncGenerator, Iterator, Sequence
from functools import partial
from pathlib import Path

from rolecall.client import Client, following, landing
from rolecall.client.backlogs import Backlogs
from rolecall.client.batch_files import read_batch
from rolecall.client.cluster import Cluster
from rolecall.client.job import Job
from rolecall.client.options import JobOptions
from rolecall.client.readers import LogReader
from rolecall.client.schedules import RecurringJobs
from rolecall.client.session import Session
from rolecall.client.streams import StreamReader
from rolecall.protocol.job_spec import Submission
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.journal import StoredEntry
from rolecall.protocol.messages import Event
from rolecall.protocol.streams import Chunk
from rolecall.protocol.views import Result
from rolecall.store.tokens import Tokens

REDRAW_SECONDS = 0.2
TICK_SECONDS = 1
QUIET_SECONDS = 15


class AdminClient(Client):
    def __init__(self, config: str | Path | None = None) -> None:
        super().__init__(config)
        self.settings = self._session.settings
        self.cluster = Cluster(self._session)
        self.backlogs = Backlogs(self._session)
        self.schedules = RecurringJobs(self._services)

    @property
    def tokens(self) -> Tokens:
        return self._services.store.tokens

    def wake_readers(self) -> None:
        """Has every open stream yield a page now."""
        self._services.notifier.wake_all()

    def prepare(self, goal: str, options: JobOptions) -> Submission:
        """Does the first half of `submit`, so that the caller can look at the job before `send`."""
        return self._session.prepare(goal, options)

    def prepare_batch(self, file: Path, defaults: JobOptions, max_cost: float | None) -> list[Submission]:
        return self._batch_of(read_batch(file), defaults, max_cost)

    def send(self, *submissions: Submission) -> list[Job]:
        return [self.handle(job_id) for job_id in self._session.send(submissions)]

    def handle(self, job_id: str) -> Job:
        """Does what `job` does, without checking that the job exists."""
        return Job(self._session, job_id)

    def record(self, job_id: str) -> JobRecord:
        return self._session.record(job_id)

    def records(self, ids: Sequence[str], batch: str | None) -> list[JobRecord]:
        """Returns the jobs that `land` would consider."""
        return landing.named_jobs(self._session, ids, batch)

    def refresh_confined(self, job: JobRecord, repo: str | None, confine: landing.Confine) -> Job:
        return self.handle(landing.refresh(self._session, job, repo, confine))

    def land_confined(
        self, jobs: Sequence[JobRecord], repo: str | None, green: bool, confine: landing.Confine
    ) -> Job:
        return self.handle(landing.land(self._session, jobs, repo, green, confine))

    def results(self, ids: Sequence[str]) -> list[Result]:
        return self._session.results(ids)

    def patient_status(self, job_id: str) -> Result:
        """Returns a job's status, after waiting for Redis if that is restarting."""
        return self._session.through_outages(partial(self.results, [job_id]))[0]

    def search(
        self,
        text: str,
        limit: int,
        cursor: int | None = None,
        state: str | None = None,
        batch: str | None = None,
    ) -> tuple[list[Result], int | None]:
        """Returns a page of the newest jobs that match, and the cursor of the next if there may be one."""
        found, cursor = self._services.store.jobs.page(limit, cursor, state, batch, text)
        return self._session.results_of(found), cursor

    def longest_waiting(self, limit: int) -> list[Result]:
        return self._session.results_of(self._services.store.jobs.oldest("waiting", limit))

    def has_key(self, key: str) -> bool:
        return bool(self._services.store.jobs.ids_of_keys([key]))

    def while_open(self, ids: Sequence[str], timeout: float | None) -> Iterator[list[str]]:
        return self._session.while_open(ids, timeout)

    def follow(self, job_id: str) -> Iterator[list[Event]]:
        """Yields a job's log, and an empty page a few times a second."""
        return following.pages(LogReader(self._session, job_id, follow=True), REDRAW_SECONDS)

    def stream(self, job_id: str) -> Iterator[list[Chunk]]:
        return following.pages(StreamReader(self._session, job_id), TICK_SECONDS)

    def async_log(self, job_id: str, follow: bool, after: str) -> AsyncGenerator[list[Event]]:
        """Yields what is new, or an empty page after QUIET_SECONDS. It starts no cluster."""
        return following.async_pages(LogReader(self._session, job_id, follow, after), QUIET_SECONDS, False)

    def async_stream(self, job_id: str) -> AsyncGenerator[list[Chunk]]:
        return following.async_pages(StreamReader(self._session, job_id), QUIET_SECONDS, False)

    def has_events(self, job_id: str, after: str) -> bool:
        return bool(self._services.store.jobs.events(job_id, after))

    def journal(self, job_id: str, task: str, round_number: int) -> list[StoredEntry]:
        return self._services.store.jobs.journal(job_id, task, round_number)

    def session_for_evals(self) -> Session:
        """An evaluation stores files and jobs of its own making, which no other caller may do."""
        return self._session
