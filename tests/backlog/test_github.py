"""The GitHub adapter, on a mock. The slow tests also hold every exchange to GitHub's published schemas."""

from dataclasses import replace

import pytest
from jsonschema import ValidationError

from rolecall.forges.github import api_addresses
from rolecall.forges.interface import FailedCheck, ForgeAway, ForgeRefused
from support import github_schemas
from support.forge_contract import TEXT, ForgeContract, forge_of, new_pull
from support.mock_forge import Refusal
from support.mock_github import MockGitHub
from support.runners import search_path
from support.web_server import WebServer, page


@pytest.fixture(scope="module")
def descriptions(pytestconfig):
    search_path(pytestconfig, "forges")
    return github_schemas.descriptions()


@pytest.fixture(scope="module", params=["unchecked", pytest.param("checked", marks=pytest.mark.slow)])
def github(request):
    descriptions = request.getfixturevalue("descriptions") if request.param == "checked" else []
    with MockGitHub() as server:
        yield server
    routed = [each for each in server.exchanges if each.route]
    for description in descriptions:
        for exchange in (each for each in routed if "graphql" not in each.route):
            description.check(exchange)
    if descriptions:
        github_schemas.check_graphql([each for each in routed if "graphql" in each.route])


@pytest.fixture
def repo(github):
    return github.repository()


class TestContract(ForgeContract):
    pass


@pytest.mark.parametrize(
    ("url", "rest", "graphql"),
    [
        ("https://github.com", "https://api.github.com", "https://api.github.com/graphql"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"),
        ("https://git.test:8443", "https://git.test:8443/api/v3", "https://git.test:8443/api/graphql"),
    ],
)
def test_each_edition_has_its_api_at_its_own_address(url, rest, graphql):
    assert api_addresses(url) == (rest, graphql)


def test_a_label_is_known_in_any_case(repo):
    forge, number = forge_of(repo), repo.open_issue("Fix", labels=["Rolecall"])
    [issue] = forge.labelled_issues("rolecall")
    assert (issue.number, forge.last_labelling(issue, "rolecall").actor) == (number, "owner")


def test_an_edit_may_hide_in_a_history_that_is_too_long_to_read(repo):
    forge = forge_of(repo)
    issue = forge.issue(repo.open_issue("Fix", by="stranger", labels=["go"]))
    since = forge.last_labelling(issue, "go").time
    for _ in range(100):
        repo.edit_issue(issue.number, "writer", body="New")
    assert not forge.may_have_been_edited(issue, since)
    repo.edit_issue(issue.number, "writer", body="New")
    assert forge.may_have_been_edited(issue, since)


def test_a_dismissed_review_is_left_out_and_a_merge_is_no_mere_closing(repo):
    forge, pull = forge_of(repo), new_pull(repo, "merged")
    repo.review(pull.number, "Wrong", [("calc.py", 1, "Wrong too")], event="DISMISSED")
    repo.review(pull.number, "", [("calc.py", 2, "A single remark")], event="COMMENT")
    repo.edit_issue(pull.number, state="merged")
    assert [each.body for each in forge.comments(pull)] == ["A single remark"]
    assert forge.pull_request_from("merged").state == "merged"


def test_where_there_are_no_drafts_the_title_says_it(repo):
    repo.has_drafts = False
    forge, pull = forge_of(repo), new_pull(repo, "draft", replace(TEXT, is_draft=True))
    stored = repo.threads[pull.number]
    assert (pull.is_draft, stored.title) == (True, "[Draft] Fix add")
    assert (forge.update_pull_request(pull, TEXT).is_draft, stored.title) == (False, "Fix add")
    assert (forge.make_draft(pull).is_draft, stored.title, stored.body) == (
        True,
        "[Draft] Fix add",
        TEXT.body,
    )


@pytest.mark.parametrize(
    ("kind", "error", "advice"),
    [("RATE_LIMITED", ForgeAway, "limits the rate"), ("INSUFFICIENT_SCOPES", ForgeRefused, "the scope repo")],
)
def test_an_error_of_graphql_is_no_success(repo, github, kind, error, advice):
    forge = forge_of(repo, github.token())
    issue = forge.issue(repo.open_issue("Fix"))
    github.faults += [Refusal(200, []), Refusal(200, {"errors": [{"type": kind, "message": "No."}]})]
    with pytest.raises(error, match=advice):
        forge.may_have_been_edited(issue, 0)


def add_run(repo, commit, workflow, conclusion, **jobs):
    """Adds a run of the workflow with this number, and returns the ids of its jobs."""
    run = {"id": repo.act("ci").id, "workflow_id": workflow, "name": f"CI {workflow}", "event": "push"}
    listed = [
        {"id": repo.act("ci").id, "name": name, "conclusion": outcome}
        | {"steps": [{"name": "Check out", "conclusion": "success"}, {"name": "Run", "conclusion": outcome}]}
        for name, outcome in jobs.items()
    ]
    repo.runs.append((run | {"head_sha": commit, "conclusion": conclusion}, listed))
    return [job["id"] for job in listed]


@pytest.fixture
def logs(repo):
    with WebServer() as server:
        repo.logs_url = server.url
        yield server


def test_a_failed_job_comes_with_its_log_from_a_host_that_gets_no_token(repo, logs):
    pull = new_pull(repo, "failing")
    unit, _, hidden = add_run(repo, pull.head, 1, "failure", unit="failure", lint="success", hidden="failure")
    add_run(repo, pull.head, 2, "failure", unit="failure")
    add_run(repo, pull.head, 2, "success", unit="success")
    add_run(repo, pull.head, 3, "cancelled", unit="cancelled")
    add_run(repo, pull.head, 4, "startup_failure")
    lines = ["Installing"] * 20_000 + ["\x1b[31mFAILED\x1b[0m test_add"]
    logs.routes[f"/{unit}"] = page(
        "".join(f"2027-01-15T08:00:00.1234567Z {line}\n" for line in lines), "text/plain"
    )
    logs.routes[f"/{hidden}"] = page("<h1>Sign in</h1>")
    with_log, *others = forge_of(repo).failed_checks(pull)
    assert (with_log.name, with_log.description) == ("CI 1 / unit", "Failed at: Run")
    assert with_log.log.rstrip().endswith("\nInstalling\nFAILED test_add") and len(with_log.log) <= 20_000
    assert others == [FailedCheck("CI 1 / hidden", "Failed at: Run"), FailedCheck("CI 4", "startup_failure")]
    assert [("signature" in path, "authorization" in sent) for path, sent in logs.requests] == [
        (True, False)
    ] * 2


def test_checks_are_read_in_whichever_way_the_token_allows(repo, logs):
    forge, pull = forge_of(repo), new_pull(repo, "failing")
    [job] = add_run(repo, pull.head, 1, "failure", unit="failure")
    logs.routes[f"/{job}"] = (503, {}, b"")
    for name, conclusion in [("scan", "timed_out"), ("style", "failure"), ("style", "success")]:
        run = {"id": repo.act("ci").id, "name": name, "conclusion": conclusion, "head_sha": pull.head}
        repo.check_runs.append(
            run | {"app": {"slug": "other"}, "output": {"title": "Slow", "summary": "Why"}}
        )
    of_actions, of_app = FailedCheck("CI 1 / unit", "Failed at: Run"), FailedCheck("scan", "Slow", "Why")
    assert forge.failed_checks(pull) == [of_actions, of_app]
    repo.unreadable = {"checks"}
    assert forge.failed_checks(pull) == [of_actions]
    repo.unreadable = {"actions"}
    assert forge.failed_checks(pull) == [FailedCheck("unit", ""), of_app]
    repo.unreadable = {"actions", "checks"}
    with pytest.raises(ForgeRefused, match="to read actions"):
        forge.failed_checks(pull)


@pytest.mark.slow
def test_the_whole_replies_that_githubs_docs_show_are_understood(descriptions):
    class Examples(MockGitHub):
        def answer(self, request):
            self.find_route(request)
            request.status, reply = description.example(request.route)
            if request.route.endswith("{issue_number}"):  # The example is of a pull request.
                return reply | {"pull_request": None}
            return reply

    for description in descriptions:  # noqa: B007
        with Examples() as server:
            forge = forge_of(server.repository())
            issue, pull = forge.issue(1347), forge.pull_request(1347)
            assert (forge.account(), forge.info().default_branch) == ("octocat", "master")
            assert (issue.author, issue.labels, forge.can_write("octocat")) == ("octocat", ("bug",), True)
            assert forge.labelled_issues("bug") == []
            assert forge.last_labelling(issue, "bug") is None
            assert [each.body for each in forge.comments(pull)] == ["Me too"]
            assert forge.pull_request_from("new-topic").head == pull.head
            assert forge.open_pull_request("other", "master", TEXT) == forge.update_pull_request(pull, TEXT)
            assert forge.failed_checks(pull) == []
            forge.add_comment(issue, "Hi")


@pytest.mark.slow
def test_the_schemas_refuse_what_github_would_not_take_or_say(descriptions):
    with MockGitHub() as server:
        forge_of(repo := server.repository()).make_draft(new_pull(repo, "wrong"))
    opening, mutation = (each for each in server.exchanges if each.method == "POST")
    for change in (
        {"body": opening.body | {"is_draft": True}},
        {"body": {"title": "No branches"}},
        {"reply": opening.reply | {"state": "merged"}},
        {"reply": opening.reply | {"head": {"branch": "wrong"}}},
    ):
        with pytest.raises(ValidationError):
            descriptions[0].check(replace(opening, **change))
    body = mutation.body | {"query": mutation.body["query"].replace("pullRequestId", "id")}
    with pytest.raises(AssertionError, match="errors"):
        github_schemas.check_graphql([replace(mutation, body=body)])
