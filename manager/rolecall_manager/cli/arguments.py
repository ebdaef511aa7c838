"""The arguments that name jobs, one by one or as a batch."""

from typing import Annotated

import typer

from rolecall import Client, InputError, Job, Result
from rolecall.client.admin import AdminClient
from rolecall_manager.cli import completion

JobId = Annotated[str, typer.Argument(metavar="JOB", show_default=False, autocompletion=completion.jobs())]
WaitingJobId = Annotated[
    str, typer.Argument(metavar="JOB", show_default=False, autocompletion=completion.jobs("waiting"))
]
JobIds = Annotated[
    list[str] | None, typer.Argument(metavar="JOB...", show_default=False, autocompletion=completion.jobs())
]
Batch = Annotated[str | None, typer.Option("--batch", metavar="BATCH", help="The jobs of this batch.")]


def job_named(job_id: str) -> Job:
    return Client().job(job_id.strip())


def selected(client: AdminClient, job_ids: list[str] | None, batch: str | None) -> list[Result]:
    if bool(job_ids) == bool(batch):
        raise InputError("Name some jobs, or a batch with --batch.")
    results = (
        client.results([name.strip() for name in job_ids]) if job_ids else client.jobs(batch=batch)[::-1]
    )
    if not results:
        raise InputError(f"There is no batch {batch!r}.")
    return results
