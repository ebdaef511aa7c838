"""The manager and the workers, run with the environment and the settings of whoever asked for them."""

import asyncio
import socket
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from rolecall.config import SERVER_TOKEN, load_settings
from rolecall.embedded import SUPERVISED, Home
from rolecall.errors import InputError, Unreachable
from rolecall.model_names import PROVIDERS
from rolecall.protocol.roles import MANAGER
from rolecall.store import Store
from rolecall_manager.cluster.child import Child
from rolecall_manager.cluster.forking import ForkServer

CONCURRENCY = 8

_SHELLS_OWN = {"_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "ROLECALL_MODEL"}
_CLIENTS_OWN = {"model", "file"}
_ENDPOINTS = {provider.url_variable for provider in PROVIDERS.values()}


class Team:
    def __init__(self, home: Home, environment: Mapping[str, str]) -> None:
        self.environment = {name: value for name, value in environment.items() if name not in _SHELLS_OWN}
        self.settings = load_settings(environment=self.environment)
        self.served = (self.settings.redis_url, self.settings.key_prefix)
        self.concurrency = CONCURRENCY
        self.store: Store | None = None
        self._home = home
        self._forks = ForkServer(home, self.environment | {SUPERVISED: "1"})
        self._children: dict[str, list[Child]] = defaultdict(list)
        self._leaving: dict[Child, asyncio.Task[None]] = {}

    def counts(self) -> dict[str, int]:
        return {role: len(children) for role, children in self._children.items()}

    def is_like(self, other: "Team") -> bool:
        return (self.environment, self.settings) == (other.environment, other.settings)

    def lacks(self, other: "Team") -> list[str]:
        """What `other` was given, in its variables or its settings, that this team does not have."""
        names = sorted(
            (_ENDPOINTS | other.settings.key_variables()) & other.environment.keys() - {SERVER_TOKEN}
        )
        differing = [name for name in names if other.environment[name] != self.environment.get(name)]
        same_file = self.settings.model_dump(exclude=_CLIENTS_OWN) == other.settings.model_dump(
            exclude=_CLIENTS_OWN
        )
        return differing + ([] if same_file or not other.settings.file else [str(other.settings.file)])

    def check_roles(self, counts: Mapping[str, int]) -> None:
        roles = [*self.settings.cards(), MANAGER]
        if unknown := [role for role in counts if role not in roles]:
            raise InputError(f"There is no role {', '.join(unknown)}. There are {', '.join(roles)}.")

    async def scale(self, counts: Mapping[str, int]) -> None:
        """Returns once the new processes are ready. Those let go finish their step in their own time."""
        starting = []
        for role, count in counts.items():
            children = self._children[role]
            while len(children) > count:
                self._let_go(children.pop())
            while len(children) < count:
                children.append(self._child(role))
                starting.append(self._start(role, children[-1]))
        for outcome in await asyncio.gather(*starting, return_exceptions=True):
            if outcome:
                raise outcome
        while await self._lists_any(set(self._leaving)):
            await asyncio.sleep(0.05)

    async def stop(self, grace: float) -> None:
        children = [*self._leaving, *(child for group in self._children.values() for child in group)]
        await asyncio.gather(*(child.stop(grace) for child in children))
        await self._forks.stop()

    async def open_jobs(self) -> int | None:
        """None where Redis does not say."""
        with suppress(Unreachable):
            return await asyncio.to_thread(self.store.jobs.count_open) if self.store else 0
        return None

    def _child(self, role: str) -> Child:
        arguments = (
            ("rolecall_manager",) if role == MANAGER else ("rolecall_workers", role, str(self.concurrency))
        )
        return Child(self._home, role, partial(self._forks.launch, arguments))

    async def _start(self, role: str, child: Child) -> None:
        try:
            await child.start(lambda _: self._lists_any({child}))
        except Exception:
            self._children[role].remove(child)
            raise

    def _let_go(self, child: Child) -> None:
        self._leaving[child] = asyncio.create_task(child.stop(grace=None))
        self._leaving[child].add_done_callback(lambda _: self._leaving.pop(child))

    async def _lists_any(self, children: set[Child]) -> bool:
        if not children or not self.store:
            return False
        wanted = {(socket.gethostname(), child.pid) for child in children}
        with suppress(Unreachable):
            members = await asyncio.to_thread(self.store.queues.members)
            return any((member.host, member.pid) in wanted for member in members)
        return False
