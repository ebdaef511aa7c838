"""Starts the manager and the workers through a fork server, which saves time and memory."""

import asyncio
import json
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rolecall.embedded import ClusterPaths, module_command
from rolecall_manager.cluster.supervised_process import ForkedProcess, ProcessHandle, execute

PRELOADED = ("rolecall_manager.service", "rolecall_workers.app")
FORK_SECONDS = 60


class ForkServerClient:
    """This starts the fork server on first use, and again if it dies. Its death ends all that it forked."""

    def __init__(self, home: ClusterPaths, environment: Mapping[str, str], python: str) -> None:
        self._home, self._environment, self._python = home, environment, python
        self._lock = asyncio.Lock()
        self._server: ProcessHandle | None = None
        self._control: socket.socket | None = None
        self._listener: asyncio.Task[None] | None = None
        self._forked: asyncio.Queue[ForkedProcess | None] = asyncio.Queue()

    async def launch(self, arguments: Sequence[str], log: Path) -> ProcessHandle:
        """Runs a module. If forking fails, it starts a new interpreter, whose log shows the error."""
        # Outside Linux, system libraries may crash in a forked process.
        forked = await self._fork([str(log), *arguments]) if sys.platform == "linux" else None
        command = module_command(*arguments, python=self._python)
        return forked or await execute(self._home, command, self._environment, log)

    async def stop(self) -> None:
        if self._server and self._listener:
            with suppress(ProcessLookupError):
                self._server.send_signal(signal.SIGKILL)
            await self._listener

    async def _fork(self, request: list[str]) -> ForkedProcess | None:
        async with self._lock:
            control = self._control or await self._start()
            try:
                control.send(json.dumps(request).encode())
                return await asyncio.wait_for(self._forked.get(), FORK_SECONDS)
            except OSError:
                await self.stop()
                return None

    async def _start(self) -> socket.socket:
        control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = module_command("rolecall.processes.fork_server", *PRELOADED, python=self._python)
        log = self._home.logs / "supervisor.log"
        with theirs:
            self._server = await execute(self._home, command, self._environment, log, stdin=theirs.fileno())
        control.setblocking(False)
        self._control, self._forked = control, asyncio.Queue()
        self._listener = asyncio.create_task(self._listen(self._server, control))
        return control

    async def _listen(self, server: ProcessHandle, control: socket.socket) -> None:
        living: dict[int, ForkedProcess] = {}
        with control, suppress(OSError):
            while packet := await asyncio.get_running_loop().sock_recv(control, 4096):
                pid, status = json.loads(packet)
                if status is None:
                    self._forked.put_nowait(living.setdefault(pid, ForkedProcess(pid)))
                elif pid in living:
                    living.pop(pid).end(status)
        self._control = None
        self._forked.put_nowait(None)
        await server.wait()
        for orphan in living.values():
            orphan.end(-signal.SIGKILL)
