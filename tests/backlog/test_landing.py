"""`land` and `refresh` as whole jobs, with real git and pytest."""

import psutil
import pytest

from rolecall import InputError
from support.changes import (
    FILES,
    PRICE,
    SETTINGS,
    SHELL_FILES,
    SHELL_TEST,
    causes,
    commit,
    feature,
    finished,
    jobs_on,
    making,
    rate,
    runs_of,
    text_file,
    text_rate,
)
from support.cluster import eventually
from support.scripts import asked, finish, git, project, script, write


@pytest.fixture
def repo(tmp_path):
    return project(tmp_path / "repo", FILES)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_of_twenty_patches_the_rest_land_in_well_under_twenty_runs(new_cluster, model, repo):
    cluster = new_cluster()
    changes = [feature(f"part_{number}") for number in range(20)]
    changes[3], changes[11] = feature("shared"), feature("shared", "2", 2)
    changes[6], changes[15] = feature("price", "10 * settings.RATE", 10), rate(2)
    with cluster.client() as client:
        jobs = finished(client, repo, *changes)
        ids, batch = [job.id for job in jobs], jobs[0].status().batch
        assert all(job.status().verified for job in jobs)
    cluster.run("down")
    cluster.settings.write_text("", "utf-8")  # the default settings repeat a failure

    landing = cluster.json("land", "--batch", batch)

    with cluster.client() as client:
        job = client.job(landing["id"])
        result, runs = job.status(), runs_of(job)
    assert causes(result) == {
        ids[11]: ("conflict", (ids[3],), ("shared.py", "test_shared.py")),
        ids[15]: ("tests", (ids[6],), ("test_price.py::test_value",)),
    }
    assert jobs_on(repo, landing["branch"]) == [each for each in ids if each not in (ids[11], ids[15])]
    assert (result.verified, len(result.tests_after.deciding), model.requests) == (True, 18, [])
    assert runs == 11


def test_land_makes_a_commit_for_each_job_that_passes_and_names_the_rest(cluster, client, model, tmp_path):
    repo = project(tmp_path, SHELL_FILES)
    changes = PRICE, text_rate(2), text_rate(3), {"test_broken.sh": "false\n"}
    price, doubled, tripled, broken = finished(client, repo, *changes, test=SHELL_TEST, rounds=0)
    discount = client.submit("Add a discount", after=price.id, **making(text_file("off")))
    assert discount.wait(timeout=150).verified
    commit(repo, {"NEWS": "The base has moved.\n"})

    shown = cluster.run("land", discount.id, doubled.id, price.id, broken.id).stdout

    branch = shown.split()[-1]
    job = client.job(branch.removeprefix("rolecall/"))
    result = job.status()
    assert jobs_on(repo, branch) == list(result.landed) == [price.id, discount.id]
    assert git(repo, "rev-parse", f"{branch}~2") == git(repo, "rev-parse", "main")
    assert git(repo, "diff", "--name-only", f"{branch}~1", branch).split() == ["off.txt", "test_off.sh"]
    assert causes(result) == {
        doubled.id: ("tests", (price.id,), ()),
        broken.id: ("unverified", (), ()),
    }
    assert (result.verified, model.requests) == (True, [])
    for text in (shown, cluster.run("status", job.id).stdout, job.report()):
        assert all(each.cause in text for each in result.left_out)

    for attempt, message in [
        (lambda: job.tell("Hurry."), "no agent to hear you"),
        (lambda: job.retry(feedback="Again."), "no agent to hear you"),
        (lambda: job.retry(test="true"), "as that change's own job did"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()

    result = client.land([doubled, tripled]).wait(timeout=150)
    assert causes(result) == {tripled.id: ("conflict", (doubled.id,), ("rate.txt",))}


def test_refresh_calls_a_model_only_for_a_conflict_or_a_failure(cluster, client, model, tmp_path):
    repo = project(tmp_path, SHELL_FILES)
    [job] = finished(client, repo, text_rate(3), test=SHELL_TEST, no_memory=False, max_steps=7)
    commit(repo, {"NEWS": "The base has moved.\n"})
    moved = client.job(cluster.run("refresh", job.id).stdout.strip())
    result = moved.wait(timeout=150)
    assert (result.verified, result.goal, result.comes_from) == (True, "Make change 0", (job.id,))
    assert (moved.diff(), model.requests) == (job.diff(), [])
    assert git(repo, "rev-parse", f"{moved.apply()}~1") == git(repo, "rev-parse", "main")

    commit(repo, {"rate.txt": "2\nkg\n"})
    wrong, right = (write("rate.txt", f"{number}\nkg\n") for number in (2, 3))
    model.respond = script(refresh=[wrong, finish(), right, finish()])
    mended = job.refresh()
    assert mended.wait(timeout=150).verified
    first, *_, last = asked(model, "refresh")
    assert (first.role, "conflict in rate.txt" in first.text, "7 steps" in first.text) == (
        "developer",
        True,
        True,
    )
    assert "Not 3." in last.text
    assert "-2\n+3\n kg" in mended.diff_text()

    model.respond = script(refresh=[write("NOTES", "In kilograms.\n")])
    mended.retry(feedback="Add a note.")
    assert (mended.wait(timeout=150).verified, "Add a note." in model.requests[-1].text) == (True, True)
    assert all(line in mended.diff_text() for line in ("+3\n", "+In kilograms."))


def test_bad_requests_say_what_to_do(client, run, cluster):
    job, _ = run("Say hello.", mode="react")
    for attempt, message in [
        (client.land, "Name some jobs, or a batch"),
        (lambda: client.land([job], batch="b"), "Name some jobs, or a batch"),
        (lambda: client.land(batch="b"), "There is no batch"),
        (lambda: client.land(["j0"]), "There is no job"),
        (
            lambda: client.land(job.id),
            f"No job has a verified change to land.\n  {job.id}: It changed no files",
        ),
        (job.refresh, "nothing to refresh"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()
    assert "Name the jobs" in cluster.run("refresh", status=2).stderr


@pytest.mark.slow
def test_each_job_keeps_its_own_commands_and_tests(client, repo):
    few = "test $(ls *.py | wc -l) -le 4"
    [checked] = finished(client, repo, feature("a"), check=few)
    [narrow] = finished(client, repo, feature("b"), test="pytest -q -k 'test_b or settings'")
    [hiding] = finished(
        client,
        repo,
        feature("c") | {"conftest.py": "collect_ignore = ['test_b.py']\n"},
        allow_test_edits=True,
    )

    result = client.land([checked, narrow]).wait(timeout=150)
    assert [each.cause for each in result.left_out] == [
        f"Together with {checked.id}, it does not pass `{few}`."
    ]
    result = client.land([narrow, hiding]).wait(timeout=150)
    assert causes(result) == {hiding.id: ("tests", (narrow.id,), ("test_b.py::test_value",))}
    assert result.verified


@pytest.mark.slow
def test_the_present_files_decide_what_can_land(cluster, client, repo):
    price, other = finished(client, repo, feature("price", "10 * settings.RATE", 10), feature("a"))
    follower = client.submit("Go on", after=price.id, **making(feature("b")))
    follower.wait(timeout=150)
    commit(repo, {"settings.py": "RATE = 2\n"} | feature("a"))

    landing = cluster.json("land", price.id, follower.id, other.id, status=1)

    assert (landing["error"], landing["branch"]) == ("No change could be landed.", None)
    assert causes(client.job(landing["id"]).status()) == {
        price.id: ("tests", (), ("test_price.py::test_value",)),
        follower.id: ("follows", (price.id,), ()),
        other.id: ("no_change", (), ()),
    }
    assert "already has the change" in other.refresh().wait(timeout=150).error
    client.job(landing["id"]).retry()
    assert client.job(landing["id"]).wait(timeout=150).state == "failed"

    commit(repo, {"settings.py": SETTINGS, "test_red.py": "def test_red():\n    assert False\n"})
    result = client.land([price]).wait(timeout=150)
    assert (result.state, result.landed) == ("failed", (price.id,))
    assert "with or without the changes: test_red.py::test_red" in result.error


@pytest.mark.slow
def test_a_landing_outlives_its_worker_and_the_earlier_jobs(new_cluster, tmp_path):
    cluster, repo = new_cluster("lease_seconds = 3\n"), project(tmp_path, SHELL_FILES)
    with cluster.client() as client:
        jobs = finished(client, repo, PRICE, text_file("a"), text_rate(2), test=SHELL_TEST)
        commit(repo, {"NEWS": "The base has moved.\n"})
        unharmed = client.land(jobs)
        unharmed.wait(timeout=150)
        runs = runs_of(unharmed)
        commit(repo, {"NEWS": "The base has moved again.\n"})
        job = client.land(jobs)
        eventually(lambda: runs_of(job) >= 3)
        psutil.Process(client.queues().roles["developer"].workers[0].pid).kill()
        assert cluster.json("prune", "--keep", "0")["deleted"] == 4
        result = job.wait(timeout=150)
        assert [each.attempts for each in result.tasks] == [1, 2]
        assert runs_of(job) - runs in (0, 1)
        assert jobs_on(repo, job.apply()) == [jobs[0].id, jobs[1].id]


@pytest.mark.slow
def test_new_dependencies_are_installed_only_as_far_as_the_user_allows(client, model, tmp_path):
    repo = project(tmp_path, SHELL_FILES | {"requirements.txt": "old\n"})
    options = {
        "test": SHELL_TEST,
        "setup": "mkdir node_modules && cp requirements.txt node_modules/installed",
    }
    change = {"requirements.txt": "new\n", "test_new.sh": "grep new node_modules/installed\n"}
    [needy] = finished(client, repo, change, allow_installs=True, **options)
    [plain] = finished(client, repo, text_file("b"), **options)
    assert client.land([needy]).wait(timeout=150).landed == (needy.id,)

    job = client.land([needy, plain])
    assert "+new" in eventually(lambda: job.status().waiting_for, seconds=150)[0].text
    job.reject()
    assert job.wait(timeout=150).landed == (plain.id,)
    job.retry(allow_installs=True)
    result = job.wait(timeout=150)
    assert (result.verified, result.landed, model.requests) == (True, (needy.id, plain.id), [])
