import threading

import openpyxl
import pytest

from rolecall.protocol.schedules import Schedule
from rolecall_manager.service.schedules import _write_report
from support.cluster import eventually
from support.model_server import say
from support.scripts import FIXED, default, finish, git, project, write


def test_a_batch_is_priced_run_listed_and_its_verified_patches_applied(cluster, model, tmp_path):
    repo = project(tmp_path / "repo")
    (tmp_path / "b.csv").write_text("Sprint 12\n\nGoal;Max tokens\nFix it well;10.000\nFix it badly;\n")
    model.respond = lambda request: (
        write("calc.py", FIXED if "well" in request.text else "") if not request.step else finish()
    )
    options = [
        "--repo",
        repo,
        "--mode",
        "react",
        "--rounds",
        "0",
        "--no-memory",
        "--model",
        "openai:priced",
        "--max-tokens",
        "20000",
    ]
    done = cluster.run("submit", "--batch", tmp_path / "b.csv", *options)
    good, bad = done.stdout.split()
    assert "2 jobs, for at most 30,000 tokens and $0.90" in done.stderr

    batch = cluster.json("status", good)["batch"]
    cluster.run("wait", "--batch", batch, status=1)
    assert {each["id"]: each["verified"] for each in cluster.json("jobs", "--batch", batch)} == {
        good: True,
        bad: False,
    }
    cluster.run("apply", "--batch", batch)
    assert git(repo, "branch", "--list", "rolecall/*").split() == [f"rolecall/{good}"]


def test_one_bad_row_submits_nothing_and_every_bad_row_is_named(cluster, client, tmp_path):
    rows = [
        '{"goal": "Fine."}',
        '{"goal": ""}',
        '{"goal": "x", "role": "wizard"}',
        '{"goal": "x", "rounds": "many"}',
    ]
    (tmp_path / "b.jsonl").write_text("\n".join(rows))
    before = len(client.jobs())
    error = cluster.run("submit", "--batch", tmp_path / "b.jsonl", status=2).stderr
    assert all(
        text in error
        for text in ("line 2: The goal is empty", "line 3: There is no role", "line 4", "rounds")
    )
    assert len(client.jobs()) == before


def test_a_key_makes_a_submission_safe_to_repeat(client, model):
    def submit():
        rows = [{"goal": "One."}, {"goal": "Two."}]
        return [
            client.submit("Go.", key="single", mode="react", no_memory=True),
            *client.submit_batch(rows, key="many", mode="react", no_memory=True),
        ]

    first, second = submit(), submit()
    assert [job.id for job in first] == [job.id for job in second]
    rows = [{"goal": "New."}, {"goal": "One."}, {"goal": "Two."}]
    new, *old = client.submit_batch(rows, key="many", mode="react", no_memory=True)
    assert [job.id for job in old] == [job.id for job in first[1:]]
    assert new.status().batch == old[0].status().batch
    client.wait([new, *second], 60)
    assert len(model.requests) == 4


def test_priorities_hold_and_a_large_batch_starves_no_later_job(new_cluster, model):
    cluster, go = new_cluster(), threading.Event()
    cluster.run("up", "--detach", "--concurrency", "1", "developer=0", "tester=0", "reviewer=0")
    model.respond = lambda request: go.wait(120) and default(request)
    with cluster.client() as client:
        options = {"mode": "react", "no_memory": True}
        client.submit_batch([{"goal": f"Row {number}."} for number in range(5000)], **options)
        eventually(lambda: model.requests)
        later = [client.submit("Go.", priority=priority, **options) for priority in ("low", "normal", "high")]
        eventually(lambda: client.queues().roles["researcher"].queued == 5002)
        go.set()
        client.wait(later[1:], 60)
        assert [request.job for request in model.requests[1:3]] == [later[2].id, later[1].id]
        assert later[0].status().state == "queued"


@pytest.mark.slow
def test_a_schedule_fires_once_with_two_managers_and_reads_its_documents_afresh(new_cluster, model, tmp_path):
    cluster = new_cluster()
    cluster.run("up", "--detach", "manager=2", "developer=0", "tester=0", "reviewer=0")
    notes = project(tmp_path / "notes", {"first.md": "Some text."}, commit=False)

    def watch(request):
        (notes / "second.md").write_text("More text.")
        return say(f"Firing {len(model.requests)}.")

    model.respond = watch
    options = [
        "--name",
        "watch",
        "--tz",
        "Asia/Shanghai",
        "--continue",
        "--out",
        tmp_path / "out",
        "--docs",
        notes,
        "--mode",
        "react",
        "--no-memory",
    ]
    cluster.run("schedule", "add", "What changed?", "--cron", "*/2 * * * * *", *options)
    eventually(lambda: len(list((tmp_path / "out").glob("watch-*.md"))) >= 2)
    assert [each["name"] for each in cluster.json("schedule", "list")] == ["watch"]
    cluster.run("schedule", "remove", "watch")

    keys = [job["key"] for job in cluster.json("jobs")]
    assert len(keys) == len(set(keys))
    assert "second.md" not in model.requests[0].text
    assert "second.md" in model.requests[1].text
    assert "Firing 1." in model.requests[1].text
    assert "Firing 1." in min((tmp_path / "out").iterdir()).read_text()
    assert cluster.json("schedule", "list") == []


def test_a_workbook_with_a_column_of_the_users_own_is_submitted_and_the_column_named(cluster, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Goal", "Notes", "Mode"], ["Gebühr", "ask Ann", "react"]):
        book.active.append(row)
    book.save(tmp_path / "b.xlsx")
    done = cluster.run("submit", "--batch", tmp_path / "b.xlsx", "--no-memory")
    assert "not job options: notes." in done.stderr
    assert cluster.json("wait", done.stdout.strip())[0]["goal"] == "Gebühr"


def test_a_firings_report_takes_the_place_of_no_file(client, tmp_path):

    job = client.submit("Say.", mode="react", no_memory=True)
    job.wait(60)
    submission = client._session.prepare("Say.", {})
    schedule = Schedule(name="a", cron="0 0 1 1 *", zone="UTC", submission=submission, created=0, due=0)
    (tmp_path / "a-1970-01-01-000000.md").write_text("Mine.")
    for _ in range(2):
        assert not _write_report(client._session.services, schedule.but(out=str(tmp_path), last_job=job.id))
    assert {path.name: path.read_text() for path in tmp_path.glob("*.md")} == {
        "a-1970-01-01-000000.md": "Mine.",
        "a-1970-01-01-000000-2.md": job.report(),
    }


def test_missed_times_make_one_late_firing(cluster, client):
    from rolecall.protocol.schedules import Schedule
    from rolecall.store.schedules import Schedules

    schedules = Schedules(client._session.services.store.connection)
    submission = client._session.prepare("Yearly.", {"mode": "react", "no_memory": True})
    schedules.add(
        Schedule(name="late", cron="0 0 1 1 *", zone="UTC", submission=submission, created=0, due=0)
    )
    [moved] = eventually(lambda: [each for each in schedules.all() if each.last_job])
    assert moved.due > client._session.services.store.connection.now()
    assert client.job(moved.last_job).wait(60).state == "succeeded"
    assert [job.goal for job in client.jobs()].count("Yearly.") == 1
    schedules.remove("late")


def test_a_wrong_schedule_is_refused(cluster):
    for options, names in (
        (["--cron", "61 * * * *"], "not a cron expression"),
        (["--cron", "0 7 * * *", "--tz", "Mars/Olympus"], "no time zone"),
        (["--cron", "0 7 * * *", "--docs", "absent"], "absent"),
    ):
        assert names in cluster.run("schedule", "add", "Go.", *options, status=2).stderr
    assert "no schedule" in cluster.run("schedule", "remove", "absent", status=2).stderr
