"""The commands that read jobs: `status`, `jobs`, `logs`, `diff` and `result`. They need only Redis."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rolecall import Client, InputError, JobMeasures, Measures
from rolecall.client.events import describe
from rolecall.client.reports import spending, standing
from rolecall.protocol.jobs import JobState
from rolecall.protocol.views import UNLISTED
from rolecall.text import one_line
from rolecall_manager.cli.approvals import what_is_awaited
from rolecall_manager.cli.arguments import Batch, JobId, job_named
from rolecall_manager.cli.output import AsJson, show, show_json, table, tell, when

JOBS_SHOWN = 50

commands = typer.Typer()


@commands.command(epilog="Example: rolecall status JOB --json")
def status(job_id: JobId, as_json: AsJson = False) -> None:
    """Show a job, its tasks and its measures."""
    result = job_named(job_id).status()
    if as_json:
        return show_json(result)
    asking = {awaited.task: "waiting for you" for awaited in result.waiting_for}
    rows = [
        (task.id, task.role, asking.get(task.id, task.state), task.attempts, ", ".join(task.needs))
        for task in result.tasks
    ]
    lines = [
        f"Job {result.id}: {standing(result)}" + (f", rated {result.rating}" if result.rating else ""),
        f"Goal: {one_line(result.goal, 200)}",
        f"From: {', '.join(result.comes_from)}" if result.comes_from else None,
        f"Landed: {', '.join(result.landed)}" if result.landed else None,
        *(f"Left out: {each.job}. {each.cause}" for each in result.left_out),
        result.error,
        *result.notices,
        *(what_is_awaited(result.id, awaited) for awaited in result.waiting_for),
    ]
    lines += [
        f"Used: {spending(result.usage)}",
        table(("TASK", "ROLE", "STATE", "ATTEMPTS", "NEEDS"), rows) if rows else None,
        _measures_table(result.measures) if result.measures.roles else None,
    ]
    return show("\n".join(filter(None, lines)))


def _measures_table(measures: JobMeasures) -> str:
    def cells(each: Measures) -> tuple[object, ...]:
        return (
            each.steps,
            each.wasted_steps,
            "" if each.steps_per_task is None else f"{each.steps_per_task:.1f}",
            f"{each.failed_tool_calls} of {each.tool_calls} ({each.tool_failure_rate:.0%})"
            if each.tool_calls
            else "",
            "" if each.context_growth is None else f"{each.context_growth:,.0f} tokens a step",
            each.rework_rounds,
        )

    named = [*measures.roles.items(), *([("(all)", measures)] if len(measures.roles) > 1 else [])]
    header = ("ROLE", "STEPS", "WASTED", "PER TASK", "TOOL FAILURES", "CONTEXT GROWTH", "REWORK")
    return "\n" + table(header, [(name, *cells(each)) for name, each in named])


@commands.command(epilog="Example: rolecall jobs --state failed")
def jobs(
    state: Annotated[JobState | None, typer.Option(help="Only jobs in this state.")] = None,
    batch: Batch = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"{JOBS_SHOWN} by default; all with --json or --batch."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List jobs, the newest first."""
    limit = limit or (None if as_json or batch else JOBS_SHOWN)
    results = Client().jobs(limit, state, batch)
    if as_json:
        return show_json([result.model_dump(mode="json", exclude=UNLISTED) for result in results])
    rows = [
        (result.id, standing(result), when(result.created), one_line(result.goal, 70)) for result in results
    ]
    show(table(("JOB", "STATE", "SUBMITTED", "GOAL"), rows) if rows else "No jobs.")
    return tell("There may be more: raise --limit.") if len(rows) == limit else None


@commands.command(epilog="Example: rolecall logs JOB -f")
def logs(
    job_id: JobId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job ends.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a job's messages and steps, one a line."""
    for event in job_named(job_id).events(follow):
        if as_json:
            show_json(event, indent=None)
        else:
            show(
                f"{when(event.time)} {event.sender} -> {event.receiver} {event.action}"
                f" [{event.task or 'job'}] {describe(event)}"
            )


@commands.command(epilog="Example: rolecall diff JOB | git apply")
def diff(
    job_id: JobId,
    whole: Annotated[bool, typer.Option("--whole", help="Include the earlier jobs' changes.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a job's change."""
    job = job_named(job_id)
    patch = job.diff(whole=whole)
    text = partial(patch.decode, errors="replace") if whole else job.diff_text
    if not whole and (result := job.status()).builds_on_earlier:
        tell(f"This builds on the files of job {result.after}. --whole includes the earlier changes.")
    if as_json:
        show_json({"id": job.id, "diff": text()})
    elif not patch:
        tell(f"Job {job.id} has changed no files.")
    elif sys.stdout.isatty():
        show(text().rstrip("\n"))
    else:
        sys.stdout.buffer.write(patch)  # byte for byte, or it would not apply


@commands.command(epilog="Example: rolecall result JOB --out out")
def result(
    job_id: JobId,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.md, changes.patch and files/ here.")
    ] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format", metavar="html|docx", help="With --out, write the report in this format too."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a job's report."""
    if formats and not out:
        raise InputError("--format needs --out DIR, the folder to write the report to.")
    job = job_named(job_id)
    if out:
        job.save(out, [name for each in formats or () for name in each.split(",")])
        tell(f"Wrote to {out}.")
    if as_json:
        show_json(job.status())
    else:
        show(job.report().rstrip())
