"""Figures for the docs, from a real embedded cluster and the tests' scripted model.

.venv/bin/python benchmarks/cluster.py workspaces|rates|budget|path|cancel|candidates|latency|waiters
"""

import asyncio
import statistics
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rolecall import AsyncClient, Role
from support.cluster import Cluster, eventually
from support.model_server import ModelServer, Raw, call, http_error, say
from support.scripts import FIXED, default, plan, project, shell, task, write

RUNS = 5


@contextmanager
def running(respond, *up, settings=""):
    with tempfile.TemporaryDirectory() as folder, ModelServer(respond) as model:
        cluster = Cluster(Path(folder), model.url, settings)
        try:
            cluster.run("up", "--detach", *up)
            with cluster.client() as client:
                yield client, model, cluster
        finally:
            cluster.stop()


def median_of(measure):
    measure()  # warms the worker and its cache
    figures = [measure() for _ in range(RUNS)]
    return f"median {statistics.median(figures):.2f}, from {min(figures):.2f} to {max(figures):.2f}"


def workspaces():
    """Seconds from a task's assignment until it has read its first file."""

    def measure():
        job = client.submit("Read.", repo=repo, role="researcher", no_memory=True)
        job.wait()
        times = {event.action: event.time for event in job.events()}
        return times["tool"] - times["assign"]

    with running(
        lambda request: default(request) if request.step else call("read_file", path="d0/f0.py")
    ) as (client, _, cluster):
        for count in (1000, 10_000):
            files = {f"d{number % 100}/f{number}.py": f"value = {number}\n" * 200 for number in range(count)}
            repo = project(cluster.folder / str(count), files)
            print(f"{count} files: {median_of(measure)} s")


def rates(per_second=20):
    """Four worker processes, 200 jobs of two calls, and a server that enforces its limit each second."""
    admitted, lock, refused = deque(), threading.Lock(), []

    def respond(request):
        with lock:
            while admitted and admitted[0] < time.monotonic() - 1:
                admitted.popleft()
            if len(admitted) >= per_second:
                refused.append(request)
                return http_error(429, "Slow down.", {"retry-after": "1"})
            admitted.append(time.monotonic())
        return default(request) if request.step else call("list_files")

    settings = f'[models."openai:scripted"]\nrequests_per_minute = {per_second * 60}'
    with running(respond, "researcher=4", settings=settings) as (client, model, _):
        started = time.monotonic()
        results = client.wait(client.submit_batch([{"goal": "Go."}] * 200, mode="react", no_memory=True))
        done = sum(result.state == "succeeded" for result in results)
        print(
            f"{done} jobs succeeded in {time.monotonic() - started:.1f} s;"
            f" {len(refused)} of {len(model.requests)} refused"
        )


def budget(tokens=100_000):
    """The share of a token budget that twenty parallel tasks use, by the server's count."""

    def respond(request):
        time.sleep(0.1)
        return call("list_files", path=f"d{request.step}").but(usage=(len(request.raw) // 4, 300))

    def measure():
        model.requests.clear()
        tasks = [task(f"t{number}", "researcher") for number in range(20)]
        client.submit("Go.", plan=plan(*tasks), max_tokens=tokens, no_memory=True).wait()
        return sum(len(request.raw) // 4 + 300 for request in model.requests) / tokens * 100

    with running(respond, "researcher=3") as (client, model, _):
        print(f"{median_of(measure)} %")


def path():
    """An uneven graph against its critical path of six calls of 1 s. Level by level, it would take nine."""
    calls = {"slow": 4, "a": 1, "b": 1, "c": 2, "d": 1, "side": 1, "end": 1}
    needs = {"b": ["a"], "c": ["b"], "d": ["c"], "side": ["a"], "end": ["slow", "d", "side"]}

    def respond(request):
        time.sleep(1)
        return (
            call("list_files", path=f"d{request.step}")
            if request.step + 1 < calls[request.task]
            else default(request)
        )

    def measure():
        tasks = [task(name, "researcher", *needs.get(name, ())) for name in calls]
        result = client.submit("Go.", plan=plan(*tasks, answer="end")).wait()
        return (result.ended - result.created) / 6

    with running(respond) as (client, _, _):
        print(f"{median_of(measure)} times the critical path")


def cancel():
    """Seconds from `cancel` until a model's stream is closed and a command has ended."""
    closed = threading.Event()

    def endless():
        try:
            while True:
                time.sleep(0.02)
                yield b": waiting\n\n"
        finally:
            closed.set()

    def sleeping():
        children = cluster.process("rolecall_workers developer").children(recursive=True)
        return [child for child in children if child.is_running() and child.name() == "sleep"]

    def measure():
        closed.clear()
        job = client.submit(
            "Go.", plan=plan(task("talk", "researcher"), task("work", "developer")), no_memory=True
        )
        [command] = eventually(sleeping)
        started = time.monotonic()
        job.cancel()
        eventually(lambda: closed.is_set() and not command.is_running())
        return time.monotonic() - started

    def respond(request):
        return (
            Raw(endless(), headers={"content-type": "text/event-stream"})
            if request.task == "talk"
            else shell("sleep 60")
        )

    with running(respond) as (client, _, cluster):
        print(f"{median_of(measure)} s")


def candidates():
    """A fix by four distinct candidates against one. Each reads, writes, tests and ends, in calls of 1 s."""

    def respond(request):
        time.sleep(1)
        steps = [
            call("read_file", path="calc.py"),
            write("calc.py", f"{FIXED}# {request.task}\n"),
            shell("pytest -q"),
        ]
        return steps[request.step] if request.step < len(steps) else default(request)

    def seconds(count):
        started = time.monotonic()
        assert (
            client.submit("Fix add.", repo=repo, mode="react", candidates=count, no_memory=True)
            .wait()
            .verified
        )
        return time.monotonic() - started

    def calls_beyond_the_developers():
        model.requests.clear()
        assert client.submit("Fix add.", repo=repo).wait().verified
        return sum(request.role != "developer" for request in model.requests)

    with running(respond) as (client, model, cluster):
        repo = project(cluster.folder / "repo")
        print(f"Calls of auto beyond the developer's own: {calls_beyond_the_developers()}")
        print(f"One candidate: {median_of(lambda: seconds(1))} s")
        print(f"Four against one: {median_of(lambda: seconds(4) / seconds(1))} times")


def latency(jobs=200, thinking=0.05):
    """What a one-call job adds to the model's own time, from the call of `submit`."""

    def measure(streams, **options):
        started = time.perf_counter()
        job = client.submit("Hello.", role="greeter", **options)
        if streams:
            next(chunk for chunk in job.stream() if chunk.text)
        else:
            job.wait()
        added = time.perf_counter() - started - thinking
        job.wait()
        time.sleep(0.05)
        return added * 1000

    with (
        running(lambda request: time.sleep(thinking) or say("Hello.")) as (_, _, cluster),
        cluster.client(roles=[Role("greeter", "Greet.")]) as client,
    ):
        for streams, entries in ((True, None), (False, None), (False, 0), (False, 100)):
            for number in range(entries or 0):
                client.memory.add(f"Customer {number} has ordered a kettle.")
            figures = [measure(streams, no_memory=entries is None) for _ in range(jobs)]
            median, high = statistics.median(figures), statistics.quantiles(figures, n=20)[-1]
            what = f"{'First token' if streams else 'Result'}, entries in memory: {entries}"
            print(f"{what}: median {median:.1f} ms, 95th percentile {high:.1f} ms")


def waiters(count=1000):
    """The threads and the processor time of a program that awaits many jobs."""
    release = threading.Event()

    async def main():
        async with AsyncClient() as client:
            jobs = await client.submit_batch([{"goal": "Go."}] * count, mode="react", no_memory=True)
            before, waiting = set(threading.enumerate()), asyncio.gather(*(job.wait() for job in jobs))
            await asyncio.sleep(5)
            used = time.process_time()
            await asyncio.sleep(60)
            share = (time.process_time() - used) / 60
            added = [each for each in set(threading.enumerate()) - before if "request" not in each.name]
            print(f"{len(added)} more thread, {share:.1%} of a core")
            release.set()
            print(f"{sum(result.state == 'succeeded' for result in await waiting)} succeeded")

    with running(lambda request: release.wait() and default(request)):
        asyncio.run(main())


if __name__ == "__main__":
    benchmarks = {
        function.__name__: function
        for function in (workspaces, rates, budget, path, cancel, candidates, latency, waiters)
    }
    benchmarks.get("".join(sys.argv[1:]), lambda: sys.exit(__doc__))()
