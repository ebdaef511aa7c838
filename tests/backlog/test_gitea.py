"""The Gitea adapter, on a real Gitea."""

import os
import subprocess
import time
import tomllib
from dataclasses import replace

import pytest

from rolecall.config import Settings
from rolecall.forges import gitea as adapter
from rolecall.forges import open_forge
from rolecall.forges.interface import FailedCheck, ForgeRefused, PullRequestText, RepositoryInfo
from support.cluster import eventually
from support.gitea import BOT_SCOPES, GiteaRepository, GiteaServer

pytestmark = pytest.mark.slow

PAGE_SIZE = 5
TEXT = PullRequestText("Fix add", "It subtracted.", is_draft=False)


@pytest.fixture(scope="module")
def gitea():
    with GiteaServer(PAGE_SIZE) as server:
        yield server


@pytest.fixture(scope="module")
def repo(gitea, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    return gitea.repository(folder)


@pytest.fixture
def forge(repo):
    return forge_of(repo)


def forge_of(repo, token=None, suffix=""):
    settings = Settings.model_validate(tomllib.loads(repo.server.settings))
    return open_forge(repo.url + suffix, settings, {"FORGE_TOKEN": token or repo.server.tokens["bot"]})


def new_pull(repo, branch, text=TEXT):
    repo.commit(branch, {"calc.py": f"def add(a, b):\n    return a + b  # {branch}\n"})
    return forge_of(repo).open_pull_request(branch, "main", text)


def after(moment):
    """Gitea's times are whole seconds."""
    eventually(lambda: time.time() >= moment + 1)


def test_an_account_with_write_access_tells_writers_from_others(repo, forge):
    assert (forge.account(), forge.info()) == ("bot", RepositoryInfo("main", False, True))
    repo.server.add_user("reader")
    repo.call("PUT", "/collaborators/reader", permission="read")
    people = ("owner", "writer", "reader", "stranger", "nobody-at-all", "gitea-actions", "Ghost", "", "..")
    assert [name for name in people if forge.can_write(name)] == ["owner", "writer"]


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


def test_labelled_issues_come_oldest_first_over_several_pages(repo, forge):
    repo.open_issue("Has no label")
    assert forge.labelled_issues("many") == []
    first = repo.open_issue("First", "Do it.", labels=["many"])
    label = repo.call("GET", f"/issues/{first}")["labels"][0]["id"]
    rest = [
        repo.call("POST", "/issues", title="More", labels=[label])["number"] for _ in range(PAGE_SIZE + 2)
    ]
    repo.close(rest.pop())
    repo.label(new_pull(repo, "labelled").number, "many")
    issues = forge.labelled_issues("many")
    assert [issue.number for issue in issues] == [first, *rest]
    assert issues[0] == forge.issue(first)
    assert (issues[0].url, issues[0].body, issues[0].author) == (repo.issue_url(first), "Do it.", "owner")
    assert forge.labelled_issues("unknown") == []


def test_the_last_labelling_names_who_put_the_label_on(repo, forge):
    issue = forge.issue(repo.open_issue("Label me", by="stranger"))
    assert forge.last_labelling(issue, "go") is None
    repo.label(issue.number, "go")
    first = forge.last_labelling(issue, "go")
    repo.unlabel(issue.number, "go")
    assert forge.last_labelling(issue, "go") == first
    repo.label(issue.number, "go", by="writer")
    repo.label(issue.number, "other")
    last = forge.last_labelling(issue, "go")
    assert (first.actor, last.actor) == ("owner", "writer")
    assert last.id != first.id


@pytest.mark.parametrize("private", [False, True])
def test_a_strangers_edit_after_the_label_is_noticed(gitea, private):
    repo = gitea.repository(private=private)
    forge = forge_of(repo)
    cases = ["untouched", "edited before", "body", "title", "a writer's own", "discussed"]
    numbers = {
        case: repo.open_issue(case, "Old", "writer" if "writer" in case else "stranger") for case in cases
    }
    repo.edit_issue(numbers["edited before"], "stranger", body="New")
    after(int(time.time()))
    for number in numbers.values():
        repo.label(number, "go")
    after(int(time.time()))
    repo.edit_issue(numbers["body"], "stranger", body="New")
    repo.comment(numbers["body"], "This comment does not hide the edit.", by="stranger")
    repo.edit_issue(numbers["title"], "stranger", title="New")
    repo.edit_issue(numbers["a writer's own"], "writer", title="New", body="New")
    repo.comment(numbers["discussed"], "Thank you.", by="stranger")
    edited = [
        issue.title if issue.title != "New" else "title"
        for issue in forge.labelled_issues("go")
        if forge.may_have_been_edited(issue, forge.last_labelling(issue, "go").time)
    ]
    assert edited == ["body", "title", *["discussed"] * private]


def test_comments_are_added_listed_and_deleted(repo, forge):
    issue = forge.issue(repo.open_issue("Talk", labels=["talk"]))
    repo.comment(issue.number, "你好", by="stranger")
    forge.add_comment(issue, "Which one?")
    theirs, ours = forge.comments(issue)
    assert [(each.author, each.body) for each in (theirs, ours)] == [
        ("stranger", "你好"),
        ("bot", "Which one?"),
    ]
    forge.delete_comment(issue, ours)
    forge.delete_comment(issue, ours)
    assert forge.comments(issue) == [theirs]


def test_a_pull_requests_comments_include_submitted_reviews_but_no_approvals(repo, forge):
    pull = new_pull(repo, "reviewed")
    repo.comment(pull.number, "A comment")
    repo.review(pull.number, "Not yet", [("calc.py", 2, "Drop the remark")])
    repo.review(pull.number, "Good", [("calc.py", 1, "Nice")], event="APPROVED", by="owner")
    repo.review(pull.number, "Unsent", [("calc.py", 1, "Unsent too")], event="PENDING", by="owner")
    comments = forge.comments(pull)
    assert [(each.author, each.body, each.path, each.line) for each in comments] == [
        ("owner", "A comment", None, None),
        ("writer", "Not yet", None, None),
        ("writer", "Drop the remark", "calc.py", 2),
    ]
    assert len({each.id for each in comments}) == 3


def test_a_branch_gets_one_pull_request_which_is_found_in_any_state(repo, forge, monkeypatch):
    branch = "rolecall/7-fix-add"
    assert forge.pull_request_from(branch) is None
    pull = new_pull(repo, branch, replace(TEXT, is_draft=True))
    assert (pull.branch, pull.head, pull.state, pull.is_draft) == (branch, repo.head(branch), "open", True)
    assert repo.call("GET", f"/pulls/{pull.number}")["draft"]
    assert forge.open_pull_request(branch, "main", TEXT) == pull == forge.pull_request(pull.number)

    assert not forge.update_pull_request(pull, PullRequestText("WIP: " + "long " * 80, "New", False)).is_draft
    stored = repo.call("GET", f"/pulls/{pull.number}")
    assert (stored["draft"], stored["body"]) == (False, "New")

    assert forge.make_draft(forge.make_draft(pull)).is_draft
    draft = repo.call("GET", f"/pulls/{pull.number}")
    assert (draft["draft"], draft["title"], draft["body"]) == (True, f"WIP: {stored['title']}", "New")

    new_pull(repo, "newer")
    with monkeypatch.context() as patch:
        patch.setattr(adapter, "RECENT_PULL_REQUESTS", 1)
        assert forge.pull_request_from(branch).number == pull.number
        assert forge.pull_request_from("no/such-branch") is None
    repo.close(pull.number)
    repo.call("DELETE", f"/branches/{branch}")
    found = forge.pull_request_from(branch)
    assert (found.number, found.state) == (pull.number, "closed")


def test_a_forks_branch_of_the_same_name_is_not_ours(repo, forge):
    fork = GiteaRepository(repo.server, repo.call("POST", "/forks", "stranger")["full_name"])
    fork.commit("same-name", {"other.py": "pass\n"}, by="stranger")
    repo.call("POST", "/pulls", "stranger", head="stranger:same-name", base="main", title="Mine")
    assert forge.pull_request_from("same-name") is None


def test_only_checks_whose_latest_run_failed_are_reported(repo, forge):
    pull = new_pull(repo, "checked")
    assert forge.failed_checks(pull) == []
    runs = [
        ("lint", "failure"),
        ("lint", "success"),
        ("unit", "success"),
        ("unit", "failure"),
        ("docs", "pending"),
    ]
    for context, state in runs:
        repo.set_status(pull.head, state, context, f"It is a {state}")
    assert forge.failed_checks(pull) == [FailedCheck("unit", "It is a failure")]


def test_git_reads_a_private_repository_with_the_forges_variables(gitea):
    forge = forge_of(gitea.repository(private=True))

    def list_branches(variables):
        variables = {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0", **variables}
        return subprocess.run(
            ["git", "ls-remote", f"{forge.url}.git"], env=variables, capture_output=True
        ).stdout

    assert b"refs/heads/main" in list_branches(forge.git_environment())
    assert list_branches({}) == b""


def test_each_refusal_says_what_to_do(gitea, repo, forge):
    pull = new_pull(repo, "refused")
    reading, wrong = gitea.token("bot", ["read:repository", "read:issue"]), "0123456789abcdef" * 2
    archived = gitea.repository()
    old_issue = forge_of(archived).issue(archived.open_issue("Old"))
    archived.commit("late", {"a.txt": "a"})
    archived.archive()
    refusals = [
        (lambda: forge_of(repo, wrong).info(), "does not accept the token in FORGE_TOKEN"),
        (lambda: forge_of(repo, reading).add_comment(pull, "Hi"), "It needs the scopes write:repository"),
        (lambda: forge_of(repo, reading).account(), "read:user"),
        (lambda: forge_of(repo, suffix="-gone").info(), "There is no repository"),
        (lambda: forge.issue(9999), "There is no issue 9999"),
        (lambda: forge.issue(pull.number), "is a pull request"),
        (lambda: forge.open_pull_request("unpushed", "main", TEXT), "There is no branch unpushed"),
        (lambda: forge_of(archived).add_comment(old_issue, "Hi"), "Unarchive it"),
        (lambda: forge_of(archived).open_pull_request("late", "main", TEXT), "Unarchive it"),
    ]
    for call, advice in refusals:
        with pytest.raises(ForgeRefused, match=advice) as refusal:
            call()
        assert not any(token in str(refusal.value) for token in (reading, wrong, gitea.tokens["bot"]))
