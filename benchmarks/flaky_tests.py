"""Measures how often a test that passes half the time misleads a job, on the real pytest.

.venv/bin/python benchmarks/flaky_tests.py [JOBS]

It runs JOBS patches that change no behaviour (200 by default), and half as many right ones. The model is
scripted. Each job prints the totals so far.
"""

import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cluster import Cluster
from support.model_server import ModelServer
from support.scripts import BROKEN, FIXED, TESTS, project, script, write

# The flaky test runs the changed line, so that only the repeats can tell it from a deciding one.
COIN = "\n\ndef test_coin():\n    import random\n    assert add(0, 0) == random.randrange(2)\n"
PATCH = FIXED.replace("a + b", "b + a")
OPTIONS = {
    "test": "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=. pytest -q",
    "mode": "react",
    "rounds": 0,
    "no_memory": True,
}


def measure(folder, jobs):
    repos = {
        kind: project(folder / kind, {"calc.py": code, "test_calc.py": TESTS + COIN})
        for kind, code in (("no-op", FIXED), ("right", BROKEN))
    }
    endings, runs = {kind: Counter() for kind in repos}, {kind: [] for kind in repos}
    with ModelServer() as model:
        model.respond = script(main=[write("calc.py", PATCH)])
        cluster = Cluster(folder, model.url)
        try:
            cluster.run("up", "--detach")
            with cluster.client() as client:
                for kind in ("no-op", "right", "no-op") * (jobs // 2):
                    job = client.submit("Do it.", repo=repos[kind], **OPTIONS)
                    result = job.wait()
                    endings[kind][f"{result.state}, {result.label}"] += 1
                    runs[kind].append(sum(event.action == "test" for event in job.events()))
                    cost = f"median of {statistics.median(runs[kind]):g} runs, at most {max(runs[kind])}"
                    print(f"{kind}: {dict(endings[kind])}; {cost}", flush=True)
        finally:
            cluster.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 200)
