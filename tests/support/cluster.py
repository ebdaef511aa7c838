"""An embedded cluster in a home of its own, driven as a user would drive it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import psutil

from rolecall import Client
from rolecall.config import Settings
from rolecall.embedded import SupervisorClient

MODEL = "openai:scripted"
KEY = "sk-test-0123456789abcdef"
# Repeats would triple the time of every job. tests/verification/ has a cluster that makes them.
NO_REPEATS = "test_repeats = 0\n"


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


class Cluster:
    def __init__(self, folder, model_url, settings="", **variables):
        self.folder = folder
        self.home = folder / "home"
        self.settings = folder / "rolecall.toml"
        self.settings.write_text(settings, "utf-8")
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("ROLECALL_", "OPENAI_", "ANTHROPIC_", "PYTEST_"))
        }
        self.environment = inherited | {
            "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",  # noqa: PTH120
            "PYTHONPATH": os.path.dirname(os.path.dirname(__file__)),  # noqa: PTH120
            "ROLECALL_HOME": str(self.home),
            "ROLECALL_CONFIG": str(self.settings),
            "ROLECALL_MODEL": MODEL,
            "OPENAI_BASE_URL": model_url,
            "OPENAI_API_KEY": KEY,
            **variables,
        }
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def run(self, *arguments, status=0, text=True, **variables):
        done = subprocess.run(
            self._command(arguments),
            env=self.environment | variables,
            cwd=self.folder,
            capture_output=True,
            text=text,
            stdin=subprocess.DEVNULL,
        )
        assert done.returncode == status, f"{done.stdout}\n{done.stderr}\n{self.logs()}"
        assert "Traceback" not in str(done.stderr)
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **variables):
        process = subprocess.Popen(
            self._command(arguments),
            env=self.environment | variables,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._started.append(process)
        return process

    @contextmanager
    def client(self, **options):
        with mock.patch.dict(os.environ, self.environment, clear=True), Client(**options) as client:
            yield client

    def processes(self):
        """Everything that the supervisor has started, and itself: they all work in the home."""
        found = psutil.process_iter(["cwd"])
        return [process for process in found if (process.info["cwd"] or "").startswith(str(self.home))]

    def process(self, word):
        return next(each for each in self.processes() if word in " ".join(each.cmdline()))

    def logs(self):
        files = sorted((self.home / "logs").glob("*.log"))
        return "\n".join(f"== {file.name}\n{file.read_text(errors='replace')[-3000:]}" for file in files)

    def stop(self):
        for process in self._started:
            process.kill()
            process.communicate()
        # As `rolecall down` does, without the start of a Python for each of hundreds of clusters.
        SupervisorClient(Settings(home=self.environment["ROLECALL_HOME"])).down()

    def _command(self, arguments):
        return [sys.executable, "-m", "rolecall_manager.cli", *map(str, arguments)]
