"""The commands that hand over jobs: `run`, `submit` and `wait`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from rolecall import InputError, Job, JobOptions, Result
from rolecall.client.admin import AdminClient
from rolecall.client.batches import highest_cost
from rolecall.client.reports import standing
from rolecall.protocol.job_spec import JobSpec
from rolecall.text import counted, one_line
from rolecall_manager.cli import approvals, first_use, progress, streaming
from rolecall_manager.cli.arguments import Batch, JobIds, selected
from rolecall_manager.cli.job_options import with_job_options
from rolecall_manager.cli.output import AsJson, show, show_json, tell

DIFF_LINES_SHOWN = 80

commands = typer.Typer()
GOAL = typer.Argument(help="What the team should do.", show_default=False)


@commands.command(epilog='Example: rolecall run "Make the failing tests pass" --repo . --test "pytest -q"')
@with_job_options
def run(
    options: JobOptions,
    goal: Annotated[str, GOAL] = "",
    stream: Annotated[
        bool, typer.Option("--stream", help="Show the models' text in place of the tasks.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Submit a job, show its progress and print the result."""
    client, job = AdminClient(), None
    try:
        submission = first_use.prepared(client, goal, options)
        tell(_summary_of(submission.spec))
        first_use.check_models(client, submission)
        job = client.send(submission)[0]
        tell(f"Job {job.id}")
        if stream:
            streaming.print_stream(client, job.id, sys.stderr, sys.stdin.isatty() and sys.stderr.isatty())
        else:
            progress.follow(client, job, approvals.decide)
    except (KeyboardInterrupt, typer.Abort):
        _give_up(client, job)
        raise KeyboardInterrupt from None
    result = job.status()
    if as_json:
        show_json(result)
    else:
        _show_result(job, result)
    _exit_by([result])


@commands.command(epilog="Example: rolecall submit --batch backlog.csv --repo . --batch-max-cost 20")
@with_job_options
def submit(
    options: JobOptions,
    goal: Annotated[str | None, GOAL] = None,
    batch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Many jobs: JSON Lines, CSV, .xlsx or a goal a line.")
    ] = None,
    batch_max_cost: Annotated[float | None, typer.Option(metavar="USD", help="For the whole batch.")] = None,
    as_json: AsJson = False,
) -> None:
    """Submit jobs and print their ids."""
    client = AdminClient()
    if batch and goal is not None:
        raise InputError("Give a goal or --batch, and not both.")
    if batch_max_cost is not None and not batch:
        raise InputError("--batch-max-cost needs --batch. For one job, use --max-cost.")
    if batch:
        ids = _submit_batch(client, batch, options, batch_max_cost)
    else:
        ids = [client.send(first_use.prepared(client, goal or "", options))[0].id]
    if as_json:
        show_json(client.results(ids) if batch else client.results(ids)[0])
    else:
        show("\n".join(ids))


@commands.command(epilog='Example: rolecall wait $(rolecall submit "Fix the date parser" --repo .)')
def wait(
    job_ids: JobIds = None,
    batch: Batch = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="S", min=0, help="Give up after this many seconds.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Return when all the jobs have ended."""
    client, notices = AdminClient(), progress.Notices()
    ids = [result.id for result in selected(client, job_ids, batch)]
    for still_open in client.while_open(ids, timeout):
        notices.check(client, still_open[0])
    results = client.wait([client.handle(job_id) for job_id in ids], timeout)
    if as_json:
        show_json(results)
    else:
        show(
            "\n".join(
                f"{result.id}  {standing(result)}  {one_line(result.error or '', 300)}".strip()
                for result in results
            )
        )
    _exit_by(results)


def _submit_batch(client: AdminClient, file: Path, defaults: JobOptions, max_cost: float | None) -> list[str]:
    submissions = client.prepare_batch(file, defaults, max_cost)
    first_use.fetch_local_model(client, submissions)
    ids = [job.id for job in client.send(*submissions)]
    tokens, cost = (
        sum(each.spec.budget.max_tokens for each in submissions),
        highest_cost(submissions, client.settings),
    )
    most = "an unknown cost, as a model's price is unknown" if cost is None else f"${cost:,.2f}"
    name = client.record(ids[-1]).spec.batch  # an earlier one's, if the keys were known
    tell(f"Batch {name}: {counted(len(ids), 'job')}, for at most {tokens:,} tokens and {most}.")
    tell(f"Next: `rolecall jobs --batch {name}`, then `rolecall apply --batch {name}`.")
    return ids


def _summary_of(spec: JobSpec) -> str:
    budget = spec.budget
    caps = [f"{budget.max_tokens:,} tokens"]
    caps += [f"${budget.max_cost:g}"] if budget.max_cost else []
    caps += [f"{budget.deadline:g} s"] if budget.deadline else []
    repository = (
        spec.repo
        or (spec.issue and "the issue's")
        or (f"as job {spec.after} left it" if spec.after else "none (the job starts with no files)")
    )
    return f"Model: {spec.model}\nBudget: {', '.join(caps)}\nRepository: {repository}"


def _show_result(job: Job, result: Result) -> None:
    show(job.report().rstrip())
    if result.changed_files:
        diff = job.diff_text()
        if diff.count("\n") <= DIFF_LINES_SHOWN:
            show(f"\n{diff.rstrip()}")
    if result.changed_files and not result.pull_request:
        tell(f"\nNext: `rolecall apply {job.id}`, or `rolecall result {job.id} --out DIR`.")


def _give_up(client: AdminClient, job: Job | None) -> None:
    """Ctrl-C stops the spending, and takes down what was started for this command alone."""
    if job:
        tell(f"Cancelling. `rolecall retry {job.id}` goes on from here.")
        job.cancel()
    client.cluster.supervisor.leave()


def _exit_by(results: Sequence[Result]) -> None:
    if any(result.state != "succeeded" for result in results):
        raise typer.Exit(1)
