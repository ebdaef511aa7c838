import os
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.cluster import eventually
from support.model_server import call, say
from support.pages import ROOT, blocks_of
from support.scripts import FIXED, finish, plan, project, script, task, write
from support.served import events_in


@pytest.mark.slow
def test_a_job_reads_the_same_over_http_as_on_the_command_line(api, cluster, model, folder):
    model.respond = script(
        main=[say("It subtracts.") + write("calc.py", FIXED), finish("One\u2028two\x1b[2J")]
    )
    job = api.submit("修复 add.", repo=str(project(folder)), mode="react", key="same")
    log = list(events_in(api.get(f"{job}/events").iter_lines()))
    status = api.get(job).json()
    assert (status["state"], status["verified"], log[-1]["action"]) == ("succeeded", True, "end")
    assert status == cluster.json("status", status["id"])
    assert api.get("/v1/jobs?limit=1").json() == cluster.json("jobs", "--limit", 1)
    assert api.get(f"{job}/diff").json() == cluster.json("diff", status["id"])
    assert api.get(f"{job}/patch").content == cluster.run("diff", status["id"], text=False).stdout
    assert api.get(f"{job}/report").text == cluster.run("result", status["id"]).stdout
    lines = cluster.run("logs", status["id"], "--json").stdout.split("\n")[:-1]
    assert log == list(events_in(f"data: {line}" for line in lines))
    assert api.submit("Again.", key="same") == job

    [written, _] = api.get(f"/dashboard/jobs/{status['id']}/transcript?task=main").json()["steps"]
    [action] = written["actions"]
    assert (written["text"], action["arguments"]["content"]) == ("It subtracts.", FIXED)
    assert "calc.py" in action["result"]


def test_pages_hold_each_match_once_while_more_jobs_arrive(api):
    jobs = [api.submit(f"Paged & 分页 {number}", mode="react") for number in range(5)]
    seen, response = [], api.get("/v1/jobs", params={"q": "分页 & PAGED", "limit": 2})
    while True:
        seen += [f"/v1/jobs/{job['id']}" for job in response.json()]
        if "next" not in response.links:
            break
        api.until(api.submit("Paged & 分页 late", mode="react"), "ended")
        response = api.get(response.links["next"]["url"])
    assert seen == jobs[::-1]
    assert api.get("/v1/jobs", params={"q": "分页", "state": "failed"}).json() == []


def test_a_stream_is_live_and_resumes_after_the_last_event_seen(api, model):
    model.respond = script(main=[call("ask_user", question="Which city?")])
    job, first = api.submit(mode="react"), []
    with api.stream("GET", f"{job}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for event in events_in(stream.iter_lines()):
            first.append(event)
            if event["action"] == "pause":
                break
    assert list(events_in(api.get(f"{job}/events?follow=false").iter_lines())) == first
    api.post(f"{job}/answer", json={"text": "Oslo"})
    rest = api.get(f"{job}/events", headers={"last-event-id": first[-1]["id"]}).text
    whole = list(events_in(api.get(f"{job}/events").iter_lines()))
    assert first + list(events_in(rest.splitlines())) == whole
    assert f"id: {whole[-1]['id']}\n" in rest
    assert api.get(f"{job}/events", params={"after": whole[-1]["id"]}).status_code == 204
    assert model.requests[-1].last == "Oslo"


def test_a_plan_is_edited_and_approved_and_the_job_rated_and_retried(api, model):
    model.respond = script(plan=[finish(tasks=[task("theirs", "researcher")])])
    job = api.submit(approve=True)
    api.until(job, "waiting_for")
    assert "wizard" in api.post(f"{job}/approve", json={"plan": [task("mine", "wizard")]}).json()["detail"]
    assert api.post(f"{job}/approve", json={"plan": plan(task("mine", "researcher"))}).is_success
    assert api.until(job, "ended")["answer"] == "Summary of mine."
    assert api.post(f"{job}/rate", json={"rating": "bad"}).json()["rating"] == "bad"
    assert api.post(f"{job}/retry", json={"feedback": "Be brief."}).is_success
    api.until(job, "ended")
    assert "Be brief." in model.requests[-1].text


def test_a_decision_on_something_that_no_longer_waits_is_refused(api, model):
    model.respond = script(main=[call("ask_user", question="First?"), call("ask_user", question="Second?")])
    job = api.submit(mode="react")
    api.until(job, "waiting_for")
    assert api.post(f"{job}/reject", json={"about": "First?"}).is_success
    api.until(job, "waiting_for")
    assert api.post(f"{job}/answer", json={"about": "First?", "text": "Yes"}).status_code == 409
    assert api.get(job).json()["waiting_for"][0]["text"] == "Second?"
    assert api.post(f"{job}/cancel").json()["state"] == "cancelled"


def test_memory_is_searched_and_an_entry_forgotten(api, client, cluster):
    [entry] = client.memory.add("The lighthouse at Utsira is painted each May.")
    query = "when is the lighthouse painted"
    found = api.get("/v1/memory", params={"q": query, "k": 1}).json()
    assert found == cluster.json("memory", "search", query, "-k", 1)
    assert api.get("/v1/memory?k=1").json()[0]["id"] == found[0]["id"] == entry.id
    assert [each["id"] for each in api.delete(f"/v1/memory/{entry.id}").json()] == [entry.id]
    assert api.delete(f"/v1/memory/{entry.id}").status_code == 404


def test_one_users_memory_is_exported_and_forgotten(api, client):
    [anns], [bobs] = (client.memory.add(f"{name} has a boat.", user=name) for name in ("a/n&n", "bob"))
    exported = api.get("/v1/memory/export", params={"user": "a/n&n"}).text
    assert (anns.id in exported, bobs.id in exported) == (True, False)
    assert [api.delete("/v1/memory", params=empty).status_code for empty in ({}, {"user": ""})] == [422, 422]
    assert [each["id"] for each in api.delete("/v1/memory", params={"user": "a/n&n"}).json()] == [anns.id]
    assert [each.id for each in client.memory.forget(user="bob")] == [bobs.id]


def test_a_role_is_scaled_and_the_queues_and_metrics_show_it(api, cluster):
    def workers(count):
        return len(
            api.put("/v1/workers/reviewer", json={"count": count}).json()["roles"]["reviewer"]["workers"]
        )

    try:
        assert workers(0) == 0
        assert (
            api.get("/v1/queues").json()["roles"]["reviewer"] == cluster.json("queues")["roles"]["reviewer"]
        )
        families = text_string_to_metric_families(api.get("/metrics").text)
        [slots] = [family.samples for family in families if family.name == "rolecall_slots"]
        assert {each.labels["role"]: each.value for each in slots}.items() >= {("reviewer", 0), ("tester", 8)}
    finally:
        assert workers(1) == 1
    assert api.put("/v1/workers/manager", json={"count": 0}).status_code == 422


def nested(depth):
    return '{"goal": "Go.", "plan": {"tasks": ' + "[" * depth + "]" * depth + "}}"


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ("", 422, "body"),
        ("[]", 422, "body"),
        ("{}", 422, "goal"),
        ('{"goal": ', 400, "JSON"),
        ('{"goal": " "}', 422, "goal"),
        ('{"goal": 7}', 422, "goal"),
        ('{"goal": "\\ud800"}', 400, "JSON"),
        (b'{"goal": "\xff"}', 400, "UTF-8"),
        ('{"goal": "' + "x" * 100_001 + '"}', 422, "goal"),
        ('{"goal": "' + "x" * 2**23 + '"}', 413, "8 MB"),
        (iter([b" " * 2**20] * 9), 413, "8 MB"),
        ('{"goal": "Go.", "colour": "red"}', 422, "colour"),
        ('{"goal": "Go.", "mode": "fast"}', 422, "mode"),
        ('{"goal": "Go.", "role": "wizard"}', 422, "role"),
        ('{"goal": "Go.", "rounds": 99}', 422, "rounds"),
        ('{"goal": "Go.", "max_cost": NaN}', 400, "JSON"),
        ('{"goal": "Go.", "max_cost": 1e999}', 422, "max_cost"),
        ('{"goal": "Go.", "max_tokens": ' + "9" * 30 + "}", 422, "max_tokens"),
        ('{"goal": "Go.", "deadline": "soon"}', 422, "deadline"),
        ('{"goal": "Go.", "model": "gpt"}', 422, "model"),
        ('{"goal": "Go.", "repo": "a\\u0000b"}', 422, "repo"),
        ('{"goal": "Go.", "repo": "' + "x" * 4000 + '"}', 422, "repo"),
        ('{"goal": "Go.", "after": "j0"}', 404, "after"),
        ('{"goal": "Go.", "after": ""}', 422, "after"),
        ('{"goal": "Go.", "plan": {}}', 422, "plan"),
        (nested(40), 422, "plan: is nested"),
        (nested(100_000), 400, "JSON"),
    ],
    ids=lambda value: ascii(value)[:40] if isinstance(value, str | bytes | int) else "chunked",
)
def test_a_bad_job_is_refused_by_name_and_nothing_is_stored(api, body, status, named):
    before = api.get("/v1/jobs?limit=1").json()
    response = api.post("/v1/jobs", content=body)
    assert (response.status_code, named in response.json()["detail"]) == (status, True), response.text
    assert len(response.text) < 5000
    assert [job["id"] for job in api.get("/v1/jobs?limit=1").json()] == [job["id"] for job in before]


@pytest.mark.parametrize(
    ("path", "status", "named"),
    [
        ("/v1/jobs?limit=0", 422, "limit"),
        ("/v1/jobs?state=done", 422, "state"),
        ("/v1/jobs?cursor=x", 422, "cursor"),
        ("/v1/jobs/j0", 404, "j0"),
        ("/v1/jobs/j0/events", 404, "j0"),
        ("/v1/jobs/j0/events?after=$", 422, "after"),
        ("/v1/memory?q=x&k=-1", 422, "k:"),
    ],
)
def test_a_bad_query_is_refused_by_name(api, path, status, named):
    response = api.get(path)
    assert (response.status_code, named in response.json()["detail"]) == (status, True)


def test_json_is_taken_as_curl_and_powershell_send_it(api):
    body = '\ufeff{"goal": "解释",\r\n "mode": "react", "no_memory": true}'.encode()
    response = api.post(
        "/v1/jobs", content=body, headers={"content-type": "application/x-www-form-urlencoded"}
    )
    assert response.json()["goal"] == "解释"
    eventually(lambda: api.get(response.headers["location"]).json()["ended"])


@pytest.mark.slow
def test_the_manuals_requests_give_a_patch(api, model, folder):
    model.respond = script(plan=[finish(tasks=[task("fix", "developer")])], fix=[write("calc.py", FIXED)])
    [sample] = [block.text for block in blocks_of(ROOT / "docs/http.md") if "curl" in block.text]
    sample = sample.replace("http://127.0.0.1:8700", api.url)
    sample = sample.replace('"repo": "."', f'"repo": "{project(folder).name}", "no_memory": true')
    variables = {"PATH": os.environ["PATH"], "ROLECALL_TOKEN": api.token}
    printed = subprocess.check_output(["bash", "-ec", sample], env=variables, text=True)
    assert printed.endswith("-    return a - b\n+    return a + b\n")


def test_a_page_that_has_fallen_behind_cannot_approve_a_later_plan(api, model):
    model.respond = script(plan=[finish(tasks=[task(name, "researcher")]) for name in ("first", "second")])
    job = api.submit(mode="plan", approve=True)
    [seen] = api.until(job, "waiting_for")["waiting_for"]
    api.post(f"{job}/reject")
    api.post(f"{job}/retry", json={"feedback": "Another way."})
    [later] = api.until(job, "waiting_for")["waiting_for"]
    assert api.post(f"{job}/approve", json={"about": seen["text"]}).status_code == 409
    assert api.post(f"{job}/approve", json={"about": later["text"]}).is_success


def test_json_holds_nothing_that_a_terminal_obeys_and_probes_may_use_head(api):
    answer = api.get(api.submit("Go \x9b2J \u202e 你好", mode="react"))
    assert answer.content.isascii() and answer.json()["goal"] == "Go \x9b2J \u202e 你好"
    assert api.head("/healthz").status_code == api.head("/").status_code == 200
    assert "[" not in api.post("/v1/jobs", json={"goal": "Go.", "priority": "urgent"}).json()["detail"]
