"""Adding, listing and removing recurring jobs. The managers fire them."""

import math
import re
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSimError

from rolecall.client.uploads import new_id, with_uploads
from rolecall.errors import InputError
from rolecall.files.snapshots import origin_of
from rolecall.protocol.job_spec import Submission
from rolecall.protocol.schedules import Schedule, next_time
from rolecall.services import Services

MAX_SCHEDULES = 1000


class RecurringJobs:
    def __init__(self, services: Services) -> None:
        self._services = services

    def add(
        self,
        submission: Submission,
        cron: str,
        zone: str,
        name: str | None,
        continues: bool,
        out: Path | None,
    ) -> Schedule:
        spec, store = submission.spec, self._services.store
        if name is not None and not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise InputError(f"The name {name!r} is not 1 to 64 letters, digits, dots, - or _.")
        if spec.repo and origin_of(spec.repo) != spec.repo and "://" in spec.repo:
            raise InputError(
                "A schedule is stored, so its repository's URL cannot hold a password. Let git supply it."
            )
        spec = spec.but(repo=spec.repo and origin_of(spec.repo), docs=tuple(map(origin_of, spec.docs)))
        with_uploads(self._services, [submission.but(spec=spec)])  # so that what cannot be read is found now
        schedule = Schedule(
            name=name or new_id("s"),
            cron=cron,
            zone=zone,
            submission=submission.but(spec=spec),
            continues=continues,
            out=str(out.absolute()) if out else None,
            created=(now := store.connection.now()),
            due=first_time(cron, zone, now),
        )
        if len(self.all()) >= MAX_SCHEDULES:
            raise InputError(f"There are {MAX_SCHEDULES:,} schedules, which is the limit.")
        if not store.schedules.add(schedule):
            raise InputError(f"There is a schedule named {name} already. Remove it first.")
        return schedule

    def all(self) -> list[Schedule]:
        return self._services.store.schedules.all()

    def remove(self, name: str) -> None:
        if not self._services.store.schedules.remove(name):
            raise InputError(f"There is no schedule {name!r}. `rolecall schedule list` shows them.")


def first_time(cron: str, zone: str, after: float) -> float:
    """Returns when a schedule is first due, or says what is wrong with its expression or zone."""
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
