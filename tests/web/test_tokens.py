"""Named tokens: what each right allows, and that a revoked one stops at once."""

import getpass
import re
import threading

import httpx
import pytest

from support.scripts import default
from support.served import Served

OPEN_TO_READERS = {"POST /dashboard/markdown"}


@pytest.fixture(scope="module")
def server(shared_cluster):
    served = Served(shared_cluster)
    yield served
    served.stop()


@pytest.fixture
def holder(cluster, server, request):
    def holder(rights):
        name = f"{rights}.{request.node.name[5:40]}"
        token = cluster.json("token", "add", name, "--rights", rights)["token"]
        client = httpx.Client(
            base_url=server.url, headers={"authorization": f"Bearer {token}"}, trust_env=False
        )
        client.name, client.token = name, token
        request.addfinalizer(client.close)
        return client

    return holder


def submit(client):
    return client.post("/v1/jobs", json={"goal": "Go.", "mode": "react", "no_memory": True})


def test_a_reader_is_refused_by_every_route_that_changes_something(server, holder):
    reader = holder("read")
    routes = server.get("/openapi.json").json()["paths"]
    changing = [(method.upper(), path) for path in routes for method in routes[path] if method != "get"]
    assert len(changing) > 15
    for method, path in changing:
        status = reader.request(method, re.sub(r"{\w+}", "x", path), json={}).status_code
        assert (status == 403) == (f"{method} {path}" not in OPEN_TO_READERS), path
    assert reader.get("/metrics").status_code == reader.get("/v1/jobs").status_code == 200


def test_a_submitter_steers_its_own_jobs_and_each_job_says_who_sent_it(server, holder, run):
    submitter, admin = holder("submit"), holder("admin")
    own, other = submit(submitter).json(), submit(server).json()
    assert (own["sender"], other["sender"]) == (submitter.name, "master")
    assert run(mode="react")[1].sender.startswith(f"{getpass.getuser()}@")
    assert submitter.post(f"/v1/jobs/{own['id']}/cancel").status_code == 200
    assert "only the jobs that were sent with it" in submitter.post(f"/v1/jobs/{other['id']}/cancel").text
    assert submitter.post(f"/v1/jobs/{other['id']}/refresh").status_code == 403
    assert submitter.put("/v1/workers/tester", json={"count": 0}).status_code == 403
    assert submitter.delete("/v1/memory", params={"user": "u"}).status_code == 403
    assert admin.post(f"/v1/jobs/{other['id']}/cancel").status_code == 200


def test_a_revoked_token_opens_nothing_and_its_stream_ends(cluster, server, holder, model):
    reader, revoked = holder("read"), threading.Event()
    model.respond = lambda request: revoked.wait(60) and default(request)
    job = submit(server).headers["location"]
    assert httpx.get(server.url, params={"token": reader.token}, trust_env=False).status_code == 200
    with reader.stream("GET", f"{job}/events", timeout=60) as stream:
        cluster.run("token", "revoke", reader.name)
        revoked.set()
        assert '"end"' not in stream.read().decode()
    assert "revoked" in reader.get("/v1/jobs").json()["detail"]


def test_only_a_hash_is_stored_and_bad_names_are_refused(cluster, holder):
    reader = holder("read")
    assert reader.name in cluster.run("token", "list").stdout
    stored = b"".join(file.read_bytes() for file in cluster.home.glob("redis/**/*.aof"))
    assert reader.name.encode() in stored and reader.token.encode() not in stored
    assert "already" in cluster.run("token", "add", reader.name, status=2).stderr
    assert "cannot be named" in cluster.run("token", "add", "Master", status=2).stderr
    assert "There is no token" in cluster.run("token", "revoke", "nobody", status=2).stderr
