"""What an operator does with a cluster: starts, scales, checks, prunes and backs it up."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rolecall.client import backups
from rolecall.client.session import Session
from rolecall.errors import InputError, Unreachable
from rolecall.protocol.roles import RoleCard
from rolecall.protocol.totals import RoleTotals, Sample
from rolecall.protocol.views import Member
from rolecall.store import retention

MAX_PROCESSES = 256

log = logging.getLogger("rolecall")


class Cluster:
    def __init__(self, session: Session) -> None:
        self._session, self._services = session, session.services
        self.supervisor = session.services.supervisor
        self.is_embedded = not session.settings.redis_url

    def ensure_team(self) -> bool:
        return self._session.ensure_team()

    def revive(self) -> None:
        self._session.revive()

    def now(self) -> float:
        """Returns the time by Redis's clock, which all processes go by."""
        return self._services.store.connection.now()

    def roles(self) -> dict[str, RoleCard]:
        return self._session.roles()

    def members(self) -> list[Member]:
        return self._services.store.queues.members()

    def jobs_by_state(self) -> dict[str, int]:
        return self._services.store.jobs.count_by_state()

    def totals(self, roles: Iterable[str]) -> tuple[dict[str, RoleTotals], Counter[str]]:
        """Returns what these roles have done so far, and how the jobs have ended."""
        totals = self._services.store.totals
        return totals.of_roles(roles), totals.outcomes()

    def samples(self, seconds: float) -> list[Sample]:
        return self._services.store.totals.samples(seconds)

    def check_redis(self) -> str:
        return self._services.store.durability.check()

    def check_chroma(self) -> str:
        return self._services.memory().check()

    def check_model(self, name: str) -> str:
        from rolecall.models.probe import probe  # slow to import

        return probe(self._services.model(name), name, self._session.settings)

    def prune(self, keep: int | None, older_than: float | None) -> retention.PruneResult:
        """Deletes ended jobs. With neither rule given, those of the settings apply."""
        if keep is None and older_than is None:
            keep, older_than = retention.rules_of(self._session.settings)
        if keep is None and older_than is None:
            raise InputError("Say which jobs to delete, with --older-than 30d or --keep 1000.")
        self._services.wait_for_curations()  # a job stays until its memories are chosen
        result = retention.prune(self._services.store.connection, keep, older_than)
        try:
            self._services.prune_document_index()
        except Unreachable as error:
            log.warning("The index of documents is left for the next pruning. %s", error)
        return result

    def back_up(self, file: Path) -> backups.Contents:
        return backups.back_up(self._services, file)

    def restore(self, file: Path) -> backups.Contents:
        return backups.restore(self._services, file)
