"""The Gitea adapter, on a real Gitea."""

import os
import subprocess
import time
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import pytest

from rolecall.forges import gitea as adapter
from rolecall.forges.interface import ForgeRefused
from support.cluster import eventually
from support.forge_contract import TEXT, ForgeContract, forge_of, new_pull
from support.gitea import BOT_SCOPES, GiteaRepository, GiteaServer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def gitea():
    with GiteaServer(page_size=5) as server:
        yield server


@pytest.fixture(scope="module")
def repo(gitea, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    repo = gitea.repository(folder)
    gitea.add_user("reader")
    repo.call("PUT", "/collaborators/reader", permission="read")
    return repo


class TestContract(ForgeContract):
    def stored(self, repo, pull):
        return repo.call("GET", f"/pulls/{pull.number}")

    def open_from_fork(self, repo, branch):
        fork = GiteaRepository(repo.server, repo.call("POST", "/forks", "stranger")["full_name"])
        fork.commit(branch, {"other.py": "pass\n"}, by="stranger")
        repo.call("POST", "/pulls", "stranger", head=f"stranger:{branch}", base="main", title="Mine")

    def reading_token(self, server):
        return server.token("bot", ["read:repository", "read:issue"])

    def let_a_second_pass(self):
        """Gitea's times are whole seconds."""
        now = int(time.time())
        eventually(lambda: time.time() >= now + 1)

    def test_in_a_private_repository_a_comment_can_pass_for_an_edit(self, gitea):
        assert self.taken_for_edited(gitea.repository(private=True)) == ["body", "title", "discussed"]


def test_a_team_that_only_reads_has_no_writers(gitea):
    gitea.call("POST", "/orgs", username="company")
    repo = gitea.repository(organisation="company")

    def add_team(user, **access):
        gitea.add_user(user)
        units = {f"repo.{unit}": level for unit, level in access.items()}
        team = gitea.call("POST", "/orgs/company/teams", name=f"{user}s", permission="read", units_map=units)
        gitea.call("PUT", f"/teams/{team['id']}/members/{user}")
        repo.call("PUT", f"/teams/{user}s")
        return team["id"]

    coders = add_team("coder", code="write", pulls="write", wiki="read")
    people = ("owner", "writer", "coder", "stranger")
    assert [name for name in people if forge_of(repo).can_write(name)] == ["owner", "writer", "coder"]

    add_team("viewer", code="read", pulls="read")
    add_team("triager", code="read", issues="write")
    with pytest.raises(ForgeRefused, match="admin access"):
        forge_of(repo).can_write("viewer")
    repo.call("PUT", "/collaborators/bot", permission="admin")

    def writers(*scopes):
        forge = forge_of(repo, gitea.token("bot", scopes))
        return [name for name in (*people, "viewer", "triager") if forge.can_write(name)]

    assert writers(*BOT_SCOPES) == ["owner", "writer"]
    gitea.call("PUT", f"/teams/{coders}/members/bot")
    assert writers(*BOT_SCOPES, "read:organization") == ["owner", "writer", "coder"]


def test_an_old_pull_request_is_found_though_its_branch_is_gone(repo, monkeypatch):
    forge, pull = forge_of(repo), new_pull(repo, "rolecall/old")
    new_pull(repo, "newer")
    with monkeypatch.context() as patch:
        patch.setattr(adapter, "RECENT_PULL_REQUESTS", 1)
        assert forge.pull_request_from(pull.branch).number == pull.number
        assert forge.pull_request_from("no/such-branch") is None
    repo.close(pull.number)
    repo.call("DELETE", f"/branches/{pull.branch}")
    assert forge.pull_request_from(pull.branch).number == pull.number


def test_git_reads_a_private_repository_with_the_forges_variables(gitea):
    forge = forge_of(gitea.repository(private=True))

    def list_branches(variables):
        variables = {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0", **variables}
        return subprocess.run(
            ["git", "ls-remote", f"{forge.url}.git"], env=variables, capture_output=True
        ).stdout

    assert b"refs/heads/main" in list_branches(forge.git_environment())
    assert list_branches({}) == b""


WORKFLOW = """
name: CI
on: push
jobs:
  lint: {runs-on: here, steps: [run: ruff]}
  unit: {runs-on: here, steps: [run: pytest]}
"""


def test_a_failed_job_of_actions_comes_with_its_log(gitea):
    repo = gitea.repository()
    repo.commit("tested", {".gitea/workflows/ci.yml": WORKFLOW})
    forge = forge_of(repo)
    pull = forge.open_pull_request("tested", "main", TEXT)
    with httpx.Client(base_url=f"{gitea.url}/api/actions/runner.v1.RunnerService", trust_env=False) as runner:

        def call(method, **fields):
            return runner.post(method, json=fields, timeout=60).raise_for_status().json()

        token = repo.call("POST", "/actions/runners/registration-token")["token"]
        known = call("Register", name="test", token=token, labels=["here"])["runner"]
        runner.headers.update({"x-runner-uuid": known["uuid"], "x-runner-token": known["token"]})
        for _ in range(2):
            task = eventually(lambda: call("FetchTask").get("task"))
            job, now = task["context"]["job"], f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
            call("UpdateLog", taskId=task["id"], rows=[{"time": now, "content": f"Ran {job}"}], noMore=True)
            result = "RESULT_FAILURE" if job == "unit" else "RESULT_SUCCESS"
            call("UpdateTask", state={"id": task["id"], "result": result, "stoppedAt": now})
    [check] = eventually(lambda: forge.failed_checks(pull))
    assert (check.name, check.log.strip()) == ("CI / unit (push)", "Ran unit")
    repo.call("PATCH", "", private=True)
    assert forge_of(repo, gitea.token("bot", BOT_SCOPES)).failed_checks(pull) == [replace(check, log="")]
    assert forge_of(repo, gitea.token("owner", BOT_SCOPES)).failed_checks(pull) == [check]
