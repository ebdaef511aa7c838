"""Fires recurring jobs. Every manager does, and a firing's key makes it one job however many try.

Times that were missed, or that came while the last firing was unfinished, make one late firing.
"""

import logging
import time
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo

from rolecall.client.job import Job
from rolecall.client.senders import sent_by
from rolecall.client.session import Session
from rolecall.client.uploads import store_jobs, with_uploads
from rolecall.errors import InputError
from rolecall.protocol.schedules import Schedule, next_time
from rolecall.services import Services
from rolecall_manager.service.error_logging import logged

PAUSE_SECONDS = 1

log = logging.getLogger(__name__)


def keep_firing(services: Services) -> None:
    schedules = services.store.schedules
    while True:
        time.sleep(PAUSE_SECONDS)
        with logged("The schedules could not be read"):
            now = services.store.connection.now()
            for schedule in schedules.all():
                with (
                    logged(f"The schedule {schedule.name} could not be fired"),
                    sent_by(f"schedule {schedule.name}"),
                ):
                    if (moved := _moved_on(services, schedule, now)) != schedule:
                        schedules.replace(schedule, moved)


def _moved_on(services: Services, schedule: Schedule, now: float) -> Schedule:
    if not schedule.report_owed and now < schedule.due:
        return schedule
    last = services.store.jobs.load([schedule.last_job]) if schedule.last_job else {}
    if any(not stored.job.ended for stored in last.values()):
        return schedule
    if schedule.report_owed:
        return schedule.but(report_owed=False, error=_write_report(services, schedule) if last else None)
    key = f"schedule/{schedule.name}/{schedule.due:.0f}"
    spec = schedule.submission.spec.but(
        key=key, after=schedule.last_job if schedule.continues and last else None
    )
    moved = schedule.but(due=next_time(schedule.cron, schedule.zone, now), error=None)
    try:
        [job_id] = store_jobs(services, with_uploads(services, [schedule.submission.but(spec=spec)]))
    except InputError as error:
        log.warning("The schedule %s made no job: %s", schedule.name, error)
        return moved.but(error=str(error))
    return moved.but(last_job=job_id, last_due=schedule.due, report_owed=schedule.out is not None)


def _write_report(services: Services, schedule: Schedule) -> str | None:
    """Writes the report under the first free name. Gives what went wrong, if anything did."""
    when = datetime.fromtimestamp(schedule.last_due or 0, ZoneInfo(schedule.zone))
    folder, stem = Path(schedule.out or ""), f"{schedule.name}-{when:%Y-%m-%d-%H%M%S}"
    report = Job(Session(services), schedule.last_job or "").report().encode()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            path = folder / (f"{stem}-{number}.md" if number > 1 else f"{stem}.md")
            with suppress(FileExistsError), path.open("xb") as file:
                file.write(report)
            if path.read_bytes() == report:  # another manager may have written it
                break
    except OSError as error:
        return f"Cannot write {error.filename or folder}: {error.strerror}."
    return None
