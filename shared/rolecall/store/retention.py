"""Deletes jobs that have ended. lua/prune.lua decides which must stay."""

from dataclasses import dataclass

from rolecall.config import Settings
from rolecall.store.connection import Connection
from rolecall.store.schedules import Schedules

JOBS_PER_CALL = 200


@dataclass(frozen=True)
class PruneResult:
    deleted: int
    spared: int
    """This counts the jobs that are old enough to go, but that a schedule or a later job still needs."""


def rules_of(settings: Settings) -> tuple[int | None, float | None]:
    """Returns the `keep` and the `older_than` that the settings ask for."""
    return settings.keep_jobs, settings.keep_days and settings.keep_days * 86400


def prune(
    connection: Connection, keep: int | None, older_than: float | None, least_age: float = 0
) -> PruneResult:
    """Deletes the ended jobs beyond the latest `keep`, and those that ended `older_than` seconds ago."""
    spared = [schedule.last_job for schedule in Schedules(connection).all() if schedule.last_job]
    rules = {"keep": keep, "older_than": older_than, "least_age": least_age, "spared": spared}
    total, skip, more = 0, 0, True
    while more:
        deleted, skip, more = connection.run("prune", skip=skip, most=JOBS_PER_CALL, **rules)
        total += deleted
    return PruneResult(total, skip)
