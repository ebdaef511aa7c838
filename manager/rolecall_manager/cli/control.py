"""The commands that act on a job."""

from pathlib import Path
from typing import Annotated

import typer

from rolecall import InputError, Result
from rolecall.client.admin import AdminClient
from rolecall.client.options import TestingOptions
from rolecall.client.reports import standing
from rolecall.protocol.jobs import Rating
from rolecall.text import counted
from rolecall_manager.cli.arguments import Batch, JobId, JobIds, WaitingJobId, job_named, selected
from rolecall_manager.cli.job_options import with_testing_options
from rolecall_manager.cli.output import AsJson, show, show_json, tell

commands = typer.Typer()


@commands.command(epilog="Example: rolecall apply JOB && git switch rolecall/JOB")
def apply(
    job_ids: JobIds = None,
    batch: Batch = None,
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The checkout. By default, the job's own.")
    ] = None,
    with_uncommitted: Annotated[
        bool, typer.Option("--with-uncommitted", help="First commit the uncommitted work that the job saw.")
    ] = False,
    green: Annotated[
        bool,
        typer.Option("--green", help="Of a batch, also take the changes that only keep the tests green."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Put a job's change on a new branch, rolecall/JOB. Your files stay as they are.

    Of a batch, only the verified changes are applied, and with --green the green ones too.
    """
    client = AdminClient()
    results = selected(client, job_ids, batch)
    labels = ("verified", "green") if green else ("verified",)
    chosen = [result for result in results if not batch or (result.label in labels and result.changed_files)]
    made, errors = [], []
    for result in chosen:
        try:
            made.append(
                {
                    "id": result.id,
                    "branch": client.handle(result.id).apply(repo, with_uncommitted=with_uncommitted),
                    "verified": result.verified,
                    "label": result.label,
                }
            )
        except InputError as error:
            errors.append(str(error))
            continue
        if result.label == "unverified":
            tell(f"The change is unverified: see `rolecall result {result.id}`.")
    if batch:
        tell(
            f"Applied {len(made)} of {counted(len(results), 'job')};"
            f" {len(results) - len(chosen)} had no {' or '.join(labels)} change."
        )
        if not green and (left := sum(result.label == "green" for result in results)):
            tell(f"With --green, {counted(left, 'change')} that kept the tests green would be applied too.")
    if as_json and (made or batch):
        show_json(made if batch or len(results) > 1 else made[0])
    elif made:
        show("\n".join(str(each["branch"]) for each in made))
    if errors:
        raise InputError("\n".join(errors))


@commands.command(epilog="Example: rolecall cancel JOB")
def cancel(job_ids: JobIds = None, batch: Batch = None, as_json: AsJson = False) -> None:
    """Stop jobs. What they have finished is kept."""
    client = AdminClient()
    # From the last, so that none gets a turn because one before it has just been cancelled.
    results = [client.handle(result.id).cancel() for result in reversed(selected(client, job_ids, batch))]
    if as_json and (batch or len(results) > 1):
        show_json(results)
    else:
        for result in results:
            _show(result, as_json)


@commands.command("tell", epilog='Example: rolecall tell JOB "Keep the old signature"')
def tell_job(
    job_id: JobId,
    text: str,
    key: Annotated[
        str | None, typer.Option("--key", metavar="KEY", help="Telling again with this key does nothing.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say something to a job that has not ended. Its agents get it at their next step."""
    _show(job_named(job_id).tell(text, key), as_json)


@commands.command(epilog='Example: rolecall retry JOB --from fix --feedback "Keep the old signature"')
@with_testing_options
def retry(
    options: TestingOptions,
    job_id: JobId,
    from_task: Annotated[
        str | None,
        typer.Option("--from", metavar="TASK", help="Run this task again, and what depends on it."),
    ] = None,
    feedback: Annotated[str | None, typer.Option(metavar="TEXT", help="What to change.")] = None,
    max_tokens: Annotated[int | None, typer.Option(metavar="N", help="The job's new total.")] = None,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="The job's new total.")] = None,
    batch_max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="The batch's new total.")
    ] = None,
    deadline: Annotated[str | None, typer.Option(metavar="DURATION", help="From now.")] = None,
    as_json: AsJson = False,
) -> None:
    """Go on with a job that has ended, keeping its finished work. Prints its id.

    A new way of testing replaces the job's own, and the tests run again.
    """
    job = job_named(job_id)
    result = job.retry(
        from_task,
        feedback,
        max_tokens=max_tokens,
        max_cost=max_cost,
        deadline=deadline,
        batch_max_cost=batch_max_cost,
        **options,
    )
    if as_json:
        show_json(result)
    else:
        show(result.id)


@commands.command(epilog="Example: rolecall approve JOB --plan plan.yaml")
def approve(
    job_id: WaitingJobId,
    plan: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run this plan in place of the proposed one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Accept the plan or the tool call that a job waits on."""
    _show(job_named(job_id).approve(plan), as_json)


@commands.command(epilog="Example: rolecall reject JOB")
def reject(job_id: WaitingJobId, as_json: AsJson = False) -> None:
    """Refuse what a job waits on. Refusing its plan cancels it."""
    _show(job_named(job_id).reject(), as_json)


@commands.command(epilog='Example: rolecall answer JOB "Use the staging database"')
def answer(job_id: WaitingJobId, text: str, as_json: AsJson = False) -> None:
    """Answer the question that a job waits on."""
    _show(job_named(job_id).answer(text), as_json)


@commands.command(epilog="Example: rolecall rate JOB good")
def rate(
    job_id: JobId,
    rating: Annotated[Rating, typer.Argument(metavar="good|bad", show_default=False)],
    as_json: AsJson = False,
) -> None:
    """Say whether a job's result was of use. It counts in the measures of the job's roles."""
    result = job_named(job_id).rate(rating)
    if as_json:
        show_json(result)
    else:
        show(f"{result.id}  rated {result.rating}")


def _show(result: Result, as_json: bool) -> None:
    if as_json:
        show_json(result)
    else:
        show(f"{result.id}  {standing(result)}")
