"""Ended jobs and blobs leave Redis for a folder or a bucket, and nothing about them changes for the user."""

import random
import shutil
from contextlib import closing

import pytest

from rolecall import RolecallError
from rolecall.client.backups import back_up, restore
from rolecall.errors import DiskFull, JobFailed
from rolecall.files.packs import repository_with
from rolecall.protocol.messages import Cancel, Reason
from rolecall.store import Store
from rolecall_manager.service.job_updater import JobUpdater
from support.cache import cache_with_downloads_only
from support.cluster import eventually
from support.disks import filled, small_disk
from support.fleet import Fleet
from support.s3_server import KEYS, S3Server
from support.scripts import BROKEN, FIXED, TESTS, default, git, project, shell, write
from support.tripwire import FailingReads

FIX = {"role": "developer", "no_memory": True}
STEPS = [shell("head -c 3000000 /dev/urandom > large; seq 9000"), shell("rm large"), write("calc.py", FIXED)]


def fixing(request):
    is_first_round = request.role == "developer" and "Once more" not in request.text
    return STEPS[request.step] if is_first_round and request.step < len(STEPS) else default(request)


@pytest.fixture
def repo(tmp_path, model):
    model.respond = fixing
    data = random.Random(1).randbytes(2**21)
    return project(tmp_path / "repo", {"calc.py": BROKEN, "test_calc.py": TESTS, "data.bin": data})


def store_of(client):
    return client._services.store


def moved(client):
    eventually(lambda: not store_of(client).offloader.count_waiting())


def bytes_in_redis(client, pattern="*"):
    with store_of(client).connection.client() as redis:
        return sum(redis.memory_usage(key, samples=0) or 0 for key in redis.scan_iter(f"rolecall:{pattern}"))


def all_about(job):
    events = list(job.events())
    later = list(job.events(after=events[3].id))
    assert later == events[4:]
    return job.status(), events, list(job.stream()), job.diff(), job.report()


def test_a_job_that_has_left_redis_is_listed_opened_applied_retried_backed_up_and_pruned(
    new_cluster, redis, repo, tmp_path
):
    cluster = new_cluster()
    cluster.run("up", "--detach", "researcher=0", "reviewer=0")
    with cluster.client() as client:
        job = client.submit("Fix add.", repo=repo, key="fix", **FIX)
        assert job.wait(90).verified
        before = all_about(job)
        moved(client)
        assert bytes_in_redis(client, f"*{job.id}*") + bytes_in_redis(client, "blob:*") < 4000
        assert (all_about(job), client.jobs()) == (before, [before[0]])
        assert "+    return a + b" in git(repo, "diff", "main", job.apply())
        assert job.rate("good").rating == "good"

        job.retry(feedback="Once more.")
        assert job.wait(90).verified
        again = all_about(job)
        assert again[1][: len(before[1])] == before[1]
        moved(client)
        assert all_about(job) == again
    cluster.run("backup", tmp_path / "backup.zip")
    cluster.run("prune", "--keep", "0")
    # The object from before the retry stays a few minutes, for those who are reading it.
    assert [path.name[:13] for path in (cluster.home / "storage/rolecall").iterdir()] == [job.id]

    for number, variables in enumerate([{}, {"ROLECALL_REDIS_URL": redis.url}]):
        cache = cache_with_downloads_only(tmp_path / f"cache-{number}")
        restored = new_cluster(XDG_CACHE_HOME=cache, ROLECALL_AUTOSTART="false", **variables)
        assert restored.json("restore", tmp_path / "backup.zip")["jobs"] == 1
        assert (restored.home / "storage").exists() != bool(variables)
        with restored.client() as client:
            assert all_about(client.submit("Fix add.", key="fix", **FIX)) == again


@pytest.fixture
def cancelled(redis, model, tmp_path):
    """Gives a store with no manager, and ends a job in it for each call."""
    fleet = Fleet(tmp_path / "fleet", model.url, redis.url, ROLECALL_AUTOSTART="false")
    store = Store(redis.url, "rolecall", storage_url=str(tmp_path / "storage"))
    store.announce_storage()

    def act():
        JobUpdater(store).apply(eventually(lambda: store.inbox.receive(wait=0.1)))

    with fleet.client() as client:

        def end():
            job = client.submit("Go.", mode="react")
            store.inbox.send(Cancel(job=job.id, payload=Reason(reason="Stop.")))
            act()
            return job

        end.store, end.client, end.act = store, client, act
        yield end


def test_a_job_stays_in_redis_while_an_order_for_it_waits(cancelled):
    job, store = cancelled(), cancelled.store
    store.inbox.send(Cancel(job=job.id, payload=Reason(reason="Again.")))
    assert not store.offloader.move_one(0)
    cancelled.act()
    assert store.offloader.move_one(0)
    assert (job.status().state, store.jobs.load_from_redis([job.id])) == ("cancelled", {})


def test_a_job_that_is_pruned_while_it_is_written_leaves_no_object(cancelled, monkeypatch):
    cancelled()
    storage = cancelled.store.storage()
    put = storage.put
    prune = cancelled.store.connection.run
    rules = {"keep": 0, "least_age": 0, "spared": [], "skip": 0, "most": 5}
    monkeypatch.setattr(storage, "put", lambda *arguments: (put(*arguments), prune("prune", **rules)))
    assert cancelled.store.offloader.move_one(0)
    assert not list(storage.folder.iterdir())


def test_a_backup_made_while_a_job_comes_back_is_restored_without_a_storage(
    cancelled, redis, model, tmp_path
):
    job, store = cancelled(), cancelled.store
    events, entries = list(job.events()), redis.client.xrange(f"rolecall:events:{job.id}")
    assert store.offloader.move_one(0)
    redis.client.xadd(f"rolecall:events:{job.id}", entries[0][1], id=entries[0][0])
    back_up(cancelled.client._services, tmp_path / "backup.zip")
    variables = {"ROLECALL_AUTOSTART": "false", "ROLECALL_KEY_PREFIX": "other"}
    with Fleet(tmp_path / "other", model.url, redis.url, **variables).client() as client:
        restore(client._services, tmp_path / "backup.zip")
        assert list(client.job(job.id).events()) == events


def test_a_backup_that_lacks_an_object_keeps_the_one_that_has_it(cancelled, tmp_path):
    cancelled()
    assert cancelled.store.offloader.move_one(0)
    back_up(cancelled.client._services, file := tmp_path / "backup.zip")
    whole = file.read_bytes()
    next(cancelled.store.storage().folder.iterdir()).unlink()
    for _ in range(2):
        back_up(cancelled.client._services, file)
    assert [kept.read_bytes() for kept in tmp_path.glob("backup-*.zip")] == [whole]


@pytest.mark.parametrize("edit", [False, True])
def test_a_lost_snapshot_is_stored_anew_and_nothing_builds_on_it(cancelled, repo, new_host, redis, edit):
    store = cancelled.store
    new_host()
    cancelled.client.submit("Go.", repo=repo)
    while store.offloader.move_one(0):
        pass
    shutil.rmtree(store.storage().folder)
    if edit:
        (repo / "calc.py").write_text(FIXED)
    spec = store.jobs.get(cancelled.client.submit("Go.", repo=repo).id).job.spec
    new_host()
    for name in spec.blobs:
        assert repository_with(name, store.blobs).git("cat-file", "--batch-all-objects", "--batch-check")
        assert redis.client.ttl(f"rolecall:blob:{name}") == -1


def test_a_full_redis_is_freed_and_data_from_before_the_storage_is_found(cancelled, redis):
    job, offloader = cancelled(), cancelled.store.offloader
    redis.client.delete("rolecall:movable")
    redis.client.config_set("maxmemory", 1)
    offloader.find_older_data()
    assert offloader.move_one(0)
    assert not redis.client.exists(f"rolecall:events:{job.id}")


@pytest.mark.slow
def test_a_job_stays_in_redis_while_the_storage_is_full(cancelled, redis, tmp_path):
    with small_disk(tmp_path / "storage", 10) as disk:
        job, offloader = cancelled(), cancelled.store.offloader
        before = list(job.events())
        with filled(disk), pytest.raises(DiskFull):
            offloader.move_one(0)
        assert redis.client.exists(f"rolecall:events:{job.id}")
        eventually(lambda: offloader.move_one(0))
        assert not redis.client.exists(f"rolecall:events:{job.id}")
        assert list(job.events()) == before


def test_a_task_waits_for_the_storage_only_so_long(cancelled, repo, redis, tmp_path):
    job, store = cancelled.client.submit("Go.", repo=repo), cancelled.store
    while store.offloader.move_one(0):
        pass
    (unusable := tmp_path / "a-file").touch()
    patient = Store(redis.url, "rolecall", patience=0.2, storage_url=str(unusable))
    with pytest.raises(JobFailed, match="Retry the job once the storage is back"):
        list(patient.blobs.chunks(store.jobs.get(job.id).job.spec.blobs[0]))


def test_a_task_waits_for_redis_to_say_where_the_storage_is(cancelled, repo, redis):
    job, store = cancelled.client.submit("Go.", repo=repo), cancelled.store
    name = store.jobs.get(job.id).job.spec.blobs[0]
    content = b"".join(store.blobs.chunks(name))
    while store.offloader.move_one(0):
        pass
    with closing(FailingReads(redis)) as wire:
        patient, wire.is_on = Store(wire.url, "rolecall", patience=60), True
        assert b"".join(patient.blobs.chunks(name)) == content
    assert wire.tries[b"GET", b"rolecall:storage"] > 1


@pytest.mark.parametrize("bytes_left", [None, 0, -3])
def test_a_lost_object_is_named_and_keeps_no_other_job_from_being_listed(cancelled, caplog, bytes_left):
    lost, kept = cancelled(), cancelled()
    while cancelled.store.offloader.move_one(0):
        pass
    [file] = cancelled.store.storage().folder.glob(f"{lost.id}.*")
    file.unlink() if bytes_left is None else file.write_bytes(file.read_bytes()[:bytes_left])
    assert [result.id for result in cancelled.client.jobs()] == [kept.id]
    assert lost.id in caplog.text
    with pytest.raises(RolecallError, match="estore a backup"):
        lost.status()


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("relative/folder", "full path"),
        ("s3://key:hidden-secret@bucket", "no keys in it"),
        ("s3://bucket?secret_access_key=hidden-secret", "no keys in it"),
        ("gs://bucket", "s3://BUCKET"),
        ("s3://bucket/../other", "s3://BUCKET"),
        ("s3://bucket/a///b", "s3://BUCKET"),
        ("s3://bucket?endpoint=http://[bad", "s3://BUCKET"),
        ("~", "holds nothing else"),
    ],
)
def test_a_wrong_storage_url_is_refused_and_not_repeated(new_cluster, url, complaint):
    said = new_cluster().run("jobs", status=2, ROLECALL_STORAGE_URL=url).stderr
    assert complaint in said and "hidden-secret" not in said


@pytest.mark.slow
def test_hosts_share_a_bucket_and_outlast_its_outage(redis, model, repo, tmp_path):
    with (
        S3Server(tmp_path / "s3") as s3,
        Fleet(tmp_path / "fleet", model.url, redis.url, **s3.variables) as fleet,
        fleet.client() as client,
    ):
        assert "needs keys" in fleet.run("worker", "developer", status=2, AWS_ACCESS_KEY_ID="").stderr
        fleet.up("manager", "developer")
        first = client.submit("Fix add.", repo=repo, **FIX)
        assert first.wait(90).verified
        moved(client)
        assert len(s3.names()) == 3
        assert (
            "refused the keys" in fleet.run("status", first.id, status=3, AWS_SECRET_ACCESS_KEY="no").stderr
        )
        assert fleet.json("status", first.id, ROLECALL_STORAGE_URL="")["verified"]

        s3.stop()
        assert "Cannot use the storage s3://jobs" in fleet.run("diff", first.id, status=3).stderr
        beside = client.submit("Say something.", **FIX | {"test": "true"})
        assert beside.wait(90).state == "succeeded"
        for cache in fleet.folder.glob("*/rolecall/packs"):
            shutil.rmtree(cache)
        waiting = client.submit("Fix add again.", repo=repo, **FIX)
        eventually(lambda: "Waiting. Cannot use the storage" in fleet.logs())
        s3.start()
        assert waiting.wait(120).verified
        moved(client)
        fleet.run("prune", "--keep", "0")
        assert not s3.names()
        assert KEYS["AWS_SECRET_ACCESS_KEY"] not in fleet.logs()
