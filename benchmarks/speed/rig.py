"""The stand-in model, an embedded cluster that runs the workload on it, and the peers' environments."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from workload import CALLS, GOAL, INSTRUCTIONS, MODEL

from rolecall.config import cache_folder

HERE = Path(__file__).parent.absolute()
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from support.cluster import Cluster  # noqa: E402

SETTINGS = f"""
[roles.reader]
prompt = "{INSTRUCTIONS}"
tools = ["workload:read_note"]
max_steps = {CALLS + 20}

[models."openai:{MODEL}"]
summarise_after = 10_000_000  # no framework is to shorten a transcript
"""
BUILT_IN = ("researcher", "developer", "tester", "reviewer")
# CrewAI's pins clash with the others'.
ENVIRONMENTS = {
    "crewai": ["crewai"],
    "others": [
        *("langgraph", "langchain", "langchain-openai", "langgraph-checkpoint-sqlite"),
        *("openai-agents", "pydantic-ai-slim[openai]"),
    ],
}


class StandIn(ExitStack):
    def __init__(self, latency):
        super().__init__()
        command = [sys.executable, HERE / "standin.py", str(latency)]
        process = self.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.callback(process.kill)
        self.url = process.stdout.readline().strip() + "/v1"

    def tally(self):
        return httpx.get(f"{self.url}/tally", trust_env=False, timeout=60).json()


class Rig(ExitStack):
    def __init__(self, latency, *up, settings=""):
        super().__init__()
        self.model = self.enter_context(StandIn(latency))
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        variables = {"PYTHONPATH": str(HERE), "ROLECALL_MODEL": f"openai:{MODEL}"}
        self.cluster = Cluster(folder, self.model.url, settings, **variables)
        self.callback(self.cluster.stop)
        started = time.monotonic()
        self.cluster.run("up", "--detach", *up)
        self.start_seconds = time.monotonic() - started
        self.client = self.enter_context(self.cluster.client())
        self.processes = self.cluster.processes()

    def cpu(self):
        """Of every process of the cluster, Redis and Chroma included, and of this one, which submits."""
        return time.process_time() + sum(sum(process.cpu_times()[:4]) for process in self.processes)

    def megabytes(self):
        return sum(process.memory_full_info().pss for process in self.processes) / 1e6

    def pin_workers(self):
        """Each to a core of its own, as `taskset --all-tasks` does."""
        workers = self.client.queues().roles["reader"].workers
        for worker, core in zip(workers, os.sched_getaffinity(0), strict=False):
            for thread in psutil.Process(worker.pid).threads():
                os.sched_setaffinity(thread.id, {core})

    def measure(self, rows, calls, **options):
        """`seconds` runs from the first model request to the last reply, `whole` from submit to results."""
        before, started = self.cpu(), time.monotonic()
        with self._peak() as sizes:
            results = self.client.wait(self.client.submit_batch(rows, **{"no_memory": True} | options))
        figures = {"whole": time.monotonic() - started, "cpu": self.cpu() - before, **self.model.tally()}
        assert {result.state for result in results} == {"succeeded"}, {result.error for result in results}
        assert figures["calls"] == calls, figures
        return figures | {"mb": max(sizes), "processes": len(self.processes)}

    def agents(self, count, **options):
        return self.measure([{"goal": GOAL}] * count, count * CALLS, mode="react", role="reader", **options)

    @contextmanager
    def _peak(self):
        """Resident memory counts shared pages in each process, but is cheap enough to read during a run."""
        done, sizes = threading.Event(), []

        def watch():
            while True:
                with suppress(psutil.Error):
                    sizes.append(sum(process.memory_info().rss for process in self.processes) / 1e6)
                if done.wait(1):
                    return

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield sizes
        finally:
            done.set()
            watcher.join()


def readers(latency, agents, processes=2):
    """A cluster with a slot for each agent, and no other role."""
    idle = [f"{role}=0" for role in BUILT_IN]
    return Rig(
        latency, f"reader={processes}", *idle, "--concurrency", -(-agents // processes), settings=SETTINGS
    )


def run_peer(name, latency, agents, seconds=150):
    """None if it does not finish in time."""
    python = _environment("crewai" if name == "CrewAI" else "others")
    plain = {name: os.environ[name] for name in ("PATH", "HOME", "LONG_TRANSCRIPTS") if name in os.environ}
    with StandIn(latency) as model, suppress(subprocess.TimeoutExpired):
        command = [python, HERE / "peers.py", name, model.url, str(agents)]
        done = subprocess.run(command, env=plain, stdout=subprocess.PIPE, check=True, timeout=seconds)
        figures = json.loads(done.stdout.splitlines()[-1]) | model.tally()
        assert figures["calls"] == agents * CALLS, figures
        return figures
    return None


def _environment(name):
    folder = cache_folder() / f"peers-{name}"
    python = folder / "bin/python"
    if not (folder / "complete").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        installer = ["uv", "pip", "install", "--compile-bytecode", "--python", python]
        installer = installer if shutil.which("uv") else [python, "-m", "pip", "install"]
        subprocess.run([*installer, "--quiet", *ENVIRONMENTS[name]], check=True)
        (folder / "complete").touch()
    return python
