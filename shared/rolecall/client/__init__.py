"""The client, which is the one way in to a cluster. `Client` is public, and admin.py extends it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, Unpack

from rolecall.authoring.references import check_not_importing
from rolecall.authoring.role import Role
from rolecall.client import landing, measures
from rolecall.client.batch_files import Row
from rolecall.client.batches import batch_of
from rolecall.client.job import Job
from rolecall.client.memory import Notebook
from rolecall.client.options import JobOptions
from rolecall.client.session import Session
from rolecall.client.watches import Watches
from rolecall.config import load_settings
from rolecall.protocol.job_spec import Submission
from rolecall.protocol.jobs import JobState
from rolecall.protocol.views import ClusterMeasures, Queues, Result
from rolecall.services import Services
from rolecall.store.jobs import PAGE


class Client:
    """Starts what it needs of the embedded cluster, and keeps that running until it is closed."""

    def __init__(self, config: str | Path | None = None, *, roles: Iterable[Role] = ()) -> None:
        self._services = Services(load_settings(Path(config) if config else None))
        self._session = Session(self._services, roles=roles)
        self.memory = Notebook(self._services)
        self.watches = Watches(self._session)

    def submit(self, goal: str = "", **options: Unpack[JobOptions]) -> Job:
        """Returns once the job is stored. If a job has the same `key`, that job is returned instead."""
        return Job(self._session, self._session.send([self._session.prepare(goal, options)])[0])

    def submit_batch(
        self,
        rows: Iterable[Mapping[str, Any]],
        batch_max_cost: float | None = None,
        **defaults: Unpack[JobOptions],
    ) -> list[Job]:
        """Submits all the rows, or none. Each has a `goal` and any options of its own."""
        numbered = [Row(f"row {number}", dict(row)) for number, row in enumerate(rows, 1)]
        submissions = self._batch_of(numbered, defaults, batch_max_cost)
        for row, submission in zip(numbered, submissions, strict=True):
            output = row.fields.get("output") or defaults.get("output")
            self._session.output_types.remember(output, submission.spec.output)
        return [Job(self._session, job_id) for job_id in self._session.send(submissions)]

    def land(
        self,
        jobs: Iterable[Job | str] = (),
        *,
        batch: str | None = None,
        repo: str | Path | None = None,
        green: bool = False,
    ) -> Job:
        """Returns a new job, which combines those of the jobs' verified changes that pass together."""
        ids = [job.id if isinstance(job, Job) else job for job in ([jobs] if isinstance(jobs, str) else jobs)]
        named = landing.named_jobs(self._session, ids, batch)
        return Job(self._session, landing.land(self._session, named, repo, green))

    def job(self, job_id: str) -> Job:
        return Job(self._session, self._session.record(job_id).id)

    def jobs(
        self, limit: int | None = None, state: JobState | None = None, batch: str | None = None
    ) -> list[Result]:
        """Lists jobs, the newest first."""
        stored = self._services.store.jobs.newest_first(min(limit or PAGE, PAGE), state, batch)
        return self._session.results_of(islice(stored, limit))

    def wait(self, jobs: Sequence[Job], timeout: float | None = None) -> list[Result]:
        """Waits for the jobs to end. After `timeout` it raises WaitTimeout, and the jobs go on."""
        return self._session.wait([job.id for job in jobs], timeout)

    def queues(self) -> Queues:
        return self._services.store.queues.overview(self._session.settings.cards())

    def measures(self) -> ClusterMeasures:
        """Returns the measures of all jobs so far, pruned ones included."""
        return measures.of_cluster(self._services.store, self._session.settings.cards())

    def close(self) -> None:
        self._services.close()

    def _batch_of(
        self, rows: Sequence[Row], defaults: JobOptions, max_cost: float | None
    ) -> list[Submission]:
        def is_job(name: str) -> bool:
            return bool(self._services.store.jobs.load([name]))

        check_not_importing()
        return batch_of(rows, defaults, max_cost, self._session.settings, self._session.roles(), is_job)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
