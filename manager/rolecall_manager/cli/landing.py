"""The commands that bring finished changes onto the repository as it is now: `refresh` and `land`."""

from pathlib import Path
from typing import Annotated

import typer

from rolecall import InputError, Result
from rolecall.client.admin import AdminClient
from rolecall.client.reports import standing
from rolecall.files.snapshots import is_checkout, is_url
from rolecall.text import one_line
from rolecall_manager.cli import approvals, progress
from rolecall_manager.cli.arguments import Batch, JobIds
from rolecall_manager.cli.output import AsJson, show, show_json, tell

commands = typer.Typer()

Repo = Annotated[
    str | None, typer.Option(metavar="DIR|URL", help="The repository. By default, the jobs' own.")
]


@commands.command(epilog="Example: rolecall wait $(rolecall refresh JOB)")
def refresh(job_ids: JobIds = None, repo: Repo = None, as_json: AsJson = False) -> None:
    """Move changes onto the repository as it is now, and verify them again. Prints the new jobs' ids."""
    if not job_ids:
        raise InputError("Name the jobs to refresh.")
    client = AdminClient()
    made, errors = [], []
    for job in [client.job(name) for name in dict.fromkeys(map(str.strip, job_ids))]:
        try:
            made.append(job.refresh(repo).status())
        except InputError as error:
            errors.append(str(error))
    if as_json and made:
        show_json(made if len(job_ids) > 1 else made[0])
    elif made:
        show("\n".join(result.id for result in made))
    if errors:
        raise InputError("\n".join(errors))


@commands.command(epilog="Example: rolecall land --batch BATCH")
def land(
    job_ids: JobIds = None,
    batch: Batch = None,
    repo: Repo = None,
    green: Annotated[
        bool, typer.Option("--green", help="Also take the changes that only keep the tests green.")
    ] = False,
    with_uncommitted: Annotated[
        bool, typer.Option("--with-uncommitted", help="First commit the uncommitted work that was tested.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make one branch of the verified changes that pass together, and say why the rest were left out."""
    client = AdminClient()
    job = client.land([name.strip() for name in job_ids or ()], batch=batch, repo=repo, green=green)
    tell(f"Job {job.id}")
    try:
        progress.follow(client, job, approvals.decide)
    except KeyboardInterrupt:
        tell(f"Cancelling. `rolecall retry {job.id}` goes on from here.")
        job.cancel()
        raise
    result, branch = job.status(), None
    if not as_json:
        show("\n\n".join(filter(None, [f"Job {job.id}: {standing(result)}", result.error, result.answer])))
    try:
        if result.state == "succeeded" and _is_for_a_checkout(result):
            branch = job.apply(with_uncommitted=with_uncommitted)
    finally:
        if as_json:
            show_json(result.model_dump(mode="json") | {"branch": branch})
    if result.state != "succeeded":
        raise typer.Exit(1)
    if not branch:
        tell(
            f"{one_line(result.repo or '', 200)} is not a checkout, so no branch was made."
            f" Next: `rolecall apply {job.id} --repo DIR`, or `rolecall diff {job.id}`."
        )
    elif not as_json:
        show(f"\n{branch}")


def _is_for_a_checkout(result: Result) -> bool:
    repo = result.repo or ""
    return not is_url(repo) and Path(repo).is_dir() and is_checkout(Path(repo))
