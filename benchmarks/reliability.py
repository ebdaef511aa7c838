"""The figures on reliability in docs/benchmarks.md, from real processes and the tests' scripted model.

.venv/bin/python benchmarks/reliability.py storm|resume|memory|submit
"""

import shutil
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cluster import Cluster, eventually
from support.fleet import Fleet
from support.model_server import ModelServer, call
from support.redis_server import RedisServer
from support.scripts import default, git, project, write
from support.storm import Storm

RELEASE = "60829bf"
ASK = {"role": "researcher", "no_memory": True}


def storm(folder):
    """It needs root, the runners from .ci/runners, and a clone that has the first release's commit."""
    git(Path(__file__).parents[1], "archive", "--output", folder / "release.tar", RELEASE)
    shutil.unpack_archive(folder / "release.tar", folder / "release")
    with Storm(
        folder, seed=2026, lease=10, copies=2, fsync="everysec", release=folder / "release"
    ) as weather:
        audit = weather.run(count=1000, faults=130, seconds=7200)
    print(audit)
    sys.exit(bool(audit.wrong) or audit.repeated > audit.in_flight)


def resume(folder, kills=8):
    """Seconds from a worker's SIGKILL until another asks the model for the step that was in flight."""
    asked, seconds = threading.Semaphore(0), []

    def respond(request):
        if not request.step:
            return write("a.txt", "x")
        asked.release()
        time.sleep(3)
        return default(request)

    with (
        ModelServer(respond) as model,
        RedisServer(folder / "redis") as redis,
        Fleet(folder, model.url, redis.url) as fleet,
        fleet.client() as client,
    ):
        workers = {each.key: each for each in fleet.up("manager", *["developer"] * (kills + 1))}
        for number in range(kills):
            job = client.submit("Go.", role="developer", no_memory=True)
            asked.acquire()
            time.sleep(number / kills)  # across the heartbeat's second
            workers[model.requests[-1].headers["authorization"].split()[1]].kill()
            killed = time.monotonic()
            asked.acquire()
            seconds.append(time.monotonic() - killed)
            assert job.wait().state == "succeeded"
    print(f"from {min(seconds):.1f} to {max(seconds):.1f} s in {kills} kills")


def memory(folder, batches=20, size=500):
    """With keep_jobs = 1000. Each batch has a snapshot of its own, and each job makes three calls."""

    def respond(request):
        model.requests.clear()
        return call("read_file", path=f"{request.step}.txt") if request.step < 2 else default(request)

    with (
        ModelServer(respond) as model,
        RedisServer(folder / "redis") as redis,
        Fleet(folder, model.url, redis.url, ROLECALL_KEEP_JOBS="1000") as fleet,
        fleet.client() as client,
    ):
        members = fleet.up("manager", "researcher", "researcher")
        print("jobs  kept  keys  Redis MB  manager MB  workers MB")
        for batch in range(1, batches + 1):
            repo = project(folder / f"repo{batch}", {f"{n}.txt": f"Batch {batch}.\n" * 100 for n in range(2)})
            results = client.wait(client.submit_batch([{"goal": "Read."}] * size, repo=repo, **ASK))
            assert {result.state for result in results} == {"succeeded"}
            if batch % 4 == 0:
                eventually(lambda: redis.client.zcard("rolecall:jobs") <= 1000, 120)
                sizes = [psutil.Process(member.pid).memory_info().rss / 1e6 for member in members]
                sizes.insert(0, redis.client.info()["used_memory"] / 1e6)
                counts = (batch * size, redis.client.zcard("rolecall:jobs"), redis.client.dbsize())
                print(*counts, *(f"{each:.1f}" for each in sizes), sep="  ", flush=True)


def submit(folder):
    """Milliseconds for one submission to be on disk."""
    idle = [f"{role}=0" for role in ("manager", "researcher", "developer", "tester", "reviewer")]

    def measure(name, **variables):
        (folder / name).mkdir()
        cluster, seconds = Cluster(folder / name, "http://127.0.0.1/unused", **variables), []
        cluster.run("up", "--detach", *idle)
        with cluster.client() as client:
            for _ in range(21):
                started = time.monotonic()
                client.submit("Go.", **ASK)
                seconds.append(time.monotonic() - started)
        cluster.stop()
        print(f"{name}: median {statistics.median(seconds) * 1000:.0f} ms")

    measure("embedded")
    for policy in ("everysec", "always"):
        with RedisServer(folder / f"redis-{policy}", f"appendfsync {policy}") as redis:
            measure(policy, ROLECALL_REDIS_URL=redis.url)


if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (storm, resume, memory, submit)}
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks.get("".join(sys.argv[1:]), lambda _: sys.exit(__doc__))(Path(scratch))
