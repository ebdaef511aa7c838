"""The Python client. The command line, the HTTP API and MCP work through the modules beside it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, Unpack

from rolecall.client import measures
from rolecall.client.batch_files import Row
from rolecall.client.batches import batch_of
from rolecall.client.desk import Desk
from rolecall.client.handles import Job
from rolecall.client.notebook import Notebook
from rolecall.client.options import JobOptions
from rolecall.config import load_settings
from rolecall.protocol.jobs import JobState
from rolecall.protocol.views import ClusterMeasures, Queues, Result
from rolecall.services import Services


class Client:
    """Starts what it needs of the embedded cluster, and keeps that running until it is closed."""

    def __init__(self, config: str | Path | None = None) -> None:
        self._desk = Desk(Services(load_settings(Path(config) if config else None)))
        self.memory = Notebook(self._desk.services)

    def submit(self, goal: str, **options: Unpack[JobOptions]) -> Job:
        """Returns once the job is stored. With a `key` that is known, gives the job that has it."""
        return Job(self._desk, self._desk.send([self._desk.prepare(goal, options)])[0])

    def submit_batch(
        self,
        rows: Iterable[Mapping[str, Any]],
        batch_max_cost: float | None = None,
        **defaults: Unpack[JobOptions],
    ) -> list[Job]:
        """Each row has a `goal` and any options of its own. All are submitted, or none."""
        numbered = [Row(f"row {number}", dict(row)) for number, row in enumerate(rows, 1)]
        submissions = batch_of(numbered, defaults, batch_max_cost, self._desk.settings, self._desk.roles())
        return [Job(self._desk, job_id) for job_id in self._desk.send(submissions)]

    def job(self, job_id: str) -> Job:
        return Job(self._desk, self._desk.job(job_id).id)

    def jobs(
        self, limit: int | None = None, state: JobState | None = None, batch: str | None = None
    ) -> list[Result]:
        """The newest first."""
        return self._desk.listed(limit, state, batch)

    def wait(self, jobs: Sequence[Job], timeout: float | None = None) -> list[Result]:
        """Raises WaitTimeout if some job has not ended in time. The jobs go on."""
        return self._desk.wait([job.id for job in jobs], timeout)

    def queues(self) -> Queues:
        return self._desk.services.store.queues.overview(self._desk.settings.cards())

    def measures(self) -> ClusterMeasures:
        """Of all jobs so far, pruned ones included."""
        return measures.of_cluster(self._desk.services.store, self._desk.settings.cards())

    def close(self) -> None:
        self._desk.services.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
