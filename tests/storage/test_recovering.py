"""A full disk, damaged files and new code: each is said clearly, and mended where it can be."""

import json
import re
import shutil
import subprocess
import time
import zipfile
from contextlib import suppress

import pytest
from redis import ResponseError

from rolecall import Unreachable
from rolecall.disk import naming_a_full_disk
from rolecall.errors import DiskFull
from support.cache import cache_with_downloads_only
from support.cluster import eventually
from support.disks import filled, small_disk
from support.fleet import Fleet
from support.redis_server import RedisServer
from support.scripts import default, project, shell, write

pytestmark = pytest.mark.slow

ASK = ("Say something.", "--mode", "react", "--no-memory")


def doctor(cluster, status):
    return {each["name"]: each["detail"] for each in cluster.json("doctor", status=status) if not each["ok"]}


def follow(advice, cluster):
    command = re.search(r"`(rolecall down; [^`]+)`", advice)[1]
    subprocess.run(command, shell=True, check=True, env=cluster.environment, capture_output=True)


def test_a_full_home_is_refused_clearly_and_all_goes_on_by_itself_once_there_is_room(new_cluster):
    cluster = new_cluster()
    with small_disk(cluster.home, 60) as disk:
        with filled(disk):
            assert "is full" in cluster.run("submit", *ASK, status=3).stderr
        cluster.run("up", "--detach", "researcher=0", "tester=0", "reviewer=0")
        job = cluster.json("submit", *ASK, "--role", "researcher")["id"]
        with filled(disk):
            assert "is full" in cluster.run("submit", *ASK, status=3).stderr
            assert "is full" in doctor(cluster, 3)["space"]
            cluster.process("127.0.0.1:").kill()
            assert "is full" in cluster.run("up", "--detach", status=3).stderr
        with cluster.client() as client:
            eventually(lambda: answers(client))
        cluster.run("up", "--detach", "researcher=1")
        assert cluster.json("wait", job)[0]["state"] == "succeeded"
        cluster.run("down")


def overfill(disk, redis):
    """Has Redis write half of a command, and refuse the next."""
    redis.set("small", 1)  # takes a block of the disk, and leaves most of it free
    with filled(disk):
        with suppress(ResponseError):
            redis.set("large", "x" * 20_000)
        eventually(lambda: redis.info()["aof_last_write_status"] == "err")
        with pytest.raises(ResponseError, match="MISCONF"):
            redis.set("refused", 1)
    eventually(lambda: redis.info()["aof_last_write_status"] == "ok")


def rewrite(redis):
    """Only a file that a rewrite began is damaged by a full disk."""
    redis.bgrewriteaof()
    eventually(lambda: not redis.info()["aof_rewrite_in_progress"])


def test_the_embedded_redis_starts_from_a_file_in_which_a_full_disk_left_a_gap(new_cluster):
    cluster = new_cluster()
    with small_disk(cluster.home, 60) as disk:
        cluster.run("up", "--detach", "manager=0", "researcher=0", "developer=0", "tester=0", "reviewer=0")
        with cluster.client() as client, client._services.store.connection.client() as redis:
            rewrite(redis)
            overfill(disk, redis)
            redis.set("after", "kept")
            cluster.run("down")
            cluster.run("up", "--detach", "researcher=0", "developer=0", "tester=0", "reviewer=0")
            assert redis.exists("after")
        cluster.run("down")


def test_a_manager_has_redis_rewrite_a_file_from_which_a_disk_that_filled_twice_cut_commands(tmp_path, model):
    with (
        small_disk(tmp_path / "disk", 20) as disk,
        RedisServer(disk / "redis") as server,
        Fleet(tmp_path, model.url, server.url) as fleet,
    ):
        rewrite(server.client)
        overfill(disk, server.client)
        server.client.set("between", "kept")
        overfill(disk, server.client)
        fleet.up("manager")
        eventually(lambda: not server.needs_rewrite())
        server.stop()
        server.start()
        assert server.client.get("between") == "kept"


@pytest.mark.parametrize("copy", [shutil.copytree, shutil.move])
def test_a_folder_that_does_not_fit_is_reported_as_a_full_disk(tmp_path, copy):
    (source := tmp_path / "source").mkdir()
    (source / "large").write_bytes(bytes(2**21))
    with small_disk(tmp_path / "disk", 1) as disk, pytest.raises(DiskFull), naming_a_full_disk(disk):
        copy(source, disk / "copy")


def answers(client):
    try:
        return client.queues().managers
    except Unreachable:
        return False


def test_eight_jobs_on_a_tight_disk_that_also_fills_are_all_verified(new_cluster, model, tmp_path):
    model.respond = lambda request: (
        write("value.txt", f"right {request.job}\n") if not request.step else default(request)
    )
    repo = project(tmp_path / "repo", {"value.txt": "wrong\n"})
    setup = (
        "mkdir -p node_modules; [ -e node_modules/large ] || head -c 30000000 /dev/zero > node_modules/large"
    )
    options = {"repo": repo, "setup": setup, "test": "grep -q right value.txt", "no_memory": True}
    with small_disk(tmp_path / "disk", 130) as disk:
        cluster = new_cluster('sandbox = "landlock"', XDG_CACHE_HOME=cache_with_downloads_only(disk))
        with cluster.client() as client:
            jobs = client.submit_batch([{"goal": "Fix."}] * 8, role="developer", **options)
            eventually(lambda: model.requests)
            with filled(disk):
                time.sleep(2)
            assert [result.error for result in client.wait(jobs, 150)] == [None] * 8
            assert all(job.status().verified and not job.status().measures.rework_rounds for job in jobs)
        cluster.run("down")


def test_a_command_that_lacked_room_runs_again_though_it_has_cleaned_up(new_cluster, model, tmp_path):
    command = shell("head -c 40000000 /dev/zero > large; status=$?; rm large; exit $status")
    model.respond = lambda request: default(request) if request.step else command
    with small_disk(tmp_path / "disk", 100) as disk:
        (filler := disk / "filler").write_bytes(bytes(80 * 2**20))
        cluster = new_cluster(XDG_CACHE_HOME=cache_with_downloads_only(disk))
        with cluster.client() as client:
            job = client.submit("Go.", role="developer", no_memory=True)
            assert any("waits for room" in str(event.payload) for event in job.events(follow=True))
            filler.unlink()
            assert job.wait(90).state == "succeeded"
        assert not any("No space left" in request.text for request in model.requests)
        cluster.run("down")


def test_a_command_that_always_complains_of_a_full_disk_is_shown_to_the_model(new_cluster, model, tmp_path):
    command = shell("echo 'FAILED test_upload: No space left on' device; exit 1")
    model.respond = lambda request: default(request) if request.step else command
    with small_disk(tmp_path / "disk", 100) as disk:
        cluster = new_cluster(XDG_CACHE_HOME=cache_with_downloads_only(disk))
        with cluster.client() as client:
            assert client.submit("Go.", role="developer", no_memory=True).wait(90).state == "succeeded"
        assert any("No space left on device" in request.text for request in model.requests)
        cluster.run("down")


def test_zeros_after_redis_s_file_are_cut_off_and_the_advice_for_worse_can_be_followed(new_cluster):
    cluster = new_cluster()
    job = cluster.json("run", *ASK)["id"]
    cluster.run("down")
    [file] = [*cluster.home.glob("redis/*/*.incr.aof"), *cluster.home.glob("redis/*.aof")]
    file.write_bytes(file.read_bytes() + b"*3\r\n$3\r\nSE" + bytes(200_000))
    assert cluster.json("status", job)["state"] == "succeeded"
    cluster.run("down")

    file.write_bytes(file.read_bytes() + b"garbage\r\n*1\r\n$4\r\nPING\r\n")
    follow(cluster.run("status", job, status=3).stderr, cluster)
    assert cluster.json("status", job)["state"] == "succeeded"


def test_jobs_are_backed_up_while_chroma_is_damaged_and_doctor_says_how_to_mend_it(new_cluster, tmp_path):
    cluster, file = new_cluster(), tmp_path / "backup.zip"
    cluster.run("run", *ASK)
    cluster.run("memory", "add", "The ferry leaves at seven.")
    cluster.run("backup", file)
    cluster.run("down")
    (cluster.home / "chroma/chroma.sqlite3").write_bytes(b"garbage" * 1000)

    done = cluster.run("backup", file, "--json")
    assert json.loads(done.stdout) == {"jobs": 1, "memories": None} and "NOT memory" in done.stderr
    assert new_cluster().json("restore", file) == {"jobs": 1, "memories": None}
    assert "damaged" in cluster.run("up", "--detach", status=3).stderr

    follow(doctor(cluster, 3)["Chroma"], cluster)
    [earlier] = tmp_path.glob("backup-*.zip")
    cluster.run("memory", "import", zipfile.ZipFile(earlier).extract("memory.jsonl", tmp_path))
    assert "ferry" in cluster.run("memory", "search", "boat").stdout


def test_up_restarts_a_cluster_that_runs_other_code_and_keeps_its_size(new_cluster):
    cluster = new_cluster()
    cluster.run("up", "--detach", "developer=2", "researcher=0", "reviewer=0", "--concurrency", "3")
    before = {each.pid for each in cluster.processes()}
    assert "restarted" not in cluster.run("up", "--detach").stderr
    address = cluster.home / "supervisor.json"
    address.write_text(json.dumps(json.loads(address.read_text()) | {"code": "that of another release"}))

    assert "`rolecall up` restarts it" in cluster.run("submit", *ASK).stderr
    assert "restarted" in cluster.run("up", "--detach").stderr
    assert before.isdisjoint(each.pid for each in cluster.processes())
    assert cluster.json("queues")["roles"]["developer"]["slots"] == 6
