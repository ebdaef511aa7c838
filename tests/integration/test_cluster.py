import json
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
import redis

from support.cluster import KEY, eventually
from support.model_server import say
from support.scripts import default, finish, plan, task


def pids(cluster):
    queues = cluster.json("queues")
    return {role: [worker["pid"] for worker in queue["workers"]] for role, queue in queues["roles"].items()}


def redis_of(cluster):
    saved = json.loads((cluster.home / "servers.json").read_text())
    return redis.Redis(port=saved["redis"], password=saved["password"])


@pytest.mark.slow
def test_a_plain_run_starts_what_it_needs_and_leaves_its_result_but_no_process(new_cluster, model):
    cluster = new_cluster()
    model.respond = lambda request: say("Quartz clocks tick at 32768 Hz.")
    job = cluster.json("run", "How fast do quartz clocks tick?", "--mode", "react")
    eventually(lambda: not cluster.processes())

    assert "32768" in cluster.run("result", job["id"]).stdout
    programs = {process.name() for process in cluster.processes()}
    assert programs <= {Path(sys.executable).name, "redis-server", "valkey-server"}
    assert len(cluster.processes()) <= 2, "reading needs only the supervisor and Redis"

    cluster.run("up", "--detach")
    cluster.run("down")
    assert not cluster.processes()
    assert [each["id"] for each in cluster.json("jobs")] == [job["id"]]
    assert "32768" in cluster.json("memory", "list")[0]["text"]


@pytest.mark.slow
def test_a_submitted_job_keeps_the_cluster_up_until_it_ends(new_cluster, model):
    cluster, go = new_cluster(), threading.Event()
    model.respond = lambda request: go.wait(60) and finish()
    job = cluster.run("submit", "Look into it.", "--mode", "react").stdout.strip()
    eventually(lambda: model.requests)
    assert "had not ended" in cluster.run("wait", job, "--timeout", "5", status=3).stderr
    go.set()
    eventually(lambda: not cluster.processes())
    assert cluster.json("status", job)["state"] == "succeeded"
    assert len(model.requests) == 1


@pytest.mark.slow
def test_scaling_changes_one_role_while_jobs_run(new_cluster, model):
    cluster, go = new_cluster(), threading.Event()
    cluster.run("up", "--detach", "--concurrency", "1")
    model.respond = lambda request: go.wait(90) and finish()
    with cluster.client() as client:
        jobs = [client.submit("Work.", role="developer", no_memory=True) for _ in range(4)]
        eventually(lambda: model.requests)
        before = pids(cluster)

        cluster.run("scale", "developer=3")
        eventually(lambda: len(model.requests) == 3)
        after, developer = pids(cluster), cluster.json("queues")["roles"]["developer"]
        assert (developer["slots"], developer["running"], developer["queued"]) == (3, 3, 1)
        assert before.pop("developer")[0] in after.pop("developer")
        assert before == after

        cluster.run("scale", "developer=1")
        assert len(pids(cluster)["developer"]) == 1
        go.set()
        assert {result.state for result in client.wait(jobs, 60)} == {"succeeded"}
    assert len(model.requests) == 4, "scaling down repeats no call"


@pytest.mark.slow
def test_a_job_for_a_role_with_no_worker_waits_and_says_so(new_cluster):
    cluster = new_cluster()
    cluster.run("up", "--detach", "researcher=0")
    running = cluster.start("run", "Look into it.", "--mode", "react")
    assert any("no worker for the role researcher" in line for line in running.stderr)
    job = cluster.json("jobs")[0]
    assert job["state"] == "queued"
    assert "no worker for the role researcher" in cluster.run("status", job["id"]).stdout
    assert "no worker" in cluster.run("queues").stdout
    cluster.run("scale", "researcher=1")
    assert running.wait(60) == 0


@pytest.mark.parametrize("command", [("up",), ("run", "Look into it.", "--mode", "react")], ids=["up", "run"])
def test_ctrl_c_leaves_no_process_behind(new_cluster, model, command):
    cluster = new_cluster()
    model.respond = lambda request: model.closing.wait() and finish()
    running = cluster.start(*command)
    assert any("Ready" in line or "started" in line for line in running.stderr)
    running.send_signal(signal.SIGINT)
    assert "Traceback" not in running.communicate(timeout=60)[1]
    assert not cluster.processes()


@pytest.mark.slow
def test_whatever_dies_is_restarted_and_a_killed_supervisor_takes_its_children(new_cluster):
    cluster = new_cluster()
    cluster.run("up", "--detach")
    for word in ("-server", "chroma", "rolecall_workers researcher"):
        cluster.process(word).kill()
    psutil.Process(eventually(lambda: manager_pid(cluster))).kill()
    assert cluster.json("run", "Look into it.", "--mode", "react")["state"] == "succeeded"
    assert cluster.json("memory", "list")

    cluster.process("rolecall_manager.cluster").kill()
    eventually(lambda: not cluster.processes())


@pytest.mark.slow
def test_the_team_comes_back_after_its_fork_server_is_killed_and_stops_though_that_hangs(new_cluster):
    cluster = new_cluster()
    cluster.run("up", "--detach")
    server = cluster.process("fork_server")
    team = server.children()
    assert len(team) == 5
    server.kill()
    assert cluster.json("run", "Look into it.", "--mode", "react")["state"] == "succeeded"
    assert not set(team) & set(cluster.processes())

    cluster.process("fork_server").suspend()
    cluster.run("down")
    assert not cluster.processes()


def manager_pid(cluster):
    return next((each["pid"] for each in cluster.json("queues")["managers"]), None)


@pytest.mark.slow
def test_an_idle_cluster_takes_the_next_commands_key(new_cluster, model):
    cluster = new_cluster()
    with cluster.client() as client:
        client.submit("First.", mode="react", no_memory=True).wait(60)
        cluster.run("run", "Second.", "--mode", "react", OPENAI_API_KEY="sk-the-right-key")
    assert [request.headers["authorization"] for request in model.requests] == [
        f"Bearer {KEY}",
        "Bearer sk-the-right-key",
    ]


@pytest.mark.slow
def test_outside_servers_are_used_by_processes_that_are_run_by_hand(cluster, new_cluster):
    saved = json.loads((cluster.home / "servers.json").read_text())
    outside = new_cluster(
        ROLECALL_REDIS_URL=f"redis://:{saved['password']}@127.0.0.1:{saved['redis']}/1",
        ROLECALL_CHROMA_URL=f"http://127.0.0.1:{saved['chroma']}",
        ROLECALL_KEY_PREFIX="outside",
    )
    manager, worker = outside.start("manager"), outside.start("worker", "researcher", "--concurrency", "2")
    eventually(lambda: outside.json("queues")["managers"] and pids(outside)["researcher"])
    assert outside.json("run", "Look into it.", "--mode", "react")["state"] == "succeeded"
    assert pids(outside) == {"researcher": [worker.pid], "developer": [], "tester": [], "reviewer": []}
    assert len(outside.json("memory", "list")) == 1
    assert not (outside.home / "redis").exists()
    assert not (outside.home / "chroma").exists()
    for process in (manager, worker):
        process.terminate()
        assert process.wait(30) == 0


def test_the_home_and_redis_are_private_and_hold_no_key(cluster, run):
    run(mode="react")
    server = redis_of(cluster)
    assert stat.S_IMODE(cluster.home.stat().st_mode) == 0o700
    assert server.config_get("bind", "appendonly") == {"bind": "127.0.0.1", "appendonly": "yes"}
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(port=server.connection_pool.connection_kwargs["port"]).ping()
    assert not [
        file for file in cluster.home.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()
    ]


def test_malformed_messages_are_set_aside_with_their_reason_and_stop_nothing(cluster, client, run):
    from rolecall.broker import TASK, celery_app

    server, before = redis_of(cluster), pids(cluster)
    celery = celery_app(client._session.services.store.connection)
    for item in (b"\xff not json", b"[1]", b'{"body": "", "headers": {}, "properties": {}}'):
        server.lpush("rolecall:queue:researcher", item)
    celery.send_task("other.task", [1], queue="queue:researcher")
    celery.send_task(TASK, [{"sender": "manager"}], queue="queue:researcher")
    server.xadd("rolecall:inbox", {"message": '{"action": "dance"}'})
    server.xadd(
        "rolecall:inbox", {"message": '{"action": "cancel", "job": "nope", "payload": {"reason": ""}}'}
    )

    assert run(mode="react")[1].state == "succeeded"
    eventually(lambda: len(client.queues().set_aside) == 7)
    reasons = cluster.run("queues").stdout
    assert all(
        text in reasons
        for text in ("not JSON", "not a Celery message", "other.task", "payload: is missing", "no job 'nope'")
    )
    assert pids(cluster) == before


def test_a_worker_with_many_slots_takes_a_backlog_whole_and_screens_each_item(new_cluster, model):
    cluster, go = new_cluster(), threading.Event()
    cluster.run("up", "--detach", "--concurrency", "64", "developer=0", "tester=0", "reviewer=0")
    model.respond = lambda request: go.wait(90) and finish()
    worker, server = cluster.process("rolecall_workers researcher"), redis_of(cluster)
    worker.suspend()
    with cluster.client() as client:
        jobs = client.submit_batch([{"goal": "Work."}] * 70, mode="react", no_memory=True)
        eventually(lambda: server.llen("rolecall:queue:researcher") >= 63)
        server.rpush("rolecall:queue:researcher", b"[1]", b"not json", b"{}")
        worker.resume()
        eventually(lambda: len(model.requests) == 64)
        assert client.queues().roles["researcher"].queued == 6
        go.set()
        assert {task.attempts for result in client.wait(jobs, 60) for task in result.tasks} == {1}
        assert len(client.queues().set_aside) == 3
    assert len(model.requests) == 70


def test_a_full_worker_takes_the_next_task_without_waiting_for_its_timer(new_cluster, model, tmp_path):
    """With Celery's timers put off for an hour, only the wake-up after a task can bring the next."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'rolecall_workers' in str(sys.orig_argv):\n"
        "    from kombu.asynchronous.hub import Hub\n"
        "    fire = Hub.fire_timers\n"
        "    Hub.fire_timers = lambda *a, **k: (lambda wait: wait if wait < 0.01 else 3600)(fire(*a, **k))\n"
    )
    cluster = new_cluster(PYTHONPATH=str(tmp_path))
    cluster.run("up", "--detach", "--concurrency", "1", "developer=0", "tester=0", "reviewer=0")
    model.respond = default
    with cluster.client() as client:
        tasks = [task(f"t{number}", "researcher") for number in range(20)]
        assert client.submit("Work.", plan=plan(*tasks), no_memory=True).wait(60).state == "succeeded"
        with client._session.services.store.connection.client() as redis:
            redis.client_kill_filter(_type="normal", skipme=True)
        assert client.submit("Work.", plan=plan(*tasks), no_memory=True).wait(60).state == "succeeded"


@pytest.mark.parametrize(
    "command", [["jobs"], ["queues"], ["status", "JOB"], ["logs", "JOB"], ["result", "JOB"]]
)
def test_commands_that_only_read_import_nothing_heavy(cluster, run, command):
    job, _ = run(mode="react")
    arguments = [job.id if word == "JOB" else word for word in command]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rolecall_manager.cli", *arguments],
        env=cluster.environment,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "redis" in imported
    assert not imported & {"celery", "kombu", "chromadb", "xllamacpp", "onnxruntime", "numpy", "httpx"}


@pytest.mark.slow
def test_a_setting_that_only_a_worker_finds_wrong_is_bad_input(new_cluster):
    cluster = new_cluster()
    cluster.settings.write_text("[tools.run_comand]\nneeds_approval = true\n")
    assert "run_comand" in cluster.run("up", "--detach", status=2).stderr
