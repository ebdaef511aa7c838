"""A Redis of the user's own: how it is reached, and what happens when it refuses or forgets."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from redis import Connection as RedisConnection

from rolecall import Entry, InputError, RolecallError
from rolecall.protocol.memories import MemoryWrite
from rolecall.store import Store
from rolecall.store.address import address_of
from rolecall.store.connection import FORMAT
from support.cluster import eventually
from support.fleet import Fleet
from support.model_server import call
from support.redis_server import PASSWORD, QUOTED_PASSWORD, RedisServer
from support.scripts import default, write
from support.storm import ROLES

ASK = {"mode": "react", "no_memory": True}
REFUSALS = {
    "is full": (("CONFIG SET", "maxmemory", 1), ("CONFIG SET", "maxmemory", 0)),
    "takes no writes": (
        ("CONFIG SET", "min-replicas-to-write", 1),
        ("CONFIG SET", "min-replicas-to-write", 0),
    ),
    "is read-only": (("REPLICAOF", "127.0.0.1", "OWN"), ("REPLICAOF", "NO", "ONE")),
    "has format 99": (("SET", "rolecall:format", 99), ("SET", "rolecall:format", FORMAT)),
}


@pytest.mark.slow
def test_while_redis_refuses_writes_so_does_submit_and_accepted_work_goes_on_afterwards(fleet, redis, model):
    fleet.up("manager", "researcher")
    let_go = threading.Event()
    model.respond = lambda request: (
        default(request) if request.step else let_go.wait(60) and call("list_files")
    )
    with fleet.client() as client:
        for reason, (refuse, relent) in REFUSALS.items():
            model.requests.clear()
            let_go.clear()
            job = client.submit("Go.", **ASK)
            eventually(lambda: model.requests)
            redis.client.execute_command(*(redis.port if word == "OWN" else word for word in refuse))
            let_go.set()
            with pytest.raises(RolecallError, match=reason):
                client.submit("Refused.", **ASK)
            assert reason in fleet.run("submit", "Refused.", status=2 if "format" in reason else 3).stderr
            assert job.status().state == "running"
            redis.client.execute_command(*relent)
            assert job.wait(60).state == "succeeded"
            assert [request.step for request in model.requests] == [0, 1]
        assert {result.goal for result in client.jobs()} == {"Go."}
    assert "Traceback" not in fleet.logs()


def test_data_of_the_last_release_is_taken_over_only_once_its_processes_have_stopped(fleet, redis):
    in_an_hour = redis.client.time()[0] + 3600
    redis.client.set("rolecall:format", 1)
    redis.client.zadd("rolecall:alive", {"manager": in_an_hour, "worker": in_an_hour, "dead": 1})
    for command in (["manager"], ["worker", "researcher"], ["submit", "Go.", "--no-memory"]):
        assert "2 managers and workers of an earlier Rolecall" in fleet.run(*command, status=2).stderr
    assert (redis.keys(), redis.client.get("rolecall:format")) == ({"format", "alive"}, "1")

    redis.client.zrem("rolecall:alive", "manager", "worker")
    assert fleet.json("jobs") == []
    assert redis.client.get("rolecall:format") == str(FORMAT)  # which the earlier release refuses


def test_a_step_that_redis_forgets_is_done_again_and_leaves_no_hole(fleet, redis, model, tmp_path):
    """As after a power cut: the server comes back with the file as it stood one step earlier."""
    file, earlier = tmp_path / "redis/appendonlydir", tmp_path / "earlier"

    def respond(request):
        if request.step == 1 and not earlier.exists():
            shutil.copytree(file, earlier)
        elif request.step == 2 and len(model.requests) == 3:
            redis.stop()
            shutil.copytree(earlier, file, dirs_exist_ok=True)
            redis.start()
        return write(f"{request.step}.txt", "x\n") if request.step < 3 else default(request)

    model.respond = respond
    fleet.up("manager", "developer")
    with fleet.client() as client:
        job = client.submit("Go.", role="developer", no_memory=True)
        assert job.wait(90).state == "succeeded"
        assert job.diff().count(b"+x") == 3
    assert [request.step for request in model.requests] == [0, 1, 2, 1, 2, 3]


@pytest.mark.slow
def test_clusters_share_a_server_over_tls_by_prefix_and_an_unknown_certificate_is_refused(model, tmp_path):
    with (
        RedisServer(tmp_path / "redis", tls=trustme.CA()) as redis,
        Fleet(tmp_path / "a", model.url, redis.url, ROLECALL_KEY_PREFIX="a") as one,
        Fleet(tmp_path / "b", model.url, redis.url, ROLECALL_KEY_PREFIX="b") as other,
    ):
        one.up("manager", "researcher")
        assert one.json("run", "Go.", "--mode", "react", "--no-memory")["state"] == "succeeded"
        assert (other.json("jobs"), other.store.queues.members()) == ([], [])
        assert {key.partition(":")[0] for key in redis.client.scan_iter()} == {"a", "b"}

        for url, reason in {
            redis.url.partition("?")[0]: "certificate verify failed",
            redis.url.replace("/0?", "/99?"): "no database 99",
            redis.url.replace(QUOTED_PASSWORD, "wrong"): "refused the password",
        }.items():
            for command in (["jobs"], ["worker", "researcher"]):
                assert reason in one.run(*command, status=3, ROLECALL_REDIS_URL=url).stderr
        assert PASSWORD not in one.logs() and QUOTED_PASSWORD not in one.logs()


def test_settings_that_would_lose_jobs_are_warned_of(fleet, redis):
    redis.client.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru", "appendonly", "no")
    fleet.up("manager")
    for said in (fleet.run("submit", "Go.", "--mode", "react").stderr, eventually(lambda: warned(fleet))):
        assert "maxmemory-policy noeviction" in said and "appendonly yes" in said


def warned(fleet):
    return fleet.logs() if "appendonly" in fleet.logs() else None


def test_a_submission_is_on_disk_when_it_returns(new_cluster, model, tmp_path):
    """WAITAOF with a wait of 1 ms says whether all that its own connection wrote has been synced."""
    with RedisServer(tmp_path / "redis", "appendfsync everysec") as redis:
        for cluster in (new_cluster(), new_cluster(ROLECALL_REDIS_URL=redis.url)):
            cluster.run("up", "--detach", *[f"{role}=0" for role in ROLES])
            with cluster.client() as client, client._session.services.store.connection.client() as own:
                for _ in range(3):
                    client.submit("Go.", **ASK)
                    assert own.execute_command("WAITAOF", 1, 0, 1)[0] == 1
                assert own.config_get("appendfsync") == {"appendfsync": "everysec"}


def test_a_submission_is_answered_when_its_last_bytes_come_apart(tmp_path, monkeypatch):
    """At some sizes they do, since the server reads into a buffer of fixed size."""
    send = RedisConnection.send_packed_command

    def in_two_parts(connection, parts, *arguments, **options):
        whole = b"".join(parts)
        send(connection, [whole[:-2]], *arguments, **options)
        time.sleep(0.01)
        send(connection, [whole[-2:]], *arguments, **options)

    with RedisServer(tmp_path / "redis", "appendfsync everysec") as redis, monkeypatch.context() as patch:
        patch.setattr(RedisConnection, "send_packed_command", in_two_parts)
        durability = Store(redis.url, "rolecall").durability
        for _ in range(2):
            assert durability.run("submit", jobs=[], blobs=[]) == []


@pytest.mark.slow
def test_a_hosts_own_clock_does_not_matter(fleet, model, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time\ntrue = time.time\ntime.time = lambda: true() + float(os.environ['SKEW'])\n"
    )
    skewed = {"PYTHONPATH": str(tmp_path)}
    fleet.ready(
        fleet.join("manager", SKEW="86400", **skewed), fleet.join("researcher", SKEW="-86400", **skewed)
    )
    before = fleet.store.connection.now()
    model.respond = lambda request: (
        eventually(lambda: fleet.store.connection.now() > before + 6) and default(request)
    )
    with fleet.client() as client:
        result = client.submit("Outlast a lease.", deadline="10m", **ASK).wait(60)
    assert (result.state, result.tasks[0].attempts, len(model.requests)) == ("succeeded", 1, 1)
    assert before <= result.created < result.ended <= fleet.store.connection.now()


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("localhost:6379", "not valid"),
        ("redis://:se/cret@host", "not valid"),
        ("redis://", "not valid"),
        ("redis://:secret@a..b", "not valid"),
        ("redis://:secret@host/abc", "not valid"),
        ("redis://:secret@host/-1", "not valid"),
        ("redis://:secret@host?path=x", "path, which is not known"),
        ("unix:///redis.sock?host=x", "host, which is not known"),
        ("rediss://:secret@host?ssl_keyfile=key.pem", "needs ssl_certfile"),
        ("redis+sentinel://:secret@one,two", "not valid"),
        ("redis+sentinel://:secret@one,,two/main", "not valid"),
        ("redis+sentinel://:secret@one:port/main", "not valid"),
        ("redis://:secret@host?ssl_ca_certs=ca.pem", "ssl_ca_certs, which is not known"),
        ("rediss://:secret@host?ssl_ca_certs=missing.pem", "missing.pem, which is not a file"),
        ("rediss://:secret@host?ssl_cert_reqs=CERT_NONE", "required or none"),
    ],
)
def test_a_bad_url_is_named_without_its_password(url, complaint):
    with pytest.raises(InputError, match=complaint) as raised:
        address_of(url)
    assert "cret" not in str(raised.value)


def test_sentinels_that_cannot_name_a_primary_say_why(fleet, redis, tmp_path):
    with RedisServer(tmp_path / "sentinel", sentinel=True) as sentinel:
        url = f"redis+sentinel://:{QUOTED_PASSWORD}@127.0.0.1:{sentinel.port}/main/0"
        unknown = fleet.run("jobs", status=3, ROLECALL_REDIS_URL=f"{url}?sentinel_password={QUOTED_PASSWORD}")
        refused = fleet.run("jobs", status=3, ROLECALL_REDIS_URL=f"{url}?sentinel_password=mistyped")
    assert "No Sentinel names a primary" in unknown.stderr
    assert "password" in refused.stderr and "mistyped" not in refused.stderr


def test_many_who_wait_for_memories_write_each_once_and_a_task_waits_for_no_backlog(fleet, redis):
    waiting = [MemoryWrite(entry=Entry(text=f"Fact {number}.")) for number in range(20)]
    redis.client.rpush("rolecall:memories", *(each.encode() for each in waiting))
    written, memories = [], fleet.store.memories
    memories.drain(written.append, unless_over=10)
    assert not written
    with ThreadPoolExecutor(8) as threads:
        left = list(threads.map(lambda _: memories.drain(written.append) or memories.count(), range(8)))
    assert (written, left) == (waiting, [0] * 8)
