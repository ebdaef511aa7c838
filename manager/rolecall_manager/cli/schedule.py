"""The `schedule` commands, for recurring jobs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rolecall import InputError, JobOptions
from rolecall.client.admin import AdminClient
from rolecall.client.schedules import first_time
from rolecall.protocol.schedules import Schedule
from rolecall.text import one_line
from rolecall_manager.cli import first_use
from rolecall_manager.cli.job_options import with_job_options
from rolecall_manager.cli.output import AsJson, show, show_json, table, tell, when

commands = typer.Typer(help="Recurring jobs.", no_args_is_help=True)


@commands.command(
    epilog='Example: rolecall schedule add "What changed?" --cron "0 7 * * 1-5" --docs notes --out reports'
)
@with_job_options
def add(
    options: JobOptions,
    goal: str,
    cron: Annotated[
        str,
        typer.Option(
            "--cron", metavar="EXPRESSION", help="Minute, hour, day, month and weekday.", show_default=False
        ),
    ],
    zone: Annotated[
        str | None,
        typer.Option(
            "--tz", "--timezone", metavar="ZONE", help="Such as Europe/Paris. By default, this machine's."
        ),
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME")] = None,
    continues: Annotated[
        bool, typer.Option("--continue", help="Each firing continues from the last.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each firing's report here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run a job again and again. Each firing reads its repository and documents afresh."""
    from tzlocal import get_localzone_name

    if "key" in options or "after" in options:
        raise InputError("A schedule takes neither --key nor --after. Use --name and --continue.")
    client, zone = AdminClient(), zone or get_localzone_name() or "UTC"
    first_time(cron, zone, 0)  # so that a wrong expression is found before a model is downloaded
    submission = first_use.prepared(client, goal, options | {"unattended": not options.get("approve")})
    schedule = client.schedules.add(submission, cron, zone, name, continues, out)
    tell(
        f"First due at {when(schedule.due)}. It fires only while a manager runs: see `rolecall up --detach`."
    )
    if as_json:
        show_json(_shown(schedule))
    else:
        show(schedule.name)


@commands.command("list", epilog="Example: rolecall schedule list --json")
def list_schedules(as_json: AsJson = False) -> None:
    """List the schedules."""
    schedules = AdminClient().schedules.all()
    if as_json:
        return show_json([_shown(schedule) for schedule in schedules])
    rows = [
        (
            each.name,
            each.cron,
            each.zone,
            when(each.due),
            each.last_job or "",
            one_line(each.submission.spec.goal, 50),
        )
        for each in schedules
    ]
    errors = [f"{each.name}: {each.error}" for each in schedules if each.error]
    return show(
        "\n".join([table(("NAME", "CRON", "ZONE", "NEXT", "LAST JOB", "GOAL"), rows), *errors])
        if rows
        else "No schedules."
    )


@commands.command(epilog="Example: rolecall schedule remove morning")
def remove(name: str) -> None:
    """Remove a schedule. The jobs that it made are kept."""
    AdminClient().schedules.remove(name)


def _shown(schedule: Schedule) -> dict[str, Any]:
    shown = schedule.model_dump(
        include={"name", "cron", "zone", "continues", "out", "due", "last_job", "error"}
    )
    return shown | {"goal": schedule.submission.spec.goal}
