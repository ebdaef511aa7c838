"""Starts, restarts and stops one process of the embedded cluster."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from rolecall.disk import full_disk, room_on
from rolecall.embedded import ClusterPaths
from rolecall.errors import InputError, Unreachable
from rolecall.processes import end_with_parent

MAX_LOG_BYTES = 10 * 2**20
LONGEST_RESTART_PAUSE = 10

log = logging.getLogger(__name__)


class ForkedProcess:
    """This offers `pid`, `returncode`, `wait` and `send_signal` for a process that the fork server made."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._ended = asyncio.Event()
        self._process = None
        with suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(pid)  # psutil never signals a later process with this id

    def end(self, status: int) -> None:
        if self.returncode is None:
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
            self.end(-number)  # a fork server that hangs would never report the exit


ProcessHandle = asyncio.subprocess.Process | ForkedProcess
Launcher = Callable[[Path], Awaitable[ProcessHandle]]


class SupervisedProcess:
    def __init__(
        self, home: ClusterPaths, name: str, launch: Launcher, advice: Callable[[str], str] = lambda _: ""
    ) -> None:
        """`launch` starts the process, and sends its output to the log file that it is given.

        `advice` is given that output if the process does not start, and may say what to do.
        """
        self._advice = advice
        self._is_ready: Callable[[], Awaitable[bool]] | None = None
        self._patience, self._starts = 0.0, 0
        self._hurry = asyncio.Event()
        self.name = name
        self._home = home
        self._launch = launch
        self._spawning = asyncio.Lock()
        self._log = home.logs / f"{name}.log"
        self._log_start = 0
        self._process: ProcessHandle | None = None
        self._restarter: asyncio.Task[None] | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def start(self, is_ready: Callable[[], Awaitable[bool]], seconds: float = 120) -> None:
        """Waits until the process is ready, and restarts it from then on. Raises if it never gets ready."""
        self._is_ready, self._patience = is_ready, seconds
        process = await self._spawn()
        deadline = time.monotonic() + seconds
        while not await is_ready():
            if process.returncode is not None or time.monotonic() > deadline:
                await self.stop(grace=0)
                raise self._failure(process.returncode)
            await asyncio.sleep(0.05)
        self._restarter = asyncio.create_task(self._restart_on_exit(process))

    async def confirm_ready(self) -> None:
        """Waits for a process that is being restarted. Raises if a fresh start of it fails too."""
        assert self._is_ready
        starts, deadline = self._starts, time.monotonic() + self._patience
        while not await self._is_ready():
            status = self._process.returncode if self._process else None
            if (status is not None and self._starts > starts) or time.monotonic() > deadline:
                raise self._failure(status)
            self._hurry.set()
            await asyncio.sleep(0.05)

    async def stop(self, grace: float | None = 10) -> None:
        """Sends SIGTERM, then SIGINT after `grace` seconds, then SIGKILL. None waits without limit."""
        async with self._spawning:  # otherwise a process that is just starting would be missed
            if self._restarter:
                self._restarter.cancel()
        if not (process := self._process):
            return
        for number, seconds in ((signal.SIGTERM, grace), (signal.SIGINT, 3), (signal.SIGKILL, None)):
            with suppress(ProcessLookupError, TimeoutError):
                process.send_signal(number)
                await asyncio.wait_for(process.wait(), seconds)
        self._pid_file(process).unlink(missing_ok=True)

    async def _restart_on_exit(self, process: ProcessHandle) -> None:
        pause = 0.1
        while True:
            started = time.monotonic()
            status = await process.wait()
            self._pid_file(process).unlink(missing_ok=True)
            was_stable = time.monotonic() - started > LONGEST_RESTART_PAUSE
            pause = 0.1 if was_stable else min(pause * 2, LONGEST_RESTART_PAUSE)
            log.info("The %s ended with status %d and will be restarted.", self.name, status)
            self._hurry.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), pause)
            try:
                process = await self._spawn()
            except OSError as error:  # as on a full disk; the process that has ended is then tried again
                log.warning("The %s could not be restarted: %s", self.name, error)
                self._starts += 1

    async def _spawn(self) -> ProcessHandle:
        if self._log.exists() and self._log.stat().st_size > MAX_LOG_BYTES:
            self._log.replace(self._log.with_suffix(".old"))
        self._log_start = self._log.stat().st_size if self._log.exists() else 0
        async with self._spawning:
            self._process = process = await self._launch(self._log)
        self._starts += 1
        with suppress(psutil.NoSuchProcess, OSError):
            self._pid_file(process).write_text(str(psutil.Process(process.pid).create_time()))
        return process

    def _pid_file(self, process: ProcessHandle) -> Path:
        return self._home.pid_files / str(process.pid)

    def _failure(self, status: int | None) -> Exception:
        if room_on(self._home.path) < 0:
            return full_disk(self._home.path)
        with self._log.open("rb") as output:
            output.seek(self._log_start)
            lines = output.read().decode(errors="replace").strip().splitlines() or ["It said nothing."]
        if reason := next((line for line in lines if line.startswith("Error: ")), None):
            return (InputError if status == 2 else Unreachable)(reason.removeprefix("Error: "))
        if advice := self._advice("\n".join(lines)):
            return Unreachable(f"{advice} See {self._log}.")
        return Unreachable(f"The {self.name} did not start: {lines[-1]} See {self._log}.")


async def execute(
    home: ClusterPaths,
    command: Sequence[str],
    environment: Mapping[str, str],
    log: Path,
    stdin: int = asyncio.subprocess.DEVNULL,
    death_signal: signal.Signals = signal.SIGKILL,
) -> ProcessHandle:
    """Starts a program, which gets the signal `death_signal` if the supervisor is killed."""
    supervisor = os.getpid()

    def prepare() -> None:
        # A shell starts background jobs with SIGINT ignored, and that would be handed down.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        end_with_parent(supervisor, death_signal)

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


def end_orphans(home: ClusterPaths) -> None:
    """Ends the processes that a killed supervisor left. Start times guard against reused ids."""
    home.pid_files.mkdir(exist_ok=True)
    for pid_file in home.pid_files.iterdir():
        with suppress(psutil.Error, ValueError):
            process = psutil.Process(int(pid_file.name))
            is_ours = process.create_time() == float(pid_file.read_text())
            if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                process.terminate()
                for survivor in psutil.wait_procs([process], timeout=3)[1]:
                    survivor.kill()
        pid_file.unlink()
