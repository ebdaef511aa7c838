"""`land` and `refresh` beyond a plain checkout: in a subfolder, over HTTP and MCP, and on a forge."""

import pytest

from support.assistant import with_server
from support.changes import SHELL_FILES, SHELL_TEST, commit, finished, jobs_on, making, text_file
from support.cluster import eventually
from support.model_server import call
from support.scripts import git, project, script
from support.served import Served

pytestmark = pytest.mark.slow


def test_a_subfolder_gets_the_present_files_around_it_unless_http_may_not_read_them(
    cluster, client, tmp_path
):
    top = project(tmp_path / "top", {"app/test_start.sh": "true\n", "shared.txt": "Old.\n"})
    test, apart = f"cat ../shared.txt; {SHELL_TEST}", project(tmp_path / "apart", SHELL_FILES)
    [job] = finished(client, top / "app", text_file("a"), test=test)
    [plain] = finished(client, apart, text_file("b"), test=test)
    commit(top, {"shared.txt": "Present.\n"})

    for new in (landing := client.land([job]), job.refresh()):
        result = new.wait(timeout=150)
        assert (result.verified, "Present." in result.tests_after.run.output) == (True, True)
    assert git(top, "diff", "--name-only", "main", landing.apply()).split() == ["app/a.txt", "app/test_a.sh"]

    api = Served(cluster, "--allow-folder", top / "app", "--allow-folder", apart)
    assert api.post(f"/v1/jobs/{job.id}/refresh").status_code == 403
    assert api.post("/v1/land", json={"jobs": [job.id]}).status_code == 403
    assert api.post("/v1/land", json={"jobs": [plain.id], "repo": str(top)}).status_code == 403
    assert api.post("/v1/land", json={}).status_code == 422
    for path, body in [(f"/v1/jobs/{plain.id}/refresh", {}), ("/v1/land", {"jobs": [plain.id]})]:
        made = api.post(path, json=body | {"repo": str(top / "app")}).headers["location"]
        result = client.job(made.rpartition("/")[2]).wait(timeout=150)
        assert (result.verified, "Present." in result.tests_after.run.output) == (True, False)
    api.stop()


def test_an_assistant_refreshes_lands_tells_and_retries(cluster, client, model, tmp_path):
    [job] = finished(client, repo := project(tmp_path, SHELL_FILES), text_file("a"), test=SHELL_TEST)
    model.respond = script(main=[call("ask_user", question="Which?")])

    async def use(tool):
        moved = (await tool("refresh_job", job=job.id))["id"]
        assert (await tool("wait_for_job", job=moved, seconds=150))["verified"]
        landing = (await tool("land_jobs", jobs=[moved]))["id"]
        assert "Landed 1 of 1" in (await tool("wait_for_job", job=landing, seconds=150))["answer"]
        assert jobs_on(repo, await tool("apply_job", job=landing))[0] == moved
        assert "Name some jobs" in await tool("land_jobs", fails=True)

        asking = (await tool("submit_job", goal="Ask.", mode="react"))["id"]
        await tool("wait_for_job", job=asking, seconds=150)
        await tool("tell_job", job=asking, text="Be brief.")
        await tool("answer_job", job=asking, text="This.")
        await tool("wait_for_job", job=asking, seconds=150)
        assert "Be brief." in model.requests[-1].last
        assert "no argument" in await tool("retry_job", job=asking, allow_network=True, fails=True)
        await tool("retry_job", job=asking, test="true")
        assert "_verify" in (await tool("wait_for_job", job=asking, seconds=150))["tasks"]

    with_server(cluster, use)


def test_on_a_forge_neither_opens_a_pull_request_until_it_is_asked_to(team, gitea, tmp_path):
    repo = gitea.repository(project(tmp_path, SHELL_FILES), private=True)
    issue, other = repo.open_issue("Add a"), repo.open_issue("Add b")
    with team.client() as client:
        job = client.submit(issue=repo.issue_url(issue), pr=True, test=SHELL_TEST, **making(text_file("a")))
        second = client.submit(issue=repo.issue_url(other), test=SHELL_TEST, **making(text_file("b")))
        first, _ = client.wait([job, second], timeout=150)
        head = repo.commit("main", {"NEWS": "The base has moved.\n"})
        eventually(lambda: repo.head() == head)

        moved, landing = job.refresh(), client.land([job, second], repo=repo.url)
        results = client.wait([moved, landing], timeout=150)
        assert [(each.verified, each.pull_request) for each in results] == [(True, None)] * 2
        assert (results[0].goal, len(repo.pull_requests())) == (first.goal, 1)

        branches = [each.pr().branch for each in (moved, landing)]
        assert landing.pr().branch == branches[1]
    _, *pulls = repo.pull_requests()
    assert first.pull_request.branch not in branches
    assert [(pull["merge_base"], pull["body"].partition("\n\n")[0]) for pull in pulls] == [
        (head, f"Closes #{issue}"),
        (head, f"Closes #{issue}\nCloses #{other}"),
    ]
