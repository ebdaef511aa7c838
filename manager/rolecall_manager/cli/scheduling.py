"""schedule: recurring jobs."""

import math
import re
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer
from cronsim import CronSimError

from rolecall import InputError, JobOptions
from rolecall.client.desk import Desk
from rolecall.client.intake import new_id, with_uploads
from rolecall.files.snapshots import origin_of
from rolecall.protocol.schedules import Schedule, next_time
from rolecall.store.schedules import Schedules
from rolecall.text import one_line
from rolecall_manager.cli import first_use
from rolecall_manager.cli.job_options import with_job_options
from rolecall_manager.cli.output import AsJson, show, show_json, table, tell, when

MAX_SCHEDULES = 1000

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
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(f"The name {name!r} is not 1 to 64 letters, digits, dots, - or _.")
    desk, zone = Desk(), zone or get_localzone_name() or "UTC"
    _first_time(cron, zone, 0)
    submission = first_use.prepared(desk, goal, options | {"unattended": not options.get("approve")})
    spec, schedules = submission.spec, Schedules(desk.services.store.connection)
    if spec.repo and origin_of(spec.repo) != spec.repo and "://" in spec.repo:
        raise InputError(
            "A schedule is stored, so its repository's URL cannot hold a password. Let git supply it."
        )
    spec = spec.but(repo=spec.repo and origin_of(spec.repo), docs=tuple(map(origin_of, spec.docs)))
    with_uploads(desk.services, [submission.but(spec=spec)])  # so that what cannot be read is found now
    schedule = Schedule(
        name=name or new_id("s"),
        cron=cron,
        zone=zone,
        submission=submission.but(spec=spec),
        continues=continues,
        out=str(out.absolute()) if out else None,
        created=(now := desk.services.store.connection.now()),
        due=_first_time(cron, zone, now),
    )
    if len(schedules.all()) >= MAX_SCHEDULES:
        raise InputError(f"There are {MAX_SCHEDULES:,} schedules, which is the limit.")
    if not schedules.add(schedule):
        raise InputError(f"There is a schedule named {name} already. Remove it first.")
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
    schedules = Schedules(Desk().services.store.connection).all()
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
    if not Schedules(Desk().services.store.connection).remove(name):
        raise InputError(f"There is no schedule {name!r}. `rolecall schedule list` shows them.")


def _first_time(cron: str, zone: str, after: float) -> float:
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"There is no time zone {zone!r}. Write it like Europe/Paris or UTC.") from None
    try:
        due = next_time(cron, zone, after)
    except CronSimError as error:
        raise InputError(
            f'{cron!r} is not a cron expression: {str(error).lower()}. Write it like "0 7 * * 1-5".'
        ) from None
    if math.isinf(due):
        raise InputError(f"The cron expression {cron!r} never comes round.")
    return due


def _shown(schedule: Schedule) -> dict[str, Any]:
    shown = schedule.model_dump(
        include={"name", "cron", "zone", "continues", "out", "due", "last_job", "error"}
    )
    return shown | {"goal": schedule.submission.spec.goal}
