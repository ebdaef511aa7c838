"""Jobs of a real size on a repository that moves, with a real embedded cluster and a scripted model.

.venv/bin/python benchmarks/real_jobs.py moving|crowded|soak|streams

The repository is made up, from a seed: 80 MB in 4,000 files. pip installs 300 MB of dependencies for it.
"""

import asyncio
import itertools
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rolecall.files.cache import size_of
from support.cache import cache_with_downloads_only
from support.cluster import Cluster, eventually
from support.model_server import ModelServer, call
from support.scripts import BROKEN, FIXED, TESTS, default, git, project, shell, write
from support.served import Served

FIX = {"role": "developer", "no_memory": True}


def source_text(chance, size):
    """It compresses about as source code does."""
    words = [
        f"{name}_{chance.randrange(40)}" for name in chance.choices(["value", "item", "count", "path"], k=50)
    ]
    return "".join("    {} = {}({}, {})\n".format(*chance.choices(words, k=4)) for _ in range(size // 42))


def make_repo(folder, files=4000, size=20_000):
    chance = random.Random(1)
    sources = {f"lib/d{number % 80}/f{number}.txt": source_text(chance, size) for number in range(files)}
    return project(folder / "repo", sources | {"calc.py": BROKEN, "test_calc.py": TESTS})


def make_setup(folder, files=15_000):
    """Returns the command that installs a wheel of 20 kB a file."""
    chance, wheel = random.Random(2), folder / "wheels/bulk-1-py3-none-any.whl"
    wheel.parent.mkdir()
    with zipfile.ZipFile(wheel, "w") as archive:
        for number in range(files):
            archive.writestr(f"bulk/d{number % 500}/f{number}.bin", chance.randbytes(20_000))
        archive.writestr("bulk-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: bulk\nVersion: 1\n")
        archive.writestr(
            "bulk-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("bulk-1.dist-info/RECORD", "")
    return f"pip install --no-index {wheel}"


def commit_a_line(repo, number):
    with (repo / f"lib/d{number % 80}/f{number % 80}.txt").open("a") as file:
        file.write(f"line {number}\n")
    git(repo, "commit", "-qam", f"Add line {number}")


def working(steps):
    """Reads and runs commands for that many steps, with outputs of 10 to 30 kB, and then mends the bug."""

    taken = defaultdict(itertools.count)  # a request does not tell, once its early steps are summed up

    def respond(request):
        if request.role != "developer" or "/" in request.task or (step := next(taken[request.job])) > steps:
            return default(request)
        if step == steps:
            return write("calc.py", f"{FIXED}# {request.job}\n")
        path, size = f"lib/d{step}/f{step}.txt", 10_000 + 20_000 * step // steps
        return (
            shell(f"cat {path} lib/d0/f0.txt | head -c {size}") if step % 2 else call("read_file", path=path)
        )

    return respond


class Bench:
    def __init__(self, cluster, client, model):
        self.cluster, self.client, self.model = cluster, client, model
        self.store = client._services.store
        self.cache = Path(cluster.environment["XDG_CACHE_HOME"], "rolecall")

    def settle(self):
        eventually(lambda: not self.store.offloader.count_waiting(), 120)

    def redis_bytes(self):
        """Counts the keys, as the server's own total also has its connections' buffers."""
        with self.store.connection.client() as redis:
            return sum(redis.memory_usage(key, samples=0) or 0 for key in redis.scan_iter(count=1000))

    def stored_bytes(self, *kinds):
        files = (self.cluster.home / "storage/rolecall").iterdir()
        return sum(file.stat().st_size for file in files if file.name.startswith(kinds))


@contextmanager
def bench(folder, respond, settings=""):
    (folder / "wheels").mkdir(exist_ok=True)
    settings = f'sandbox_read = ["{folder}/wheels"]\n{settings}'
    with ModelServer(respond) as model:
        cluster = Cluster(
            folder, model.url, settings, XDG_CACHE_HOME=cache_with_downloads_only(folder / "cache")
        )
        try:
            cluster.run("up", "--detach")
            with cluster.client() as client:
                yield Bench(cluster, client, model)
        finally:
            cluster.stop()


def seconds_of(action):
    started = time.monotonic()
    action()
    return time.monotonic() - started


def moving(folder, jobs=6):
    """A commit before each job, and 60 steps in each. The first job pays for the snapshot and the setup."""
    repo, setup, rows = make_repo(folder), make_setup(folder), []
    git(repo, "gc", "-q")
    with bench(folder, working(59)) as on:
        for number in range(jobs):
            commit_a_line(repo, number)
            time.sleep(2)
            clone = seconds_of(lambda: git(folder, "clone", "-q", repo, "clone"))
            shutil.rmtree(folder / "clone")
            before = (
                [on.stored_bytes("snapshot", "log"), on.stored_bytes("j"), on.redis_bytes()]
                if number
                else [0] * 3
            )
            started = time.time()
            job = on.client.submit("Fix add.", repo=repo, setup=setup, **FIX)
            submitted = time.time() - started
            result = job.wait()
            assert result.verified, result.error
            events = list(job.events())
            first = {event.action: event.time for event in reversed(events)}
            to_call = first["reply"] - started - (first["report"] - first["test"])
            on.settle()
            after = [on.stored_bytes("snapshot", "log"), on.stored_bytes("j"), on.redis_bytes()]
            files, rest, ram = (new - old for old, new in zip(before, after, strict=True))
            rows.append((files, rest, ram, submitted, to_call, clone, result.ended - started))
            on.model.requests.clear()
        print(f"The cache has {size_of(on.cache) / 1e6:.0f} MB.")
    print("bytes of files, of the job, in Redis; seconds to submit, to the first call, to clone, in all")
    for name, row in (
        ("First", rows[0]),
        ("Later, median", map(statistics.median, zip(*rows[1:], strict=True))),
    ):
        print(f"{name}:", *(f"{each:,.2f}".removesuffix(".00") for each in row), sep="  ")


def crowded(folder):
    """Eight jobs at once, whose suite keeps every core busy for 4 s and may take 6."""
    repo, setup = make_repo(folder), make_setup(folder)
    spin = "python -c 'import time\nwhile time.process_time() < 4: pass'"
    test = f"for _ in $(seq $(nproc)); do {spin} & done; wait; python -m pytest -q"
    with bench(folder, working(0)) as on:
        jobs = on.client.submit_batch(
            [{"goal": "Fix add."}] * 8, repo=repo, setup=setup, test=test, test_timeout=6, **FIX
        )
        seconds = seconds_of(lambda: on.client.wait(jobs))
        results = on.client.wait(jobs)
        reworked = sum(each.measures.rework_rounds for each in results)
        print(
            f"{sum(each.verified for each in results)} of 8 verified in {seconds:.0f} s; {reworked} reworked"
        )
        print(f"The cache has {size_of(on.cache) / 1e6:.0f} MB.")


def soak(folder, jobs=2000, at_once=4, cap=200):
    """A commit before each job, on 4 MB of files with 6 MB of dependencies, and a cache of 200 MB."""
    repo, setup = make_repo(folder, files=400, size=10_000), make_setup(folder, files=300)
    options = {"repo": repo, "setup": setup, "test": "grep -q 'a + b' calc.py"}
    with bench(folder, working(2), f'cache_size = "{cap}MB"\ntest_repeats = 0') as on:
        processes, sent, most, started = on.cluster.processes(), [], 0, time.monotonic()
        print("jobs, seconds; MB of Redis's keys, of all processes, of the storage, of the cache at most")
        for number in range(1, jobs + 1):
            commit_a_line(repo, number)
            sent.append(on.client.submit("Fix add.", **options, **FIX))
            if len(sent) == at_once:
                assert (result := sent.pop(0).wait()).verified, result.error
            on.model.requests.clear()
            if number % 20 == 0:
                most = max(most, size_of(on.cache))
            if number % (jobs // 10) == 0:
                resident = sum(each.memory_full_info().pss for each in processes)
                sizes = (on.redis_bytes(), resident, on.stored_bytes(""), most)
                print(
                    number,
                    f"{time.monotonic() - started:.0f}",
                    *(f"{each / 1e6:.1f}" for each in sizes),
                    flush=True,
                )
        print(f"{len(list(on.cache.glob('install/*/record.json')))} setups are in the cache.")


def streams(folder, count=500):
    """The share of a core that the HTTP server takes for idle event streams."""
    release = threading.Event()

    async def listen(served, path):
        reader, writer = await asyncio.open_connection(served.base_url.host, served.base_url.port)
        writer.write(
            f"GET {path}/events HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {served.token}\r\n\r\n".encode()
        )
        assert b" 200 " in await reader.readline()
        return writer

    async def main(served, paths):
        writers = [await listen(served, path) for path in paths]
        server = psutil.Process(served.process.pid)
        await asyncio.sleep(5)
        server.cpu_percent()
        await asyncio.sleep(60)
        print(f"{len(writers)} streams: {server.cpu_percent():.1f}% of a core")

    with bench(folder, lambda request: release.wait() and default(request)) as on:
        served = Served(on.cluster)
        asyncio.run(main(served, [served.submit(mode="react") for _ in range(count)]))
        release.set()


if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (moving, crowded, soak, streams)}
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks.get("".join(sys.argv[1:]), lambda _: sys.exit(__doc__))(Path(scratch))
