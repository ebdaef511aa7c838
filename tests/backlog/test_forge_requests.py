"""How requests to a forge deal with caching, paging, rate limits, outages and redirects."""

import json
from types import SimpleNamespace

import pytest

from rolecall.forges import api, failures
from rolecall.forges.interface import ForgeAway, ForgeRefused
from support.forge_contract import forge_of
from support.mock_forge import Refusal
from support.mock_github import MockGitHub
from support.mock_gitlab import MockGitLab
from support.web_server import WebServer


@pytest.fixture(params=[MockGitHub, MockGitLab])
def server(request):
    with request.param() as server:
        yield server


@pytest.fixture
def repo(server):
    repo = server.repository()
    repo.open_issue("First", labels=["go"])
    return repo


def test_a_poll_that_finds_nothing_new_is_a_conditional_request(server, repo):
    first = forge_of(repo).labelled_issues("go")
    assert forge_of(repo).labelled_issues("go") == first
    repo.edit_issue(1, title="Renamed")
    assert forge_of(repo).labelled_issues("go")[0].title == "Renamed"
    assert [each.status for each in server.exchanges] == [200, 304, 200]


def test_a_comment_after_a_full_page_is_found(server, repo, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", server.page_size)
    forge = forge_of(repo)
    for count in range(1, server.page_size + 2):
        repo.comment(1, "More")
        assert len(forge.comments(forge.issue(1))) == count


def test_an_endless_list_is_refused(server, repo, monkeypatch):
    monkeypatch.setattr(api, "MAX_PAGES", 2)
    server.faults += [Refusal(200, [], {"Link": f'<{server.url}/?page=2>; rel="next"'})] * 2
    with pytest.raises(ForgeRefused, match="over 2 pages of issues"):
        forge_of(repo).labelled_issues("go")


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (Refusal(403, {"message": "You have exceeded a secondary rate limit."}, {"Retry-After": 90}), 90),
        (Refusal(403, {"message": "You have exceeded a secondary rate limit."}), 60),
        (Refusal(429, "Retry later", {"Retry-After": 30, "RateLimit-Remaining": 0}), 30),
    ],
)
def test_nothing_is_sent_until_a_rate_limit_has_passed(server, repo, monkeypatch, refusal, seconds):
    now = 0
    monkeypatch.setattr(api, "time", SimpleNamespace(monotonic=lambda: now))
    server.faults.append(refusal)
    for now in (0, seconds - 1):
        with pytest.raises(ForgeAway, match="limits the rate") as limit:
            forge_of(repo).issue(1)
        assert limit.value.retry_after == seconds - now
    assert len(server.exchanges) == 1
    assert forge_of(repo, server.token()).issue(1).title == "First"
    now = seconds
    assert forge_of(repo).issue(1).title == "First"


@pytest.mark.parametrize(("status", "prefix"), [(403, "x-ratelimit"), (429, "ratelimit")])
def test_a_spent_limit_ends_by_the_forges_own_clock(status, prefix):
    headers = {"date": "Thu, 01 Jan 1970 00:01:40 GMT", f"{prefix}-remaining": "0", f"{prefix}-reset": "700"}
    subject = failures.Subject(SimpleNamespace(url="https://forge.test"), "owner/name", "")
    assert failures.failure(subject, status, headers, "").retry_after == 601


def test_an_outage_is_no_refusal_and_a_change_is_not_sent_twice(server, repo):
    forge = forge_of(repo)
    issue = forge.issue(1)
    server.faults.append(Refusal(502, "<html>Bad Gateway</html>"))
    with pytest.raises(ForgeAway, match=r"out of service \(502\)"):
        forge.add_comment(issue, "Hi")
    assert forge.comments(issue) == []
    server.__exit__()
    with pytest.raises(ForgeAway, match="Cannot reach"):
        forge.issue(1)


def test_a_repository_that_has_moved_is_followed_on_its_own_host_only(server, repo):
    forge_of(repo).issue(1)
    path, old = server.exchanges[0].path, forge_of(repo, suffix="-old")
    server.faults.append(Refusal(301, None, {"Location": server.url + path}))
    assert old.issue(1).title == "First"
    with WebServer() as other:
        server.faults.append(Refusal(301, None, {"Location": other.url + path}))
        with pytest.raises(ForgeRefused, match="the token is not sent there"):
            old.issue(1)
        assert other.requests == []


def test_a_token_that_the_forge_repeats_goes_no_further(server, repo):
    token = server.tokens["bot"]
    repo.edit_issue(1, body=f"Use {token}")
    assert forge_of(repo).issue(1).body == "Use [key]"
    server.faults.append(Refusal(400, {"message": f"{token} is odd"}))
    with pytest.raises(ForgeRefused, match=r"400: \[key\] is odd"):
        forge_of(repo).issue(1)


@pytest.mark.parametrize("body", ["<html>Sign in</html>", json.dumps({"title": 1}), "null"])
def test_a_server_that_is_no_such_forge_is_named_as_that(server, repo, body):
    server.faults.append(Refusal(200, body))
    with pytest.raises(ForgeRefused, match="Check the forge's `kind` and `url`"):
        forge_of(repo).issue(1)
