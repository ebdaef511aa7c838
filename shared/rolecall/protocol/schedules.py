"""A job that recurs."""

from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim

from rolecall.protocol.data import Data
from rolecall.protocol.job_spec import Submission


class Schedule(Data):
    version: Literal[1] = 1
    name: str
    cron: str
    zone: str
    submission: Submission
    continues: bool = False
    out: str | None = None
    created: float
    due: float
    last_job: str | None = None
    last_due: float | None = None
    report_owed: bool = False
    error: str | None = None
    """Why the last firing made no job or no report."""


def next_time(cron: str, zone: str, after: float) -> float:
    """Returns the next time that the cron line matches, or infinity if it never will."""
    upcoming = next(CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone))), None)
    return upcoming.timestamp() if upcoming else float("inf")
