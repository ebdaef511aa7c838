"""The GitLab adapter, on a mock. The slow tests also hold every exchange to a published client."""

from dataclasses import replace
from functools import partial

import pytest

from rolecall.forges import split_issue_url
from rolecall.forges.interface import FailedCheck, ForgeIssue, PullRequest
from support import gitlab_client
from support.forge_contract import TEXT, ForgeContract, forge_of, new_pull
from support.mock_forge import digest
from support.mock_gitlab import PROJECTS_BOT, MockGitLab
from support.runners import search_path


@pytest.fixture(scope="module", params=["unchecked", pytest.param("checked", marks=pytest.mark.slow)])
def gitlab(request, tmp_path_factory):
    if request.param == "checked":
        search_path(request.config, "forges")
    with MockGitLab() as server:
        yield server
    if request.param == "checked":
        gitlab_client.check(
            [each for each in server.exchanges if each.route], tmp_path_factory.mktemp("client")
        )


@pytest.fixture
def repo(gitlab):
    return gitlab.repository()


class TestContract(ForgeContract):
    pass


def test_an_issue_in_a_subgroup_is_found_by_either_address(repo):
    number = repo.open_issue("Deep")
    for url in (repo.issue_url(number), f"{repo.url}/-/work_items/{number}"):
        assert split_issue_url(url) == (repo.url, number)
    assert forge_of(repo, suffix=".git").issue(number).title == "Deep"


def test_neither_a_bot_nor_a_blocked_developer_is_a_writer(repo):
    people = (PROJECTS_BOT, "blocked", "Writer")
    assert [name for name in people if forge_of(repo).can_write(name)] == ["Writer"]


def test_a_ticked_box_may_hide_an_edit_but_a_mention_is_none(repo):
    forge = forge_of(repo)
    issue = forge.issue(repo.open_issue("Fix", by="stranger", labels=["go"]))
    events = repo.threads[issue.number].events
    events += [repo.act("stranger", kind="mention"), repo.act("owner", kind="label", name=None)]
    since = forge.last_labelling(issue, "go").time
    assert not forge.may_have_been_edited(issue, since)
    events.append(repo.act("stranger", kind="tick"))
    assert forge.may_have_been_edited(issue, since)


def test_an_internal_note_is_not_read(repo):
    forge = forge_of(repo)
    issue = forge.issue(repo.open_issue("Fix"))
    repo.comment(issue.number, "Public")
    repo.comment(issue.number, "Between us", is_internal=True)
    assert [each.body for each in forge.comments(issue)] == ["Public"]


@pytest.mark.parametrize(("state", "known_as"), [("locked", "open"), ("merged", "merged")])
def test_a_merge_request_is_open_until_its_merge_is_done(repo, state, known_as):
    pull = new_pull(repo, "merging")
    repo.edit_issue(pull.number, state=state)
    assert forge_of(repo).pull_request(pull.number).state == known_as


def test_a_failed_job_comes_with_its_log_unless_it_may_fail(repo):
    pull = new_pull(repo, "failing")
    log = "section_start:1:step_script\r\x1b[0KRunning\n\x1b[31;1mFAILED\x1b[0;m test_add"
    repo.set_status(pull.head, "failure", "unit", log=log)
    repo.set_status(pull.head, "failure", "optional", log=log, may_fail=True)
    assert forge_of(repo).failed_checks(pull) == [FailedCheck("unit", "", "Running\nFAILED test_add")]


def test_a_pipeline_on_the_merged_result_counts_only_for_its_own_head(repo):
    forge, pull, merged = forge_of(repo), new_pull(repo, "failing"), digest("merged")
    repo.threads[pull.number].pipeline, repo.parents[merged] = merged, [repo.head("main"), pull.head]
    repo.set_status(merged, "failure", "unit")
    assert forge.failed_checks(pull) == [FailedCheck("unit", "")]
    repo.commit("failing", {"calc.py": "Fixed"})
    assert forge.failed_checks(forge.pull_request(pull.number)) == []


@pytest.mark.slow
def test_the_client_refuses_what_gitlab_would_not_take_or_say(pytestconfig, tmp_path):
    search_path(pytestconfig, "forges")
    with MockGitLab() as server:
        new_pull(server.repository(), "wrong")
    search, opening = server.exchanges
    wrong = [
        replace(search, query=search.query | {"head_branch": "wrong"}),
        replace(opening, body=opening.body | {"is_draft": True}),
        replace(opening, reply=opening.reply | {"html_url": "wrong"}),
    ]
    with pytest.raises(AssertionError, match=r"(?s)headBranch.*isDraft.*html_url"):
        gitlab_client.check(wrong, tmp_path)


@pytest.mark.slow
def test_gitlabs_own_client_reads_the_mock_as_rolecall_does(pytestconfig, tmp_path):
    path = search_path(pytestconfig, "glab")
    with MockGitLab() as server:
        repo = server.repository()
        forge, pull = forge_of(repo), new_pull(repo, "read", replace(TEXT, is_draft=True))
        numbers = [repo.open_issue("Fix", "Do it.", "stranger", ["go"]) for _ in range(2)]
        repo.comment(numbers[0], "Between us", is_internal=True)
        repo.review(pull.number, "Not yet", [("calc.py", 2, "Drop it")])
        glab = partial(gitlab_client.glab, repo, tmp_path, path)

        assert forge.labelled_issues("go")[::-1] == [
            ForgeIssue(
                *(each[name] for name in ("iid", "web_url", "title", "description")),
                *(each["author"]["username"], each["state"] == "opened", tuple(each["labels"])),
            )
            for each in glab("issue", "list", "--label", "go")
        ]
        assert [note["internal"] for note in glab("issue", "view", numbers[0], "--comments")["Notes"]] == [
            True
        ]
        [listed] = glab("mr", "list", "--all", "--source-branch", "read")
        fields = (listed[name] for name in ("iid", "web_url", "source_branch", "sha"))
        assert PullRequest(*fields, "open", listed["draft"]) == pull
        [on_line] = glab("mr", "view", pull.number, "--comments")["Discussions"][1]["notes"]
        ours = forge.comments(pull)[1]
        place = on_line["position"]
        assert (on_line["body"], place["new_path"], place["new_line"]) == (ours.body, ours.path, ours.line)
