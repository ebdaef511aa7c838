"""Processes are killed in the middle of a job, and it ends as if they had not been."""

import signal
import threading
from contextlib import suppress

import psutil
import pytest

from support.cluster import eventually
from support.model_server import call
from support.scripts import FIXED, asked, default, finish, project, shell, task, write


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster(ROLECALL_LEASE_SECONDS="4")
    cluster.run("up", "--detach", "tester=0", "reviewer=0")
    return cluster


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


def held_once(model, steps, at):
    """Replies by the step that a request is at, but keeps the first request for step `at` waiting."""
    arrived, let_go = threading.Event(), threading.Event()

    def respond(request):
        if request.step == at and not arrived.is_set():
            arrived.set()
            let_go.wait(60)
            return write("late.txt", "from the attempt that was given up")
        return steps[request.step] if request.step < len(steps) else default(request)

    model.respond = respond
    return arrived, let_go


def developer(client):
    return psutil.Process(client.queues().roles["developer"].workers[0].pid)


def test_a_killed_workers_task_resumes_with_its_files_and_repeats_only_the_call_in_flight(client, model):
    steps = [
        write("a.txt", "one\n"),
        shell("echo $$-$(date +%N) >> a.txt; cat a.txt"),
        call("read_file", path="a.txt"),
    ]
    arrived, _ = held_once(model, steps, at=2)
    job = client.submit("Go.", role="developer", no_memory=True)
    assert arrived.wait(60)
    developer(client).kill()
    result = job.wait(90)
    assert (result.state, result.tasks[0].attempts) == ("succeeded", 2)
    assert [request.step for request in model.requests] == [0, 1, 2, 2, 3]
    assert model.requests[2].body == model.requests[3].body
    assert f"\n{model.requests[4].last}\n" in model.requests[2].last


def test_a_frozen_worker_that_comes_back_can_write_nothing(cluster, client, model):
    arrived, let_go = held_once(model, [write("a.txt", "x")], at=1)
    job = client.submit("Go.", role="developer", no_memory=True)
    assert arrived.wait(60)
    frozen = developer(client)
    frozen.send_signal(signal.SIGSTOP)
    try:
        cluster.run("scale", "developer=2")
        result = job.wait(90)
        let_go.set()
    finally:
        frozen.send_signal(signal.SIGCONT)
    eventually(lambda: len(client.queues().roles["developer"].workers) == 2)
    assert job.status() == result
    assert b"late.txt" not in job.diff()
    assert len(model.requests) == 3


def test_a_command_in_flight_runs_again_from_the_journalled_files(client, model, tmp_path):
    command = "echo half >> a.txt; sleep 4.25; echo whole >> a.txt"
    steps = [write("a.txt", "one\n"), shell(command)]
    model.respond = lambda request: steps[request.step] if request.step < 2 else default(request)
    job, worker = client.submit("Go.", role="developer", no_memory=True), developer(client)
    [sleeping] = eventually(lambda: [each for each in worker.children(recursive=True) if is_sleep(each)])
    worker.kill()
    assert job.wait(90).state == "succeeded"
    assert job.diff().endswith(b"+one\n+half\n+whole\n")
    assert [request.step for request in model.requests] == [0, 1, 2]
    assert not is_sleep(sleeping)


def is_sleep(process):
    with suppress(psutil.Error):
        return process.cmdline() == ["sleep", "4.25"]
    return False


@pytest.mark.parametrize("is_safe", [True, False])
@pytest.mark.slow
def test_a_tool_in_flight_is_repeated_only_if_that_is_safe(fleet, model, tmp_path, is_safe):
    tool, ledger = "support.own_tools:pay_and_crash_once", tmp_path / "ledger"
    fleet.settings.write_text(
        f'[roles.payer]\nprompt = "Pay."\ntools = ["{tool}"]\n'
        f'[tools."{tool}"]\nsafe_to_repeat = {str(is_safe).lower()}\n'
    )
    paying = call("pay_and_crash_once", ledger=str(ledger))
    model.respond = lambda request: default(request) if request.step else paying
    fleet.up("manager", "payer", "payer")
    with fleet.client() as client:
        assert client.submit("Pay.", role="payer", no_memory=True).wait(90).state == "succeeded"
    assert ledger.read_text() == "paid\n" * (1 + is_safe)
    assert ("outcome is unknown" in model.requests[-1].last) != is_safe


def test_sigterm_hands_a_task_back_at_the_next_step_with_nothing_repeated(fleet, model):
    arrived, let_go = held_once(model, [shell("echo once >> ran.txt")], at=1)
    _, leaving = fleet.up("manager", "developer")
    with fleet.client() as client:
        job = client.submit("Go.", role="developer", no_memory=True)
        assert arrived.wait(60)
        leaving.terminate()
        [other] = fleet.up("developer")
        let_go.set()
        assert (job.wait(60).state, leaving.wait(60)) == ("succeeded", 0)
        assert job.diff().count(b"+once") == job.diff().count(b"+from the attempt") == 1
        assert "resend" not in {event.action for event in job.events()}
    asked_by = [(each.step, each.headers["authorization"][7:]) for each in model.requests]
    assert asked_by == [(0, leaving.key), (1, leaving.key), (2, other.key)]


def test_a_job_outlives_its_manager_during_planning_and_redis_during_a_task(cluster, client, model):
    def respond(request):
        if request.task == "plan" and len(asked(model, "plan")) == 1:
            psutil.Process(client.queues().managers[0].pid).kill()
        if request.task == "a" and not request.step:
            cluster.process("-server").kill()
            return call("list_files")
        return finish(tasks=[task("a", "researcher")]) if request.task == "plan" else default(request)

    model.respond = respond
    assert client.submit("Go.", no_memory=True).wait(90).state == "succeeded"
    assert [(request.task, request.step) for request in model.requests] == [
        ("plan", 0),
        ("plan", 0),
        ("a", 0),
        ("a", 1),
    ]


@pytest.mark.slow
def test_a_task_that_keeps_killing_its_worker_fails_and_spares_its_neighbour(new_cluster, model):
    settings = '[roles.risky]\nprompt = "Work."\ntools = ["support.own_tools:crash"]\n'
    cluster, culprit_ended = new_cluster(settings, ROLECALL_LEASE_SECONDS="4"), threading.Event()
    cluster.run("up", "--detach", "researcher=0", "developer=0", "tester=0", "reviewer=0")
    model.respond = lambda request: (
        call("crash") if "Crash." in request.text else culprit_ended.wait(90) and finish()
    )
    with cluster.client() as client:
        neighbour = client.submit("Wait.", role="risky", no_memory=True)
        eventually(lambda: model.requests)
        result = client.submit("Crash.", role="risky", no_memory=True).wait(90)
        culprit_ended.set()
        assert "keeps killing its worker" in result.error
        assert "SIGKILL" in result.error
        assert neighbour.wait(60).state == "succeeded"
    assert any("outcome is unknown" in request.last for request in model.requests)


def test_a_task_that_runs_apart_is_not_blamed_for_an_outage_as_its_process_starts(fleet, redis, model):
    fleet.up("manager")
    with fleet.client() as client:
        job = client.submit("Go.", role="researcher", no_memory=True)
        [attempt] = eventually(lambda: redis.client.keys("rolecall:attempt:*"))
        redis.client.hset(attempt, "crashes", 2)
        worker = psutil.Process(fleet.join("researcher").pid)
        [apart] = eventually(
            lambda: [each for each in worker.children() if "isolation" in str(each.cmdline())]
        )
        redis.stop()
        eventually(lambda: apart.status() == psutil.STATUS_SLEEPING and apart.num_threads() > 1)
        redis.start()
        assert job.wait(90).state == "succeeded"


@pytest.mark.slow
def test_a_choice_survives_the_death_of_a_candidates_worker_and_of_the_reviewer(
    cluster, client, model, tmp_path
):
    cluster.run("scale", "reviewer=1")
    codes = {"fix.1": "def add(a, b):\n    return 5 if a else 0\n", "fix.2": FIXED + "# Longer.\n"}
    victims = {("fix.2", 1): "developer", ("fix", 1): "reviewer"}

    def respond(request):
        if role := victims.pop((request.task, request.step), None):
            psutil.Process(client.queues().roles[role].workers[0].pid).kill()
        first = write("calc.py", codes[request.task]) if request.task in codes else shell("ls")
        return finish(**{"choice": "fix.2"} if request.task == "fix" else {}) if request.step else first

    model.respond = respond
    tasks = {"tasks": [task("fix", "developer", candidates=2)]}
    job = client.submit("Fix add.", repo=project(tmp_path / "repo"), plan=tasks, no_memory=True)
    result = job.wait(120)
    assert (result.verified, result.choices[0].chosen, victims) == (True, "fix.2", {})
    assert [[each.step for each in asked(model, name)] for name in ("fix.2", "fix")] == [[0, 1, 1]] * 2
    assert sum(event.action == "test" and event.task == "fix" for event in job.events()) == 1
