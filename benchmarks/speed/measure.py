"""The speed figures in docs/benchmarks.md. Run it on an idle machine; all of it takes about 30 minutes.

.venv/bin/python benchmarks/speed/measure.py [throughput] [waiting] [crowd] [chain] [growth] [idle]
LONG_TRANSCRIPTS=1 .venv/bin/python benchmarks/speed/measure.py long
"""

import statistics
import sys
import time

import psutil
from chart import draw
from peers import PEERS
from rig import HERE, Rig, readers, run_peer
from workload import CALLS, IS_LONG

RUNS = 3
ROUNDS = 9
"""A run of 100 agents takes Rolecall a second, in which a shared host may give it half its usual speed."""


def middle(runs, name="seconds"):
    """The median run, and the range of all."""
    ordered = sorted(runs, key=lambda run: run[name])
    return ordered[len(ordered) // 2] | {"range": (ordered[0][name], ordered[-1][name])}


def ours(latency, agents, processes=2, pinned=False, **options):
    """On a new cluster each time, as each peer starts in a new process."""
    with readers(latency, agents, processes) as rig:
        if pinned:
            rig.pin_workers()
        return rig.agents(agents, **options)


def show(name, run, ideal=None):
    if not run:
        return print(f"{name}: did not finish", flush=True)
    calls, seconds = run["calls"], run["seconds"]
    low, high = run.get("range", (seconds, seconds))
    parts = [
        f"{seconds:.2f} s ({low:.2f} to {high:.2f}), {seconds / ideal:.2f} times the ideal"
        if ideal
        else f"{calls / seconds:.0f} calls/s ({calls / high:.0f} to {calls / low:.0f})",
        f"{run['cpu'] / calls * 1000:.2f} ms of CPU a call",
        f"{run['mb']:.0f} MB in {run['processes']} processes",
        f"{run['most_open']} calls at once, of {run['received'] / calls / 1000:.0f} kB each",
        f"{run['whole']:.2f} s from submit to results" if "whole" in run else f"version {run['version']}",
    ]
    return print(f"{name}: {'; '.join(parts)}", flush=True)


def throughput():
    """100 agents and no latency. The contenders take turns, so that a slow minute falls on all."""
    contenders = {
        "Rolecall": lambda: ours(0, 100),
        "Rolecall, one worker": lambda: ours(0, 100, processes=1),
        "Rolecall, memory on": lambda: ours(0, 100, no_memory=False),
        "Rolecall, workers pinned": lambda: ours(0, 100, pinned=True),
    } | {name: lambda name=name: run_peer(name, 0, 100) for name in PEERS}
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    medians = {name: middle([each[name] for each in rounds]) for name in contenders}
    for name, run in medians.items():
        show(name, run)
    rates = {name: run["calls"] / run["seconds"] for name, run in medians.items()}
    print(f"{rates['Rolecall'] / max(map(rates.get, PEERS)):.1f} times the fastest peer")
    (HERE.parents[1] / "docs/images/throughput.svg").write_text(
        draw("Model calls a second, 100 agents", rates)
    )


def long():
    """10 agents of 60 steps, once each. Rolecall shows a model at most 12,000 characters of an output."""
    show("Rolecall", ours(0, 10))
    for name in PEERS:
        show(name, run_peer(name, 0, 10))


def waiting():
    """500 agents and calls of 1 s. Each peer runs once."""
    show("Rolecall", middle([ours(1, 500) for _ in range(RUNS)]), ideal=CALLS)
    show("Rolecall, memory on", ours(1, 500, no_memory=False), ideal=CALLS)
    for name in PEERS:
        show(name, run_peer(name, 1, 500), ideal=CALLS)


def crowd():
    """5,000 agents and calls of 10 s, once."""
    show("Rolecall", ours(10, 5000), ideal=CALLS * 10)


def plan_of(size, chained):
    tasks = [
        {
            "id": f"t{n}",
            "role": "researcher",
            "instruction": "Think.",
            "needs": [f"t{n - 1}"] * (chained and n > 0),
        }
        for n in range(size)
    ]
    return {"tasks": tasks, "answer": f"t{size - 1}"}


def chain():
    """20 tasks in a row with one call of 0.2 s each, from submit to result."""
    runs = []
    for _ in range(RUNS):
        with Rig(0.2) as rig:
            run = rig.measure([{"goal": "Think."}], 20, plan=plan_of(20, chained=True))
            runs.append(run | {"seconds": run["whole"]})
    show("Rolecall", middle(runs), ideal=4)


def growth():
    """The cost of a job with 10,000 queued and of a task in a plan of 200, against a tenth of each."""

    def backlog(rig, size):
        return rig.measure([{"goal": "Think."}] * size, size, mode="react", role="researcher")

    def plans(chained):
        def run(rig, size):
            """2,000 tasks in all, one job at a time."""
            plan = plan_of(size, chained)
            runs = [rig.measure([{"goal": "Think."}], size, plan=plan) for _ in range(2000 // size)]
            return {name: sum(each[name] for each in runs) for name in ("cpu", "whole", "calls")}

        return run

    for name, run, size in (
        ("job", backlog, 10_000),
        ("chained task", plans(True), 200),
        ("parallel task", plans(False), 200),
    ):
        with Rig(0) as rig:
            run(rig, 20)
            small, large = run(rig, size // 10), run(rig, size)
        for figure in ("cpu", "whole"):
            few, many = (each[figure] / each["calls"] * 1000 for each in (small, large))
            print(f"{name}, {figure}: {few:.2f} ms at {size // 10}, {many:.2f} at {size}: {many / few:.2f}")


def idle():
    """The default embedded cluster: `up --detach`, and then 30 s of nothing."""
    seconds = []
    for _ in range(RUNS):
        with Rig(0) as rig:
            seconds.append(rig.start_seconds)
    with Rig(0) as rig:
        time.sleep(5)
        before = rig.cpu()
        time.sleep(30)
        share = (rig.cpu() - before) / 30
        print(f"up in {statistics.median(seconds):.1f} s; {share:.1%} of one core while idle")
        print(f"{rig.megabytes():.0f} MB in {len(rig.processes)} processes")


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in ((long,) if IS_LONG else (throughput, waiting, crowd, chain, growth, idle))
    }
    if set(sys.argv[1:]) - parts.keys():
        sys.exit(__doc__)
    print(f"{psutil.cpu_count()} cores, Python {sys.version.split()[0]}")
    for name in sys.argv[1:] or parts:
        print(f"\n{name}: {parts[name].__doc__}", flush=True)
        parts[name]()
