"""What an operator does with a cluster: starts, scales, checks, prunes and backs it up."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rolecall.client import backups
from rolecall.client.session import Session
from rolecall.config import cache_folder
from rolecall.disk import require_room, room_on, size_text
from rolecall.errors import InputError, Unreachable
from rolecall.files.cache import trim
from rolecall.protocol.roles import RoleCard
from rolecall.protocol.totals import RoleTotals, Sample
from rolecall.protocol.views import Member
from rolecall.store import retention
from rolecall.text import counted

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
        self._confirm_ready("redis", self._session.settings.redis_url)
        return self._services.store.durability.check()

    def check_storage(self) -> str:
        store = self._services.store
        if not (storage := store.find_storage()):
            return (
                "There is none, so ended jobs and snapshots stay in Redis's RAM. Set storage_url to have one."
            )
        return (
            f"{storage.check()} {counted(store.offloader.count_waiting(), 'item')} in Redis yet to be moved."
        )

    def check_space(self) -> str:
        """Makes room in the cache if need be."""
        settings, cache = self._session.settings, cache_folder()
        size = trim(cache, settings.cache_size, lambda: room_on(cache) < 0)
        folders = {"home": settings.home, "cache": cache}
        folders |= {"storage": Path(url)} if (url := settings.storage_url) and url[0] == "/" else {}
        for folder in folders.values():
            require_room(folder)
        room = ", ".join(f"{size_text(room_on(folder))} for the {name}" for name, folder in folders.items())
        return f"There is {room}. The cache has {size_text(size)} of its {size_text(settings.cache_size)}."

    def _confirm_ready(self, part: str, own_url: str | None) -> None:
        if not (own_url or self.supervisor.runs_other_code()):
            self.supervisor.ask("ready", part=part)

    def check_chroma(self) -> str:
        self._confirm_ready("chroma", self._session.settings.chroma_url)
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
            self._services.store.offloader.empty_trash()
        except Unreachable as error:
            log.warning("A manager will delete the jobs' objects from the storage later. %s", error)
        try:
            self._services.prune_document_index()
        except Unreachable as error:
            log.warning("The index of documents is left for the next pruning. %s", error)
        return result

    def back_up(self, file: Path) -> backups.Contents:
        return backups.back_up(self._services, file)

    def restore(self, file: Path) -> backups.Contents:
        return backups.restore(self._services, file)
