"""Runs the manager and the workers, with the environment and settings of the client that asked."""

import asyncio
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from rolecall.config import SERVER_TOKEN, load_settings
from rolecall.embedded import SUPERVISED, ClusterPaths, module_command
from rolecall.errors import InputError, Unreachable
from rolecall.model_names import PROVIDERS
from rolecall.protocol.roles import MANAGER
from rolecall.store import Store
from rolecall.store.connection import patiently
from rolecall_manager.cluster.forking import ForkServerClient
from rolecall_manager.cluster.supervised_process import SupervisedProcess, execute

CONCURRENCY = 8
RECOVERY_SECONDS = 3
"""Redis looks once a second whether its disk has room again."""

_SHELL_VARIABLES = {"_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "ROLECALL_MODEL"}
_CLIENT_SETTINGS = {"model", "file"}
_ENDPOINTS = {provider.url_variable for provider in PROVIDERS.values()}


class WorkerPool:
    def __init__(
        self, home: ClusterPaths, environment: Mapping[str, str], python: str = sys.executable
    ) -> None:
        self.environment = {name: environment[name] for name in environment if name not in _SHELL_VARIABLES}
        self.settings = load_settings(environment=self.environment)
        self.redis_target = (self.settings.redis_url, self.settings.key_prefix)
        self.concurrency = CONCURRENCY
        self.store: Store | None = None
        self._home = home
        self._withheld = self.settings.withheld_from_workers() & self.environment.keys()
        for_workers = {name: value for name, value in self.environment.items() if name not in self._withheld}
        self._forks = ForkServerClient(home, for_workers | {SUPERVISED: "1"}, python)
        self._processes: dict[str, list[SupervisedProcess]] = defaultdict(list)
        self._retiring: dict[SupervisedProcess, asyncio.Task[None]] = {}

    def counts(self) -> dict[str, int]:
        return {role: len(processes) for role, processes in self._processes.items()}

    def has_same_settings(self, other: "WorkerPool") -> bool:
        return (self.environment, self.settings) == (other.environment, other.settings)

    def lacks(self, other: "WorkerPool") -> list[str]:
        """Returns the key and endpoint variables, and the settings file, in which `other` differs."""
        names = (_ENDPOINTS | other.settings.key_variables()) & other.environment.keys() - {SERVER_TOKEN}
        differing = sorted(name for name in names if other.environment[name] != self.environment.get(name))
        ours, theirs = (pool.settings.model_dump(exclude=_CLIENT_SETTINGS) for pool in (self, other))
        return differing + ([str(other.settings.file)] if other.settings.file and ours != theirs else [])

    def check_roles(self, counts: Mapping[str, int]) -> None:
        roles = [*self.settings.cards(), MANAGER]
        if unknown := [role for role in counts if role not in roles]:
            raise InputError(f"There is no role {', '.join(unknown)}. There are {', '.join(roles)}.")

    async def scale(self, counts: Mapping[str, int]) -> None:
        """Returns once the new processes are ready. Surplus ones finish their step in the background."""
        starting = []
        for role, count in counts.items():
            processes = self._processes[role]
            while len(processes) > count:
                self._retire(processes.pop())
            while len(processes) < count:
                processes.append(self._process_for(role))
                starting.append(self._start(role, processes[-1]))
        for outcome in await asyncio.gather(*starting, return_exceptions=True):
            if outcome:
                raise outcome
        while await self._any_registered(set(self._retiring)):
            await asyncio.sleep(0.05)

    async def confirm_ready(self) -> None:
        assert self.store
        check = partial(patiently, self.store.connection.check_writable)
        give_up_at = time.monotonic() + RECOVERY_SECONDS
        await asyncio.to_thread(check, lambda: time.monotonic() > give_up_at)
        await asyncio.gather(*(each.confirm_ready() for group in self._processes.values() for each in group))

    async def stop(self, grace: float) -> None:
        processes = [*self._retiring, *(process for group in self._processes.values() for process in group)]
        await asyncio.gather(*(process.stop(grace) for process in processes))
        await self._forks.stop()

    async def open_jobs(self) -> int | None:
        """Returns the number of unfinished jobs, or None if Redis cannot be reached."""
        with suppress(Unreachable):
            return await asyncio.to_thread(self.store.jobs.count_open) if self.store else 0
        return None

    async def is_curating(self) -> bool:
        with suppress(Unreachable):
            return bool(self.store and await asyncio.to_thread(self.store.memories.count_curating))
        return False

    def _process_for(self, role: str) -> SupervisedProcess:
        if role == MANAGER and self._withheld:
            # A fork has the memory of the fork server, so that must never have had a forge's token.
            command, environment = module_command("rolecall_manager"), self.environment | {SUPERVISED: "1"}
            return SupervisedProcess(self._home, role, partial(execute, self._home, command, environment))
        arguments = (
            ("rolecall_manager",) if role == MANAGER else ("rolecall_workers", role, str(self.concurrency))
        )
        return SupervisedProcess(self._home, role, partial(self._forks.launch, arguments))

    async def _start(self, role: str, process: SupervisedProcess) -> None:
        try:
            await process.start(lambda: self._any_registered({process}))
        except Exception:
            self._processes[role].remove(process)
            raise

    def _retire(self, process: SupervisedProcess) -> None:
        self._retiring[process] = asyncio.create_task(process.stop(grace=None))
        self._retiring[process].add_done_callback(lambda _: self._retiring.pop(process))

    async def _any_registered(self, processes: set[SupervisedProcess]) -> bool:
        if not processes or not self.store:
            return False
        wanted = {(socket.gethostname(), process.pid) for process in processes}
        with suppress(Unreachable):
            members = await asyncio.to_thread(self.store.queues.members)
            return any((member.host, member.pid) in wanted for member in members)
        return False
