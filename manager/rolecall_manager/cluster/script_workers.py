"""Runs workers for the roles that programs give their clients, beside the team of the settings.

They have their program's Python and environment, and stay while it is connected or any job is unfinished.
"""

import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rolecall.config import SCRIPT_FILE
from rolecall.config.tables import Script
from rolecall.embedded import ClusterPaths
from rolecall.errors import InputError
from rolecall_manager.cluster.worker_pool import WorkerPool

CONCURRENCY = 64
GRACE_SECONDS = 10


@dataclass
class _Served:
    definition: object
    origin: object
    """The program and its environment. Another may have other code, even for the same definition."""
    pool: WorkerPool
    replaced: int
    """How many workers of the team had this role's name."""
    clients: set[object] = field(default_factory=set)
    left_at: float = 0


class ScriptWorkers:
    def __init__(self, home: ClusterPaths) -> None:
        self._home = home
        self._served: dict[str, _Served] = {}
        home.scripts.mkdir(exist_ok=True)
        for stale in home.scripts.iterdir():
            stale.unlink()

    def names(self) -> set[str]:
        return set(self._served)

    async def serve(
        self,
        client: object,
        request: Mapping[str, str],
        environment: Mapping[str, str],
        team: WorkerPool,
        is_pinned: bool,
    ) -> None:
        script, origin = Script.model_validate_json(request["text"]), (request["program"], environment)
        wanted = [name for name in script.roles if not self._can_share(name, script, origin, client)]
        if is_pinned and (taken := [name for name in wanted if team.counts().get(name)]):
            raise InputError(
                f"The cluster that `rolecall up` started has its own role {taken[0]}. Rename yours,"
                f" or name its `module` under [roles.{taken[0]}] in the settings."
            )
        if wanted:
            await self.stop(self._served.keys() & wanted, team)
            file = self._home.scripts / f"{secrets.token_hex(8)}.json"
            file.write_text(request["text"], "utf-8")
            pool = WorkerPool(self._home, {**environment, SCRIPT_FILE: str(file)}, request["python"])
            pool.store, pool.concurrency = team.store, CONCURRENCY
            for name in wanted:
                self._served[name] = _Served(
                    _definition(script, name), origin, pool, team.counts().get(name, 0)
                )
            try:
                await team.scale({name: 0 for name in wanted if name in team.counts()})
                await pool.scale(dict.fromkeys(wanted, 1))
            except Exception:
                await self.stop(wanted, team)
                raise
        for name in script.roles:
            self._served[name].clients.add(client)

    def leave(self, client: object) -> None:
        for served in (each for each in self._served.values() if client in each.clients):
            served.clients.remove(client)
            served.left_at = time.monotonic()

    def unused(self, for_seconds: float) -> list[str]:
        left_by = time.monotonic() - for_seconds
        return [name for name, each in self._served.items() if not each.clients and each.left_at < left_by]

    def _can_share(self, name: str, script: Script, origin: object, client: object) -> bool:
        if not (served := self._served.get(name)):
            return False
        is_alike, others = served.definition == _definition(script, name), served.clients - {client}
        if others and not is_alike:
            raise InputError(
                f"Another client is serving a different role named {name}. Close it, or rename one."
            )
        return is_alike and (bool(served.clients) or served.origin == origin)

    async def stop(self, names: Iterable[str], team: WorkerPool | None) -> None:
        for name in list(names):
            served = self._served.pop(name)
            if any(each.pool is served.pool for each in self._served.values()):
                await served.pool.scale({name: 0})
            else:
                await served.pool.stop(GRACE_SECONDS)
                Path(served.pool.environment[SCRIPT_FILE]).unlink(missing_ok=True)
            if team and served.replaced and name in team.settings.cards():
                await team.scale({name: served.replaced})


def _definition(script: Script, name: str) -> object:
    role = script.roles[name]
    modules = (reference.partition(":")[0] for reference in (*(role.tools or ()), role.output_type or ""))
    return role, [script.files.get(module) for module in modules]
