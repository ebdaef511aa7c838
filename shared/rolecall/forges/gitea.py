"""Gitea, and Forgejo, which has the same API."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Literal
from urllib.parse import quote

from rolecall.config.tables import ForgeSettings
from rolecall.forges.base import Reply, Text, Time, in_path, named, seconds_in, with_draft_prefix
from rolecall.forges.failures import Rejected
from rolecall.forges.github_style import (
    GitHubStyleForge,
    Issue,
    IssueComment,
    Label,
    User,
    name_of,
    only_issues,
)
from rolecall.forges.interface import (
    Comment,
    FailedCheck,
    ForgeIssue,
    ForgeRefused,
    LabelEvent,
    PullRequest,
    PullRequestText,
    Thread,
)

RECENT_PULL_REQUESTS = 200

_DRAFT_PREFIX = r"WIP:|\[WIP\]"
_WRITING = ("write", "admin", "owner")


class _Access(Reply):
    permission: str


class _Team(Reply):
    id: int
    permission: str
    units_map: dict[str, str] | None = None

    @property
    def writes_code(self) -> bool:
        return self.permission in ("admin", "owner") or (self.units_map or {}).get("repo.code") in _WRITING


class _Event(Reply):
    id: int
    type: str
    user: User | None
    body: Text = ""
    label: Label | None = None
    created_at: Time


class _Revision(Reply):
    name: str


class _History(Reply):
    results: list[_Revision] | None


class _Branch(Reply):
    label: str
    """The branch's name. Unlike `ref`, it stays when the branch is deleted."""
    sha: str
    repo_id: int


class _Pull(Reply):
    number: int
    html_url: str
    title: str
    state: Literal["open", "closed"]
    merged: bool
    head: _Branch
    base: _Branch

    def is_from(self, branch: str) -> bool:
        return self.head.label == branch and self.head.repo_id == self.base.repo_id

    def converted(self) -> PullRequest:
        is_draft = bool(re.match(_DRAFT_PREFIX, self.title, re.IGNORECASE))
        state: Literal["open", "closed", "merged"] = "merged" if self.merged else self.state
        return PullRequest(self.number, self.html_url, self.head.label, self.head.sha, state, is_draft)


class _Review(Reply):
    id: int
    user: User | None
    state: str
    body: Text = ""
    dismissed: bool = False
    comments_count: int
    submitted_at: Time
    updated_at: Time


class _LineComment(IssueComment):
    path: str
    position: int
    original_position: int


class _Status(Reply):
    id: int
    context: str
    status: str
    description: Text = ""
    target_url: Text = ""


class _Run(Reply):
    id: int


class _Job(Reply):
    id: int
    html_url: str


class Gitea(GitHubStyleForge):
    SCOPES = "the scopes write:repository, write:issue and read:user"

    def __init__(self, forge: ForgeSettings, repository: str, token: str) -> None:
        super().__init__(forge, repository, token, f"{forge.url}/api/v1")

    def _can_write(self, user: str) -> bool:
        """Only an admin may ask for a person's access, but anybody may ask who can be assigned."""
        assignees = self._api.get(f"{self._repo}/assignees", list[User])
        if user.lower() not in {assignee.login.lower() for assignee in assignees}:
            return False
        # Beside the writers, that list has the members of an organisation's teams that only read.
        teams = self._teams()
        if all(team.writes_code for team in teams):
            return True
        # The access that an admin is told leaves out what a team may do with single parts of the repository.
        if any(self._is_known_member(user, team) for team in teams if team.writes_code):
            return True
        try:
            access = self._api.find(f"{self._repo}/collaborators/{in_path(user)}/permission", _Access)
        except Rejected as error:
            if error.status != 403:
                raise
            raise ForgeRefused(
                f"Cannot tell whether {user} may write to {self.url}, since a team there may only read."
                f" Give the account of the token in {self._subject.forge.token_env} admin access to it."
            ) from None
        return access is not None and access.permission in _WRITING

    def _is_known_member(self, user: str, team: _Team) -> bool:
        """Only the team's own members and the organisation's owners are told, and with read:organization."""
        try:
            return self._api.find(f"/teams/{team.id}/members/{in_path(user)}", User) is not None
        except Rejected as error:
            if error.status != 403:
                raise
            return False

    def _teams(self) -> list[_Team]:
        try:
            return self._api.get(f"{self._repo}/teams", list[_Team])
        except Rejected as error:
            if error.status == 405:  # The repository belongs to a person.
                return []
            raise

    def _open_issues(self, label: str) -> Iterable[ForgeIssue]:
        query = {"state": "open", "type": "issues", "labels": label}
        issues = iter(only_issues(self._api.numbered_pages(f"{self._repo}/issues", Issue, query)))
        # For a label that does not exist, Gitea lists every issue.
        first = list(islice(issues, 10))
        return chain(first, issues) if any(label in issue.labels for issue in first) else ()

    def _events(self, issue: ForgeIssue) -> Iterator[_Event]:
        path = f"{self._repo}/issues/{issue.number}/timeline"
        return self._api.numbered_pages(path, _Event, missing=named(issue))

    def last_labelling(self, issue: ForgeIssue, label: str) -> LabelEvent | None:
        # The body of the event is "1" when a label is put on, and empty when it is taken off.
        events = [
            LabelEvent(str(event.id), name_of(event.user), event.created_at)
            for event in self._events(issue)
            if event.type == "label" and event.body == "1" and event.label and event.label.name == label
        ]
        return max(events, key=lambda event: (event.time, int(event.id)), default=None)

    def may_have_been_edited(self, issue: ForgeIssue, since: float) -> bool:
        renamings = (event for event in self._events(issue) if event.type == "change_title")
        if any(each.created_at >= since and not self.can_write(name_of(each.user)) for each in renamings):
            return True
        if self.can_write(issue.author):
            return False
        if (edits := self._edit_times(issue)) is not None:
            return any(time >= since for time in edits)
        # Anything that happens to an issue moves this time, so a later comment can pass for an edit.
        return self._issue(issue.number).updated_at > since

    def _edit_times(self, issue: ForgeIssue) -> list[float] | None:
        """Reads the body's history. The API has none, and the web page shows it only if it is public."""
        with suppress(ForgeRefused, ValueError):
            url = f"{self.url}/issues/{issue.number}/content-history/list"
            revisions = self._api.get(url, _History, {"comment_id": 0}).results or []
            times = [re.findall(r'<relative-time [^>]*datetime="([^"]+)"', each.name) for each in revisions]
            return [seconds_in(time) for (time,) in times]
        return None

    def _comments(self, thread: Thread) -> Iterator[Comment]:
        path = f"{self._repo}/issues/{thread.number}/comments"
        for comment in self._api.get(path, list[IssueComment], missing=named(thread)):
            yield comment.converted()
        if isinstance(thread, PullRequest):
            yield from self._reviews(thread)

    def _reviews(self, pull: PullRequest) -> Iterator[Comment]:
        path = f"{self._repo}/pulls/{pull.number}/reviews"
        for review in self._api.numbered_pages(path, _Review, missing=named(pull)):
            if review.state not in ("COMMENT", "REQUEST_CHANGES") or review.dismissed:
                continue
            author, submitted = name_of(review.user), review.submitted_at
            yield Comment(f"review-{review.id}", author, review.body, submitted, review.updated_at)
            if review.comments_count:
                for comment in self._api.find(f"{path}/{review.id}/comments", list[_LineComment]) or ():
                    yield comment.on_line(
                        comment.path, comment.position or comment.original_position, submitted
                    )

    def pull_request(self, number: int) -> PullRequest:
        return self._pull(number).converted()

    def _pull(self, number: int) -> _Pull:
        return self._api.get(f"{self._repo}/pulls/{number}", _Pull, missing=f"pull request {number}")

    def pull_request_from(self, branch: str) -> PullRequest | None:
        """Gitea cannot search by branch alone, so an old pull request is found only by the default base."""
        pulls = self._api.numbered_pages(f"{self._repo}/pulls", _Pull, {"state": "all"})
        for count, pull in enumerate(pulls, 1):
            if pull.is_from(branch):
                return pull.converted()
            if count == RECENT_PULL_REQUESTS:
                path = f"{self._repo}/pulls/{in_path(self.info().default_branch)}/{quote(branch)}"
                old = self._api.find(path, _Pull)
                return old.converted() if old and old.is_from(branch) else None
        return None

    def _create_pull_request(self, branch: str, base: str, text: PullRequestText) -> PullRequest:
        body = {"head": branch, "base": base, **_fields(text)}
        missing = f"branch {branch} or {base} that takes pull requests"
        return self._api.send("POST", f"{self._repo}/pulls", _Pull, body, missing).converted()

    def _edit_pull_request(self, pull: PullRequest, text: PullRequestText) -> PullRequest:
        path = f"{self._repo}/pulls/{pull.number}"
        return self._api.send("PATCH", path, _Pull, _fields(text), named(pull)).converted()

    def _make_draft(self, pull: PullRequest) -> PullRequest:
        title = _fields(PullRequestText(self._pull(pull.number).title, "", is_draft=True))["title"]
        path = f"{self._repo}/pulls/{pull.number}"
        return self._api.send("PATCH", path, _Pull, {"title": title}, named(pull)).converted()

    def _failed_checks(self, pull: PullRequest) -> Iterator[tuple[FailedCheck, str | None]]:
        path = f"{self._repo}/commits/{pull.head}/status"
        for status in self._api.numbered_pages(path, _Status, missing=f"commit {pull.head}", key="statuses"):
            if status.status in ("failure", "error"):
                yield FailedCheck(status.context, status.description), self._log_path(pull, status)

    def _log_path(self, pull: PullRequest, status: _Status) -> str | None:
        """The status of a job of Actions links to the job's page, whose address lacks the job's id.

        The API lists runs only for the repository's owners. The page gives a log only if it is public.
        """
        if not (page := re.search(r"/actions/runs/\d+/jobs/\d+$", status.target_url)):
            return None
        runs = f"{self._repo}/actions/runs"
        log = f"logs#{status.id}"  # Logs are cached by their address, which a job keeps when it is run again.
        with suppress(ForgeRefused):
            for run in self._api.numbered_pages(runs, _Run, {"head_sha": pull.head}, key="workflow_runs"):
                for job in self._api.numbered_pages(f"{runs}/{run.id}/jobs", _Job, key="jobs"):
                    if job.html_url.endswith(page[0]):
                        return f"{self._repo}/actions/jobs/{job.id}/{log}"
        return f"{self.url}{page[0]}/{log}"


def _fields(text: PullRequestText) -> dict[str, str]:
    return {"title": with_draft_prefix(text, "WIP:", _DRAFT_PREFIX), "body": text.body}
