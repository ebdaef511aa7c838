"""prune, retention, backup and restore."""

import json
import random
import re
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from rolecall import UnknownJob, Unreachable
from rolecall.protocol.messages import Cancel, Reason
from rolecall.store import backup, retention
from rolecall.store.connection import _script
from rolecall_manager.service.job_updater import JobUpdater
from support.cluster import eventually
from support.scripts import FIXED, default, git, project, shell, write

pytestmark = pytest.mark.slow

ASK = {"mode": "react", "no_memory": True}
EDIT = {"role": "developer", "no_memory": True, "test": "true"}
JOBLESS = {"format", "clock", "inbox", "members", "alive", "roles", "outcomes", "samples"}


def editing(request):
    is_first = request.role == "developer" and not request.step
    return write(f"{request.job}.txt", "x\n") if is_first else default(request)


def left_over(redis):
    passing = ("totals:", "turn:", "_kombu")
    return {key for key in redis.keys() - JOBLESS if not key.startswith(passing)}


def test_prune_spares_what_is_unfinished_or_needed_and_in_the_end_leaves_nothing(
    fleet, redis, model, tmp_path
):
    model.respond, repo = editing, project(tmp_path / "repo")
    docs = project(tmp_path / "docs", {"a.txt": "One.", "b.txt": "Two."}, commit=False)
    fleet.up("manager", "researcher", "developer", "tester")
    with fleet.client() as client:
        rows = [{"goal": "Read.", "key": "read"}, {"goal": "Read again."}]
        read = client.submit_batch(rows, repo=repo, docs=docs, **ASK)
        first = client.submit("Edit.", repo=repo, **EDIT)
        second = client.submit("Edit more.", after=first.id, **EDIT)
        client.wait([*read, first, second], 90)
        stuck = client.submit("Review.", role="reviewer", after=read[0].id, no_memory=True)
        eventually(lambda: stuck.status().tasks)
        last = client.submit("Edit last.", after=second.id, **EDIT)
        last.wait(60)

        assert fleet.json("prune", "--older-than", "1h") == {"deleted": 0, "spared": 0}
        assert fleet.json("prune", "--keep", "1") == {"deleted": 1, "spared": 3}
        assert "There is no job" in fleet.run("status", read[1].id, status=2).stderr
        assert git(repo, "diff", "--name-only", "main", last.apply()).count(".txt") == 3

        assert fleet.json("prune", "--keep", "0") == {"deleted": 3, "spared": 1}
        fleet.up("reviewer")
        assert stuck.wait(60).state == "succeeded"
        assert "calc.py" in model.requests[-1].text and "a.txt" in model.requests[-1].text

        redis.client.config_set("maxmemory", 1)
        assert "Deleted 2 jobs" in fleet.run("prune", "--older-than", "0").stdout
        redis.client.config_set("maxmemory", 0)
        assert not left_over(redis)
        assert client.submit("Read.", key="read", **ASK).id != read[0].id
    assert "needs a unit" in fleet.run("prune", "--older-than", "30", status=2).stderr
    assert "Say which jobs" in fleet.run("prune", status=2).stderr


def test_pruning_beside_submissions_never_takes_a_snapshot_in_use(fleet, redis, model, tmp_path):
    repos = [project(tmp_path / f"repo{number}", {"name.txt": str(number)}) for number in range(2)]
    fleet.up("manager", "researcher")
    chance, done, ended = random.Random(7), threading.Event(), fleet.store.totals.outcomes

    def keep_pruning():
        while not done.wait(0.005):
            retention.prune(fleet.store.connection, keep=0, older_than=None)

    threading.Thread(target=keep_pruning).start()
    try:
        with fleet.client() as client:
            for _ in range(30):
                client.submit("Read.", repo=chance.choice(repos), role="researcher", **ASK)
        eventually(lambda: not redis.client.exists("rolecall:jobs"))
    finally:
        done.set()
    assert not left_over(redis)
    assert ended() == {"succeeded": 30}


def test_documents_that_are_pruned_on_the_way_in_are_sent_again_with_no_second_warning(
    fleet, redis, tmp_path, monkeypatch, caplog
):
    docs = project(tmp_path / "docs", {"a.txt": "One.", "b.pdf": b"%PDF-1.4 broken"}, commit=False)
    with fleet.client() as client:
        # The team is asked for between the upload and the submission.
        monkeypatch.setattr(
            client._session, "ensure_team", lambda: redis.client.delete(*redis.client.keys("rolecall:blob:*"))
        )
        assert client.submit("Read.", docs=docs, **ASK).status().state == "queued"
    assert len(redis.client.keys("rolecall:blob:*")) == 2
    assert caplog.text.count("Skipped b.pdf") == 1


@pytest.mark.exhaustive
def test_managers_prune_as_the_settings_say(fleet):
    fleet.ready(fleet.join("manager", ROLECALL_KEEP_JOBS="2"), fleet.join("researcher"))
    with fleet.client() as client:
        jobs = [client.submit("Go.", **ASK).wait(60).id for _ in range(4)]
        eventually(lambda: len(client.jobs()) == 2, 90)
        assert [result.id for result in client.jobs()] == jobs[:1:-1]
        with pytest.raises(UnknownJob):
            client.job(jobs[0])


def test_a_backup_of_a_running_cluster_is_restored_whole_and_its_unfinished_job_goes_on(
    new_cluster, redis, model, tmp_path
):
    old, file, let_go = new_cluster(ROLECALL_LEASE_SECONDS="4"), tmp_path / "backup.zip", threading.Event()
    steps = [write("calc.py", FIXED), shell("echo once >> ran.txt")]

    def respond(request):
        if request.step == 2 and "Slowly" in request.text:
            let_go.wait(120)
        return steps[request.step] if request.role == "developer" and request.step < 2 else default(request)

    model.respond = respond
    old.run("up", "--detach", "researcher=0", "reviewer=0")
    old.run("schedule", "add", "Yearly.", "--cron", "0 0 1 1 *", "--mode", "react")
    with old.client() as client:
        client.memory.add("渡轮七点开。")
        repo = project(tmp_path / "repo", {"calc.py": "", "large.bin": random.randbytes(3 * 2**20)})
        ended = client.submit("Fix.", repo=repo, key="fix", **EDIT)
        ended.wait(90)
        unfinished = client.submit("Slowly.", repo=repo, **EDIT)
        eventually(lambda: [each for each in model.requests if (each.job, each.step) == (unfinished.id, 2)])
        assert old.json("backup", file) == {"jobs": 2, "memories": 1}
        expected = ended.status(), list(ended.events()), ended.diff(), client.memory.entries()
        let_go.set()
        assert unfinished.wait(60).state == "succeeded"
    assert "not a plain file" in old.run("backup", tmp_path, status=2).stderr
    assert file.stat().st_mode & 0o077 == 0
    assert "already holds jobs" in old.run("restore", file, status=2).stderr
    old.run("down")

    model.requests.clear()
    new = new_cluster(ROLECALL_REDIS_URL=redis.url, ROLECALL_KEY_PREFIX="other", ROLECALL_LEASE_SECONDS="4")
    redis.client.mset({"other:format": backup.RESTORING, "other:jobs": "half", "other:theirs": "kept"})
    assert "run it again" in new.run("jobs", status=2).stderr
    redis.client.config_set("maxmemory", redis.client.info()["used_memory"] + 20_000)
    assert "does not fit" in new.run("restore", file, status=3).stderr
    assert redis.keys() == {"theirs"}
    redis.client.config_set("maxmemory", 0)
    assert new.json("restore", file) == {"jobs": 2, "memories": 1}
    new.run("up", "--detach", "researcher=0", "reviewer=0")
    with new.client() as client:
        ended, unfinished = client.submit("Fix.", key="fix", **EDIT), client.job(unfinished.id)
        assert (ended.status(), list(ended.events()), ended.diff(), client.memory.entries()) == expected
        assert unfinished.wait(90).state == "succeeded"
        assert unfinished.diff().count(b"+once") == 1
    assert [request.step for request in model.requests] == [2]
    assert len(new.json("schedule", "list")) == 1
    assert {key.partition(":")[0] for key in redis.client.scan_iter()} == {"other"}


def test_a_damaged_or_newer_backup_is_refused_and_nothing_is_changed(fleet, redis, tmp_path):
    def made(name, **header):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(
                "format.json", json.dumps({"format": "rolecall-backup", "version": 1, "redis": 1} | header)
            )
            archive.writestr("redis.msgpack", b"whole")
            archive.writestr("memory.jsonl", "")
        return tmp_path / name

    damaged = made("damaged")
    damaged.write_bytes(damaged.read_bytes().replace(b"whole", b"holey"))
    for file, complaint in {
        made("newer", version=2): "newer Rolecall",
        made("newer-data", redis=99): "newer Rolecall",
        damaged: "is damaged",
        fleet.settings: "not a backup",
        tmp_path / "missing": "No such file",
    }.items():
        assert complaint in fleet.run("restore", file, status=2).stderr
    assert redis.keys() == {"format"}


def test_nothing_changes_while_a_backup_is_read(fleet, model):
    fleet.up("manager", "researcher")
    reading = backup.records(fleet.store.connection)
    with fleet.client() as client:
        client.submit("First.", **ASK).wait(60)
        next(reading)
        submitting = threading.Thread(target=lambda: client.submit("Second.", **ASK))
        submitting.start()
        submitting.join(1)
        assert sum(fleet.store.jobs.count_by_state().values()) == 1
        with pytest.raises(Unreachable, match="Another backup"):
            next(backup.records(fleet.store.connection))
        reading.close()
        submitting.join()
        eventually(lambda: fleet.store.jobs.count_by_state()["succeeded"] == 2)


def test_a_backup_takes_every_kind_of_key_but_those_of_running_processes():
    keys = _script("find")[0].partition(b"Nothing is stored in these channels")[0]
    left_out = set(re.findall(rb"^--   ([a-z-]+)[:, ]", keys, re.M)) - backup.KEPT
    assert left_out == set(
        b"format frozen turn upload queue members clock storage trash line running waits".split()
    )


def test_a_redis_that_is_full_of_unfinished_jobs_can_be_emptied(fleet, redis, tmp_path):
    fleet.up("manager")
    with fleet.client() as client:
        job = client.submit("Wait for a worker.", **ASK)
        redis.client.config_set("maxmemory", redis.client.info()["used_memory"] + 4 * 2**20)
        with pytest.raises(Unreachable, match="is full"):
            client.submit("Large.", repo=project(tmp_path / "repo", {"a.bin": random.randbytes(9 * 2**20)}))
        redis.client.config_set("maxmemory", 1)
        assert client.queues().managers
        assert job.cancel().state == "cancelled"
    assert fleet.json("prune", "--keep", "0")["deleted"] == 1
    assert not left_over(redis)


def test_an_order_is_carried_out_once_and_keeps_its_job_from_being_pruned(fleet):
    store = fleet.store
    stalled, working = JobUpdater(store), JobUpdater(store)

    def received():
        return eventually(lambda: store.inbox.receive(wait=0.1))

    fleet.environment["ROLECALL_AUTOSTART"] = "false"
    with fleet.client() as client, ThreadPoolExecutor() as threads:
        job = client.submit("Go.", **ASK)
        stalled.apply(received())
        store.inbox.send(Cancel(job=job.id, payload=Reason(reason="Stop.")))
        working.apply(cancel := received())
        stalled.forget_ended()
        assert not stalled._cache

        retrying, retry = threads.submit(job.retry), received()
        assert retention.prune(store.connection, keep=0, older_than=None).spared == 1
        working.apply(retry)
        assert retrying.result().ended is None
        stalled.apply(cancel)
        assert job.status().ended is None
