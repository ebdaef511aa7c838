"""The webhook, at a receiver that checks each signature."""

import base64
import hmac
import json
import threading
import time

import psutil
import pytest

from rolecall import InputError
from rolecall.config import load_settings
from rolecall.services import Services
from rolecall_manager.service.notifications.channel import Notice
from rolecall_manager.service.notifications.sender import PAUSES, try_once
from rolecall_manager.service.notifications.webhook import Webhook
from support.cluster import eventually
from support.model_server import call, http_error
from support.scripts import script

SECRET = bytes(range(32))
WRITTEN_SECRET = "whsec_" + base64.b64encode(SECRET).decode()
ALONE = {"mode": "react", "role": "researcher", "no_memory": True}


@pytest.fixture
def hooked(new_cluster, receiver):
    cluster = new_cluster(
        f'webhook_url = "{receiver.url}/hook?token=hush"\nlease_seconds = 2',
        ROLECALL_WEBHOOK_SECRET=WRITTEN_SECRET,
    )
    cluster.run("up", "--detach", "developer=0", "tester=0", "reviewer=0")
    return cluster


@pytest.fixture
def webhook(receiver, monkeypatch):
    monkeypatch.setenv("ROLECALL_WEBHOOK_SECRET", WRITTEN_SECRET)
    return Webhook(receiver.url)


def verified(post):
    signed = f"{post.headers['webhook-id']}.{post.headers['webhook-timestamp']}.".encode() + post.body
    signature = base64.b64encode(hmac.digest(SECRET, signed, "sha256")).decode()
    assert post.headers["webhook-signature"] == f"v1,{signature}"
    assert abs(int(post.headers["webhook-timestamp"]) - time.time()) < 300
    return json.loads(post.body)


def unsent(cluster):
    services = Services(load_settings(environment=cluster.environment))
    with services.store.connection.client() as redis:
        count = redis.zcard(services.store.connection.key("notices", "webhook"))
    services.close()
    return count


def test_each_wait_and_each_ending_is_told_once(hooked, receiver, model):
    model.respond = script(main=[call("ask_user", question="哪一个?"), http_error(401)])

    def told(count):
        eventually(lambda: len(receiver.posts) >= count)
        return verified(receiver.posts[count - 1])

    with hooked.client() as client:
        job = client.submit("Ask.", approve=True, key="ticket-7", **ALONE)
        assert (told(1)["type"], told(1)["data"]["waiting_for"][0]["kind"]) == ("job.waiting", "plan")
        job.approve()
        assert told(2)["data"]["waiting_for"] == [{"kind": "question", "task": "main", "text": "哪一个?"}]
        job.answer("That one.")
        assert (told(3)["type"], told(3)["data"]["error"][:20]) == ("job.failed", job.status().error[:20])
        job.retry()
        assert (told(4)["type"], told(4)["data"]["id"], told(4)["data"]["key"]) == (
            "job.succeeded",
            job.id,
            "ticket-7",
        )
        client.submit("Never.", role="tester").cancel()
        assert told(5)["type"] == "job.cancelled"
    eventually(lambda: not unsent(hooked))
    assert len({post.headers["webhook-id"] for post in receiver.posts}) == len(receiver.posts) == 5


@pytest.mark.slow
def test_it_arrives_through_an_outage_a_managers_death_and_a_restart(hooked, receiver):
    release = threading.Event()

    def respond(_post):
        match len(receiver.posts):
            case 1:
                return 503, {}
            case 2:
                manager.kill()
            case 3:
                release.wait(60)
            case _:
                return 204, {}
        return None  # hangs up

    receiver.respond = respond
    manager = psutil.Process(hooked.json("queues")["managers"][0]["pid"])
    hooked.run("run", "Say.", "--role", "researcher", "--no-memory")
    eventually(lambda: len(receiver.posts) == 3)
    hooked.run("down")
    release.set()
    hooked.run("up", "--detach")
    eventually(lambda: not unsent(hooked))
    assert len(receiver.posts) == 4
    assert len({(post.headers["webhook-id"], json.dumps(verified(post))) for post in receiver.posts}) == 1
    assert "status 503" in hooked.logs()
    assert not any(secret in hooked.logs() for secret in ("hush", WRITTEN_SECRET[6:]))


@pytest.mark.slow
def test_two_managers_send_each_notice_once_however_slow_the_receiver(hooked, receiver):
    receiver.respond = lambda _: (time.sleep(3 if len(receiver.posts) < 4 else 0), (200, {}))[
        1
    ]  # past a lease
    hooked.run("scale", "manager=2")
    with hooked.client() as client:
        jobs = client.submit_batch([{"goal": "Say."}] * 60, **ALONE)
        client.wait(jobs, timeout=120)
    eventually(lambda: not unsent(hooked))
    assert sorted(verified(post)["data"]["id"] for post in receiver.posts) == sorted(job.id for job in jobs)


def test_the_tries_run_out(webhook, receiver):
    receiver.respond = lambda _: None
    text, pauses = Notice(job="j1", time=0, body="{}").encode().encode(), []
    while (tried := try_once(webhook, text)).again:
        text = tried.again
        pauses.append(tried.pause)
    assert len(receiver.posts) == 13
    assert pauses == sorted(pauses)
    assert 3 * 86400 < sum(pauses) < 4 * 86400


@pytest.mark.parametrize(
    ("answer", "pause"),
    [
        ((410, {}), 0),
        ((404, {}), 1),
        ((307, {"location": "/elsewhere"}), 1),
        ((429, {"retry-after": "90"}), 90),
        ((429, {"retry-after": "9" * 400}), PAUSES[-1]),
        ((503, {"retry-after": "soon"}), 1),
    ],
)
def test_the_receivers_answer_decides_the_next_try(webhook, receiver, answer, pause):
    receiver.respond = lambda _: answer
    tried = try_once(webhook, Notice(job="j1", time=0).encode().encode())
    assert (len(receiver.posts), bool(tried.again)) == (1, bool(pause))
    assert pause <= tried.pause <= pause * 1.1


def test_a_newer_releases_notice_is_left_as_it_is(webhook, receiver):
    text = b'{"version": 2, "job": "j1", "time": 0}'
    assert (try_once(webhook, text).again, receiver.posts) == (text, [])


@pytest.mark.parametrize(
    "secret", ["", "whsec_c2hvcnQ=", "not base64, but long enough to be a secret", "密" * 40]
)
def test_a_missing_or_weak_secret_is_refused(monkeypatch, receiver, secret):
    monkeypatch.setenv("ROLECALL_WEBHOOK_SECRET", secret)
    with pytest.raises(InputError, match="needs ROLECALL_WEBHOOK_SECRET"):
        Webhook(receiver.url)


@pytest.mark.parametrize(
    "url", ["hush/hook", "ftp://hush/", "http://hush:port/", "https:///hush", "http://hush/a b"]
)
def test_a_bad_address_is_refused_and_not_repeated(url, tmp_path):
    (tmp_path / "empty.toml").touch()
    with pytest.raises(InputError, match="webhook_url: write it as") as refusal:
        load_settings(tmp_path / "empty.toml", {"ROLECALL_WEBHOOK_URL": url})
    assert "hush" not in str(refusal.value)


def test_certificates_that_cannot_be_read_are_named_at_the_start(webhook, receiver, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(InputError, match="SSL_CERT_FILE"):
        Webhook(receiver.url)
