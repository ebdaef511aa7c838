"""The commands that look after what is stored: `prune`, `backup` and `restore`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rolecall import InputError
from rolecall.client import backups
from rolecall.client.admin import AdminClient
from rolecall.client.submissions import seconds_of
from rolecall.text import counted
from rolecall_manager.cli.output import AsJson, show, show_json

commands = typer.Typer()


@commands.command(epilog="Example: rolecall prune --older-than 30d")
def prune(
    older_than: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Delete the jobs that ended this long ago.")
    ] = None,
    keep: Annotated[
        int | None,
        typer.Option(min=0, max=10**9, metavar="N", help="Delete all but the N jobs that ended last."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Delete jobs that have ended, with their logs and files. Memory and unfinished jobs stay.

    With neither option, goes by keep_jobs and keep_days in the settings.
    """
    if older_than and older_than.strip()[-1:].isdigit() and older_than.strip() != "0":
        raise InputError(
            f"--older-than needs a unit, such as {older_than.strip()[:9]}d for days or h for hours."
        )
    seconds = None if older_than is None else seconds_of(older_than, "--older-than")
    pruning = AdminClient().cluster.prune(keep, seconds)
    if as_json:
        return show_json(asdict(pruning))
    spared = f" Kept {counted(pruning.spared, 'more job')} that a schedule or a later job needs."
    return show(f"Deleted {counted(pruning.deleted, 'job')}.{spared if pruning.spared else ''}")


@commands.command(epilog="Example: rolecall backup rolecall.zip")
def backup(file: Path, as_json: AsJson = False) -> None:
    """Write all jobs, schedules and memory to one file. The cluster may be running."""
    _report(f"Backed up to {file}", AdminClient().cluster.back_up(file), as_json)


@commands.command(epilog="Example: ROLECALL_HOME=~/restored rolecall restore rolecall.zip")
def restore(file: Path, as_json: AsJson = False) -> None:
    """Read a backup into a cluster that has no jobs. Unfinished jobs go on when it is started."""
    _report(f"Restored from {file}", AdminClient().cluster.restore(file), as_json)


def _report(what: str, contents: backups.Contents, as_json: bool) -> None:
    if as_json:
        show_json(asdict(contents))
    else:
        memory = "no" if contents.memories is None else f"{counted(contents.memories, 'item')} of"
        show(f"{what}: {counted(contents.jobs, 'job')} and {memory} memory.")
