"""Connects to the embedded cluster's supervisor, and starts one if none is running.

An open connection is what counts as using the cluster. The supervisor is run as a module, never imported.
"""

import fcntl
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

from rolecall.config import SCRIPT_FILE, Settings
from rolecall.config.tables import Script
from rolecall.disk import full_disk, is_exhausted, is_full
from rolecall.errors import InputError, Unreachable
from rolecall.installation import code_digest

SUPERVISED = "ROLECALL_SUPERVISED"
"""This variable is set in the supervisor's own processes, which neither start it nor keep it running."""

START_SECONDS = 60

_THIS_PROGRAM = secrets.token_hex(8)


class ClusterPaths:
    """This names the files in the embedded cluster's home folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.address = path / "supervisor.json"
        self.logs = path / "logs"
        self.scripts = path / "scripts"
        self.pid_files = path / "children"
        self.supervisor_lock = path / "supervisor.lock"

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.stat().st_uid != os.getuid():
                raise InputError(f"The home {self.path} is another user's. Set ROLECALL_HOME to your own.")
            self.path.chmod(0o700)
            self.logs.mkdir(exist_ok=True)
        except OSError as error:
            if is_full(error):
                raise full_disk(self.path) from None
            raise InputError(f"Cannot use {self.path} as the home: {error.strerror}.") from None


def module_command(module: str, *arguments: str, python: str = sys.executable) -> list[str]:
    # -P keeps the working folder, which may be anyone's repository, off the import path.
    return [python, "-P", "-m", module, *arguments]


class SupervisorClient:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._home = ClusterPaths(settings.home)
        self._stream: BinaryIO | None = None
        self._lock = threading.Lock()

    def url_of(self, part: str) -> str:
        """Returns the URL of "redis" or "chroma", starting that server if need be."""
        return str(self.ask("need", part=part)["url"])

    def start_team(self, script: Script | None = None, **options: Any) -> dict[str, Any]:
        """Starts the manager and the workers, with this process's environment and settings."""
        if script and script.roles:
            options["script"] = {"text": script.encode(), "program": _THIS_PROGRAM, "python": sys.executable}
        return self.ask("team", environment=self._environment(), **options)

    def runs_other_code(self) -> bool:
        """Says whether a running cluster was started from other code than this process's."""
        if self._ask_if_running("ping") is None:
            return False
        with suppress(OSError, ValueError):
            return bool(json.loads(self._home.address.read_text()).get("code") != code_digest())
        return False

    def ask(self, operation: str, **arguments: Any) -> dict[str, Any]:
        with self._lock:
            deadline = time.monotonic() + START_SECONDS
            while time.monotonic() < deadline:
                self._stream = self._stream or self._connect() or self._start()
                if (reply := self._exchange(operation, arguments)) is not None:
                    return reply
        raise Unreachable(f"The embedded cluster keeps stopping. See {self._home.logs}.")

    def down(self) -> bool:
        """Stops the cluster and waits until every process has ended. Returns False if none was running."""
        if self._home.address.exists() and self._ask_if_running("ping") is None:
            self.ask("ping")  # the last supervisor was killed, and a new one ends whatever it left
        return self._stop("down")

    def leave(self) -> None:
        """Stops the cluster, unless another client or a job needs it."""
        self._stop("leave")

    def _stop(self, operation: str) -> bool:
        answer = self._ask_if_running(operation)
        if answer and answer["stopping"]:
            self.wait_until_gone()
        elif not answer and self._home.path.exists():
            self.close()
            with self._home.supervisor_lock.open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH)  # it may be in the middle of stopping by itself
        return answer is not None

    def _ask_if_running(self, operation: str) -> dict[str, Any] | None:
        with self._lock:
            self._stream = self._stream or self._connect()
            return self._exchange(operation, {})

    def was_killed(self) -> bool:
        """Says whether this client's supervisor died without being told to stop."""
        return bool(self._stream) and self._ask_if_running("ping") is None and self._home.address.exists()

    def wait_until_gone(self) -> None:
        with suppress(OSError):
            if self._stream:
                self._stream.read()
        self.close()

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.close()

    def _exchange(self, operation: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        """Sends a request and returns the reply, or None if the supervisor has gone or is stopping."""
        if not self._stream:
            return None
        try:
            reply = _request(self._stream, {"operation": operation, **arguments})
        except BaseException:
            self.close()  # otherwise the late reply would be taken for the next request's
            raise
        if reply is None:
            self.close()
        elif "error" in reply:
            raise (InputError if reply["is_input"] else Unreachable)(reply["error"])
        return reply

    def _connect(self) -> BinaryIO | None:
        try:
            address = json.loads(self._home.address.read_text())
            with socket.create_connection(("127.0.0.1", address["port"]), timeout=10) as connection:
                stream: Any = connection.makefile("rwb", buffering=0)
                # After a crash the port may be another program's, so both sides prove themselves.
                hello = {"token": address["token"], "user": SUPERVISED not in os.environ}
                if _request(stream, hello) == {"proof": address["proof"]}:
                    connection.settimeout(None)
                    return stream  # type: ignore[no-any-return]
                stream.close()
        except (OSError, ValueError):
            pass
        return None

    def _start(self) -> BinaryIO:
        if SUPERVISED in os.environ:
            raise Unreachable("The embedded cluster's supervisor has gone.")
        self._home.create()
        if is_exhausted(self._home.path):
            raise full_disk(self._home.path)
        log = self._home.logs / "supervisor.log"
        with FileLock(self._home.path / "start.lock"), log.open("ab") as output:
            if stream := self._connect():
                return stream
            # The process forks and its parent ends, so that the supervisor is no child of the caller's.
            command = module_command("rolecall_manager.cluster", str(self._home.path))
            subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=self._home.path
            )
            if stream := self._connect():
                return stream
        raise Unreachable(f"The embedded cluster did not start. See {log}.")

    def _environment(self) -> dict[str, str]:
        environment = {**os.environ, "ROLECALL_HOME": str(self._home.path)}
        environment.pop(SCRIPT_FILE, None)
        if self._settings.file:
            environment["ROLECALL_CONFIG"] = str(self._settings.file)
        if folders := environment.get("PYTHONPATH"):
            absolute = (str(Path(folder).absolute()) for folder in folders.split(os.pathsep))
            environment["PYTHONPATH"] = os.pathsep.join(absolute)
        return environment


def _request(stream: BinaryIO, request: dict[str, Any]) -> dict[str, Any] | None:
    try:
        unsent = memoryview(json.dumps(request).encode() + b"\n")
        while unsent:
            unsent = unsent[stream.write(unsent) :]
        reply: dict[str, Any] = json.loads(stream.readline(2**20))
    except (OSError, ValueError):
        return None
    return reply
