"""Naming jobs on the command line: one by one, or a whole batch."""

from typing import Annotated

import typer

from rolecall import InputError, Job, Result
from rolecall.client.desk import Desk
from rolecall_manager.cli import completing

JobId = Annotated[str, typer.Argument(metavar="JOB", show_default=False, autocompletion=completing.jobs())]
WaitingJobId = Annotated[
    str, typer.Argument(metavar="JOB", show_default=False, autocompletion=completing.jobs("waiting"))
]
JobIds = Annotated[
    list[str] | None, typer.Argument(metavar="JOB...", show_default=False, autocompletion=completing.jobs())
]
Batch = Annotated[str | None, typer.Option("--batch", metavar="BATCH", help="The jobs of this batch.")]


def job_named(job_id: str) -> Job:
    desk = Desk()
    return Job(desk, desk.job(job_id.strip()).id)


def selected(desk: Desk, job_ids: list[str] | None, batch: str | None) -> list[Result]:
    if bool(job_ids) == bool(batch):
        raise InputError("Name some jobs, or a batch with --batch.")
    results = (
        desk.results([name.strip() for name in job_ids]) if job_ids else desk.listed(None, None, batch)[::-1]
    )
    if not results:
        raise InputError(f"There is no batch {batch!r}.")
    return results
