"""A small machine for each back end and user: a home, a toolchain, a cluster and a worker."""

import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import rolecall_workers.sandbox
from rolecall.errors import TaskFailed
from rolecall_workers.sandbox import Outcome

ORDINARY_UID = 54321
USERS = {"root": 0, "user": ORDINARY_UID} if os.getuid() == 0 else {"user": os.getuid()}
MACHINES = [f"{backend}-{user}" for backend in ("bubblewrap", "landlock") for user in USERS]


class Machine:
    """The cluster's files lie inside a readable folder, where they are hardest to hide."""

    def __init__(self, folder, backend, uid, python, packages):
        self.folder, self.backend, self.uid = folder, backend, uid
        self.home, self.tools = folder / "home", folder / "tools"
        self.cluster, self.cache = self.tools / "cluster", self.tools / "cache/rolecall"
        self.settings = self.write(self.tools / "rolecall.toml", f'sandbox_read = ["{self.tools}"]')
        self.certificates = self.write(self.home / "roots.pem", "certificates")
        self.write(self.cache / "download", "")
        self.env = {
            "PATH": f"{self.home}/.local/bin:relative:/usr/bin:/bin",
            "HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.cache.parent),
            "ROLECALL_HOME": str(self.cluster),
            "ROLECALL_CONFIG": str(self.settings),
            "ROLECALL_SANDBOX": backend.removeprefix("oldest_"),
            "SSL_CERT_FILE": str(self.certificates),
            "SOME_API_KEY": "the-workers-secret",
        }
        self.write(self.home / ".local/bin/greet", "#!/bin/sh\necho hello\n").chmod(0o755)
        self._start = {"uid": uid, "python": python, "packages": str(packages)}
        self._start["oldest_landlock"] = backend == "oldest_landlock"
        self.worker = self.start_worker()

    def start_worker(self):
        script = Path(__file__).with_name("stand_in_worker.py")
        arguments = [sys.executable, script, json.dumps(self._start)]
        pipe = subprocess.PIPE
        return subprocess.Popen(arguments, stdin=pipe, stdout=pipe, env=self.env, text=True, cwd="/")

    def write(self, path, text):
        """A file of the worker's user, so that only the sandbox stands between it and a command."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        self.own(path)
        return path

    def own(self, path):
        for part in [path, *path.parents]:
            if part.is_relative_to(self.folder):
                os.chown(part, self.uid, -1)

    def job(self):
        return Job(self, Path(tempfile.mkdtemp(prefix="作业 ", dir=self.cache)))


class Job:
    def __init__(self, machine, root):
        self.machine, self.root, self.work = machine, root, root / "work"
        self.worker = machine.worker
        self.work.mkdir()
        machine.own(self.work)

    def start(self, script, *, env=None, network=False, **limits):
        request = {"script": script, "root": str(self.root), "env": env or {}, "network": network}
        print(json.dumps(request | {"limits": {"seconds": 60} | limits}), file=self.worker.stdin, flush=True)

    def finish(self):
        answer = json.loads(self.worker.stdout.readline())
        if "error" in answer:
            raise TaskFailed(answer["error"])
        return Outcome(**answer)

    def run(self, script, **options):
        self.start(script, **options)
        return self.finish()

    def python(self, code, **options):
        return self.run(f"python3 -c {shlex.quote(code)}", **options)

    def alive(self):
        """Whether any process is left of a script that began with `exec 9> lock; flock 9`."""
        with (self.work / "lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


@pytest.fixture(scope="session")
def open_folder():
    """Unlike pytest's own temporary folders, any user can enter it. It holds a copy of the sandbox."""
    with tempfile.TemporaryDirectory(prefix="sandbox-") as name:
        folder = Path(name).resolve()
        folder.chmod(0o755)
        source = Path(rolecall_workers.sandbox.__file__).parent
        shutil.copytree(source, folder / "rolecall_workers/sandbox")
        (folder / "rolecall_workers/__init__.py").touch()
        yield folder


def python_for(uid):
    """The tests' own Python may lie in root's home."""
    for python in (sys.executable, "/usr/local/bin/python3", "/usr/bin/python3"):
        user = {} if uid == os.getuid() else {"user": uid, "group": uid, "extra_groups": []}
        try:
            check = "import sys, ctypes; assert sys.version_info >= (3, 10)"
            subprocess.run([python, "-I", "-c", check], check=True, capture_output=True, **user)
        except (OSError, subprocess.CalledProcessError):
            continue
        return python
    pytest.fail("These tests need a Python that an ordinary user can run. Install the system's python3.")


@pytest.fixture(scope="session", params=[*MACHINES, "oldest_landlock-user"])
def machine(request, open_folder):
    backend, user = request.param.split("-")
    machine = Machine(open_folder / request.param, backend, USERS[user], python_for(USERS[user]), open_folder)
    with machine.worker:
        yield machine


@pytest.fixture
def job(machine):
    return machine.job()


@pytest.fixture
def own_cluster(tmp_path, monkeypatch):
    """For a sandbox that a test opens in its own process."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("ROLECALL_CONFIG", raising=False)
    return tmp_path / "cluster"
