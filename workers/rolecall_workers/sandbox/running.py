"""Runs a command from the worker's side: starts the launcher, sends the request and collects output."""

import marshal
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rolecall.disk import is_full
from rolecall.errors import Interrupted, TaskFailed
from rolecall.models.interface import Stop
from rolecall.text import one_line
from rolecall_workers.sandbox.backends import Backend
from rolecall_workers.sandbox.environment import MAX_VALUE_BYTES, can_be_passed, shell_call, variables
from rolecall_workers.sandbox.interface import Command, Limit, Outcome
from rolecall_workers.sandbox.launcher.tree import end_session
from rolecall_workers.sandbox.output import Output
from rolecall_workers.sandbox.view import View

# Imported as a top-level package, the launcher starts without Rolecall or any of its dependencies.
_START = "import sys; sys.path.append(sys.argv[1]); from launcher.main import main; main()"
_LAUNCHER = (sys.executable, "-I", "-S", "-X", "utf8", "-c", _START, str(Path(__file__).parent))
_LIMITS: dict[str, Limit] = {"time": "time", "memory": "memory", "processes": "processes"}
_STOP_CHECK_SECONDS = 0.05
_CANNOT_RUN = 126
_KILLED = 128 + signal.SIGKILL


@dataclass(frozen=True)
class Sandbox:
    """`views` and `environments` each hold one entry for commands with network and one for those without."""

    name: str
    backend: Backend = field(repr=False)
    views: Mapping[bool, View] = field(repr=False)
    environments: Mapping[bool, Mapping[str, str]] = field(repr=False)

    def run(self, command: Command, stop: Stop) -> Outcome:
        """Returns once the whole process tree has ended. Raises Interrupted once `stop` is set."""
        started = time.monotonic()
        if stop.is_set():
            raise Interrupted
        if not can_be_passed(command.script):
            complaint = f"A command must be text of at most {MAX_VALUE_BYTES:,} bytes, with no NUL character."
            return Outcome(_CANNOT_RUN, complaint, None, 0)
        output = Output()
        try:
            _prepare(command)
            report = _launch(self._request(command), output, command.limits.output_bytes, stop)
        except OSError as error:
            if is_full(error):
                raise
            raise TaskFailed(f"Cannot start a command in {command.root}: {error}.") from None
        if stop.is_set():
            raise Interrupted
        status, stopped = _parse_report(report)
        if output.size > command.limits.output_bytes:
            status, stopped = _KILLED, "output"
        return Outcome(status, output.text(), stopped, time.monotonic() - started)

    def _request(self, command: Command) -> dict[str, Any]:
        confinement = self.backend(self.views[command.network], command)
        arguments, env = shell_call(command, variables(command, self.environments[command.network]))
        return {
            "arguments": [*confinement.wrapper, *arguments],
            "env": env,
            "inputs": confinement.inputs,
            "landlock": confinement.landlock,
            "worker": os.getpid(),
            "seconds": command.limits.seconds,
            "memory_bytes": command.limits.memory_bytes,
            "processes": command.limits.processes + confinement.own_processes,
            "file_bytes": command.limits.file_bytes,
        }


def _prepare(command: Command) -> None:
    """Makes the command's tmp and home, replacing anything else that an earlier command left there."""
    if not os.access(command.root, os.R_OK | os.W_OK | os.X_OK):
        command.root.chmod(0o700)
    for folder in (command.tmp, command.home):
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            folder.unlink(missing_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)


def _launch(request: dict[str, Any], output: Output, output_bytes: int, stop: Stop) -> str:
    """Runs the launcher and returns its report. launcher/main.py says what its three streams carry."""
    libraries = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    pipe = subprocess.PIPE
    # In a session of its own it outlives a signal to the worker's group, and so can clean up.
    with subprocess.Popen(
        _LAUNCHER, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", env=libraries, start_new_session=True
    ) as launcher:
        assert launcher.stdin and launcher.stdout and launcher.stderr
        lifeline, printed, reported = launcher.stdin, launcher.stdout.fileno(), launcher.stderr.fileno()
        with suppress(BrokenPipeError):
            lifeline.write(marshal.dumps(request))
            lifeline.flush()
        report = b""
        with selectors.DefaultSelector() as selector:
            selector.register(printed, selectors.EVENT_READ)
            selector.register(reported, selectors.EVENT_READ)
            while reported in selector.get_map():
                for key, _ in selector.select(_STOP_CHECK_SECONDS):
                    if not (chunk := os.read(key.fd, 2**16)):
                        selector.unregister(key.fd)
                    elif key.fd == printed:
                        output.add(chunk)
                    else:
                        report += chunk
                if stop.is_set() or output.size > output_bytes:
                    lifeline.close()
        if not report.startswith(b"ended "):
            end_session(launcher.pid)
        _drain(printed, output, output_bytes)
    return report.decode(errors="replace")


def _drain(pipe: int, output: Output, output_bytes: int) -> None:
    os.set_blocking(pipe, False)
    with suppress(BlockingIOError):
        while output.size <= output_bytes and (chunk := os.read(pipe, 2**16)):
            output.add(chunk)


def _parse_report(report: str) -> tuple[int, Limit | None]:
    match report.split():
        case ["ended", status, reason]:
            return int(status), _LIMITS.get(reason)
    reason = report.strip().rpartition("\n")[2] or "its launcher was killed"
    raise TaskFailed(f"The sandbox could not run the command: {one_line(reason, 300)}.")
