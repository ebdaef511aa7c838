"""Starting the manager and the workers through a fork server, which saves time and memory."""

import asyncio
import json
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from rolecall.embedded import Home, module_command
from rolecall_manager.cluster.child import Process, execute

PRELOADED = ("rolecall_manager.service", "rolecall_workers.app")
FORK_SECONDS = 60


class Forked:
    """As much of asyncio's Process as a Child uses."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._ended = asyncio.Event()
        self._process = None
        with suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(pid)  # which signals no later process with this id

    def end(self, status: int) -> None:
        self.returncode = status
        self._ended.set()

    async def wait(self) -> int:
        await self._ended.wait()
        assert self.returncode is not None
        return self.returncode

    def send_signal(self, number: int) -> None:
        with suppress(psutil.NoSuchProcess):
            if self._process:
                self._process.send_signal(number)
        if number == signal.SIGKILL:
            self.end(-number)  # without waiting for word from a server that may hang


class ForkServer:
    """Started on first use, and again if it dies, which ends the processes that it had forked."""

    def __init__(self, home: Home, environment: Mapping[str, str]) -> None:
        self._home, self._environment = home, environment
        self._lock = asyncio.Lock()
        self._server: Process | None = None
        self._line: socket.socket | None = None
        self._listener: asyncio.Task[None] | None = None
        self._born: asyncio.Queue[Forked | None] = asyncio.Queue()

    async def launch(self, arguments: Sequence[str], log: Path) -> Process:
        """Runs a module. Where forking fails it starts from nothing, and so says what is wrong."""
        # Elsewhere, system libraries may crash in a process that was forked.
        forked = await self._fork([str(log), *arguments]) if sys.platform == "linux" else None
        return forked or await execute(self._home, module_command(*arguments), self._environment, log)

    async def stop(self) -> None:
        if self._server and self._listener:
            with suppress(ProcessLookupError):
                self._server.send_signal(signal.SIGKILL)
            await self._listener

    async def _fork(self, order: list[str]) -> Forked | None:
        async with self._lock:
            line = self._line or await self._start()
            try:
                line.send(json.dumps(order).encode())
                return await asyncio.wait_for(self._born.get(), FORK_SECONDS)
            except OSError:
                await self.stop()
                return None

    async def _start(self) -> socket.socket:
        line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command, log = (
            module_command("rolecall.processes.fork_server", *PRELOADED),
            self._home.logs / "supervisor.log",
        )
        with theirs:
            self._server = await execute(self._home, command, self._environment, log, stdin=theirs.fileno())
        line.setblocking(False)
        self._line, self._born = line, asyncio.Queue()
        self._listener = asyncio.create_task(self._listen(self._server, line))
        return line

    async def _listen(self, server: Process, line: socket.socket) -> None:
        living: dict[int, Forked] = {}
        with line, suppress(OSError):
            while packet := await asyncio.get_running_loop().sock_recv(line, 4096):
                pid, status = json.loads(packet)
                if status is None:
                    self._born.put_nowait(living.setdefault(pid, Forked(pid)))
                elif pid in living:
                    living.pop(pid).end(status)
        self._line = None
        self._born.put_nowait(None)
        await server.wait()
        for orphan in living.values():
            orphan.end(-signal.SIGKILL)
