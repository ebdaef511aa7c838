"""Runs of the tests take turns on a host, and none is made twice."""

import signal
from itertools import pairwise

import pytest

from support.cluster import eventually
from support.fleet import Fleet
from support.scripts import default, project, shell, write

FIX = {"role": "developer", "no_memory": True}
TIMED = "echo from $(date +%s.%N); sleep 0.7; echo to $(date +%s.%N); grep -q right value.txt"


def fixing(request):
    is_first = request.role == "developer" and not request.step
    return write("value.txt", f"right {request.job}\n") if is_first else default(request)


@pytest.fixture
def repo(tmp_path, model):
    model.respond = fixing
    return project(tmp_path / "repo", {"value.txt": "wrong\n"})


def fleet_with(settings, redis, model, tmp_path):
    return Fleet(tmp_path / "fleet", model.url, redis.url, settings, ROLECALL_LEASE_SECONDS="3")


def span_of(run):
    return tuple(float(line.split()[1]) for line in run.output.splitlines())


def test_runs_take_turns_across_workers_and_their_wait_is_shown_and_not_counted(redis, model, repo, tmp_path):
    with fleet_with("parallel_runs = 1", redis, model, tmp_path) as fleet, fleet.client() as client:
        cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        fleet.ready(*(fleet.join(role, **cache) for role in ("manager", "developer", "developer")))
        jobs = client.submit_batch([{"goal": "Fix."}] * 6, repo=repo, test=TIMED, test_timeout=3, **FIX)
        eventually(lambda: client.queues().roles["developer"].waiting_for.get("cores", 0) > 1)
        eventually(lambda: any("Waiting for cores on" in "".join(job.status().notices) for job in jobs))
        results = client.wait(jobs, 120)
        assert all(result.verified for result in results)
        spans = sorted(span_of(result.tests_after.run) for result in results)
        assert all(earlier[1] < later[0] for earlier, later in pairwise(spans))
        assert len({result.tests_before.output for result in results}) == 1
        assert not client.queues().roles["developer"].waiting_for

        later = client.submit("Fix.", repo=repo, test=TIMED, test_timeout=3, **FIX).wait(60)
        assert later.tests_before.output != results[0].tests_before.output


@pytest.mark.slow
def test_a_frozen_worker_loses_its_cores_and_a_light_command_needs_none(redis, model, repo, tmp_path):
    with fleet_with("parallel_runs = 1", redis, model, tmp_path) as fleet, fleet.client() as client:
        *_, frozen = fleet.up("manager", "developer", "tester")
        stuck = client.submit("Hold the core.", repo=repo, test="sleep 100", **FIX | {"role": "tester"})
        eventually(lambda: any(event.action == "test" for event in stuck.events()))
        model.respond = lambda request: default(request) if request.step else shell("echo light")
        light = client.submit("Run something light.", **FIX)
        assert light.wait(60).state == "succeeded"

        model.respond = lambda request: (
            default(request) if request.step else shell("python -m pytest --version")
        )
        heavy = client.submit("Run the tests.", **FIX)
        eventually(lambda: client.queues().roles["developer"].waiting_for == {"cores": 1})
        assert "developer: 1 of the running tasks waits for cores." in fleet.run("queues").stdout
        frozen.send_signal(signal.SIGSTOP)
        assert heavy.wait(60).state == "succeeded"


@pytest.mark.slow
def test_a_run_that_times_out_beside_others_is_made_again_alone(redis, model, repo, tmp_path):
    """The first run of each job's change keeps every core busy until its limit, as if it had been slowed."""
    busy = "touch busy; for _ in $(seq $(nproc)); do (while :; do :; done) & done; wait"
    calm = f"{tmp_path}/readable/calm".replace("pytest", "py?est")  # or the command would pass for pytest
    test = f"grep -q right value.txt || exit 1; [ -e {calm} ] || {{ {busy}; }}"
    (tmp_path / "readable").mkdir()
    settings = f'parallel_runs = 2\nsandbox_read = ["{tmp_path}/readable"]'
    with fleet_with(settings, redis, model, tmp_path) as fleet, fleet.client() as client:
        fleet.up("manager", "developer")
        jobs = client.submit_batch([{"goal": "Fix."}] * 2, repo=repo, test=test, test_timeout=6, **FIX)
        eventually(lambda: len(list(fleet.folder.glob("developer-*/rolecall/folders/*/r/work/busy"))) == 2)
        (tmp_path / "readable/calm").touch()
        for job, result in zip(jobs, client.wait(jobs, 90), strict=True):
            assert (result.verified, result.measures.rework_rounds) == (True, 0)
            assert any("made again alone" in str(event.payload) for event in job.events())
