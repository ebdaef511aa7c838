"""A process that the supervisor keeps running."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import psutil

from rolecall.embedded import Home
from rolecall.errors import InputError, Unreachable
from rolecall.processes import end_with_parent

MAX_LOG_BYTES = 10 * 2**20
LONGEST_RESTART_PAUSE = 10

log = logging.getLogger(__name__)


class Process(Protocol):
    @property
    def pid(self) -> int: ...

    @property
    def returncode(self) -> int | None: ...

    async def wait(self) -> int: ...

    def send_signal(self, number: int, /) -> None: ...


class Child:
    def __init__(self, home: Home, name: str, launch: Callable[[Path], Awaitable[Process]]) -> None:
        """`launch` starts it, with its output going to that log."""
        self.name = name
        self._home = home
        self._launch = launch
        self._spawning = asyncio.Lock()
        self._log = home.logs / f"{name}.log"
        self._log_start = 0
        self._process: Process | None = None
        self._keeper: asyncio.Task[None] | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def start(self, is_ready: Callable[["Child"], Awaitable[bool]], seconds: float = 120) -> None:
        """One that fails before it is ready is reported. Once it has been ready, it is restarted."""
        process = await self._spawn()
        deadline = time.monotonic() + seconds
        while not await is_ready(self):
            if process.returncode is not None or time.monotonic() > deadline:
                await self.stop(grace=0)
                raise self._failure(process.returncode)
            await asyncio.sleep(0.05)
        self._keeper = asyncio.create_task(self._keep(process))

    async def stop(self, grace: float | None = 10) -> None:
        """Asks, then insists, then kills. With no `grace`, it may take as long as it needs."""
        async with self._spawning:  # or a process that is on its way would be nobody's
            if self._keeper:
                self._keeper.cancel()
        if not (process := self._process):
            return
        for number, seconds in ((signal.SIGTERM, grace), (signal.SIGINT, 3), (signal.SIGKILL, None)):
            with suppress(ProcessLookupError, TimeoutError):
                process.send_signal(number)
                await asyncio.wait_for(process.wait(), seconds)
        self._record(process).unlink(missing_ok=True)

    async def _keep(self, process: Process) -> None:
        pause = 0.1
        while True:
            started = time.monotonic()
            status = await process.wait()
            self._record(process).unlink(missing_ok=True)
            pause = (
                0.1
                if time.monotonic() - started > LONGEST_RESTART_PAUSE
                else min(pause * 2, LONGEST_RESTART_PAUSE)
            )
            log.info("The %s ended with status %d and will be restarted.", self.name, status)
            await asyncio.sleep(pause)
            process = await self._spawn()

    async def _spawn(self) -> Process:
        if self._log.exists() and self._log.stat().st_size > MAX_LOG_BYTES:
            self._log.replace(self._log.with_suffix(".old"))
        self._log_start = self._log.stat().st_size if self._log.exists() else 0
        async with self._spawning:
            self._process = process = await self._launch(self._log)
        with suppress(psutil.NoSuchProcess):
            self._record(process).write_text(str(psutil.Process(process.pid).create_time()))
        return process

    def _record(self, process: Process) -> Path:
        return _records(self._home) / str(process.pid)

    def _failure(self, status: int | None) -> Exception:
        with self._log.open("rb") as output:
            output.seek(self._log_start)
            lines = output.read().decode(errors="replace").strip().splitlines() or ["It said nothing."]
        if reason := next((line for line in lines if line.startswith("Error: ")), None):
            return (InputError if status == 2 else Unreachable)(reason.removeprefix("Error: "))
        return Unreachable(f"The {self.name} did not start: {lines[-1]} See {self._log}.")


async def execute(
    home: Home,
    command: Sequence[str],
    environment: Mapping[str, str],
    log: Path,
    stdin: int = asyncio.subprocess.DEVNULL,
    ending: signal.Signals = signal.SIGKILL,
) -> Process:
    """The program gets the signal `ending` if the supervisor is killed."""
    supervisor = os.getpid()

    def prepare() -> None:
        # A shell starts background jobs with SIGINT ignored, and that would be handed down.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        end_with_parent(supervisor, ending)

    with log.open("ab") as output:
        return await asyncio.create_subprocess_exec(
            *command,
            stdin=stdin,
            stdout=output,
            stderr=output,
            cwd=home.path,
            env=environment,
            preexec_fn=prepare,
        )


def end_leftovers(home: Home) -> None:
    """The children of a supervisor that was killed. A start time tells each from a stranger with its id."""
    for record in _records(home).iterdir():
        with suppress(psutil.Error, ValueError):
            process = psutil.Process(int(record.name))
            if (
                process.create_time() == float(record.read_text())
                and process.status() != psutil.STATUS_ZOMBIE
            ):
                process.terminate()
                for survivor in psutil.wait_procs([process], timeout=3)[1]:
                    survivor.kill()
        record.unlink()


def _records(home: Home) -> Path:
    folder = home.path / "children"
    folder.mkdir(exist_ok=True)
    return folder
