"""The Gitea adapter, on a real Gitea."""

import os
import subprocess
import time

import pytest

from rolecall.forges import gitea as adapter
from rolecall.forges.interface import ForgeRefused
from support.cluster import eventually
from support.forge_contract import ForgeContract, forge_of, new_pull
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
