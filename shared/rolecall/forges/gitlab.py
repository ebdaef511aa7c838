"""GitLab, where a repository is a project, a pull request a merge request, and a comment a note."""

import re
from collections.abc import Iterator
from typing import Literal

from rolecall.config.tables import ForgeSettings
from rolecall.forges.base import BaseForge, Reply, Text, Time, in_path, named, with_draft_prefix
from rolecall.forges.interface import (
    Comment,
    FailedCheck,
    ForgeIssue,
    LabelEvent,
    PullRequest,
    PullRequestText,
    RepositoryInfo,
    Thread,
)

DEVELOPER = 30

_DRAFT_PREFIX = r"Draft:|\[Draft\]|\(Draft\)"
# An edit that also ticks a box is noted only as the tick.
_NOTE_OF_AN_EDIT = re.compile(r"(<p>)?(changed (the )?(title|description)|marked the (checklist|task))")


class _User(Reply):
    id: int
    username: str
    bot: bool = False
    """A list of users leaves this out."""


def _name_of(user: _User | None) -> str:
    return user.username if user else ""


class _Member(Reply):
    access_level: int
    state: str
    membership_state: str = "active"


class _Project(Reply):
    default_branch: Text = ""
    archived: bool = False


class _Issue(Reply):
    iid: int
    web_url: str
    title: str
    description: Text = ""
    author: _User | None
    state: str
    labels: tuple[str, ...]

    def converted(self) -> ForgeIssue:
        author, is_open = _name_of(self.author), self.state == "opened"
        return ForgeIssue(self.iid, self.web_url, self.title, self.description, author, is_open, self.labels)


class _Label(Reply):
    name: str


class _LabelEvent(Reply):
    id: int
    action: str
    user: _User | None
    label: _Label | None
    created_at: Time


class _Position(Reply):
    new_path: str | None = None
    old_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


class _Note(Reply):
    id: int
    author: _User | None
    body: Text = ""
    system: bool
    internal: bool = False
    position: _Position | None = None
    created_at: Time
    updated_at: Time

    def converted(self) -> Comment:
        place = self.position or _Position()
        path, line = place.new_path or place.old_path, place.new_line or place.old_line
        author = _name_of(self.author)
        return Comment(str(self.id), author, self.body, self.created_at, self.updated_at, path, line)


class _Pipeline(Reply):
    sha: str


class _Commit(Reply):
    parent_ids: list[str]


class _MergeRequest(Reply):
    iid: int
    web_url: str
    title: str
    state: Literal["opened", "locked", "closed", "merged"]
    draft: bool
    source_branch: str
    source_project_id: int | None
    target_project_id: int
    sha: Text = ""
    """GitLab may not have worked this out yet for a new merge request."""
    head_pipeline: _Pipeline | None = None

    def converted(self) -> PullRequest:
        # It is locked for the moment that a merge takes.
        state: Literal["open", "closed", "merged"] = (
            self.state if self.state == "closed" or self.state == "merged" else "open"
        )
        return PullRequest(self.iid, self.web_url, self.source_branch, self.sha, state, self.draft)


class _Status(Reply):
    id: int
    name: str
    status: str
    description: Text = ""
    allow_failure: bool = False


class GitLab(BaseForge):
    SCOPES = "the scope api"

    def __init__(self, forge: ForgeSettings, repository: str, token: str) -> None:
        super().__init__(forge, repository, token, f"{forge.url}/api/v4")
        self._project = f"/projects/{in_path(repository)}"

    def _path(self, thread: Thread) -> str:
        sort = "issues" if isinstance(thread, ForgeIssue) else "merge_requests"
        return f"{self._project}/{sort}/{thread.number}"

    def _account(self) -> str:
        return self._api.get("/user", _User).username

    def info(self) -> RepositoryInfo:
        project = self._api.get(self._project, _Project)
        # The project's own `permissions` leave out access that comes from an invited group.
        can_push = self._is_developer(self._api.get("/user", _User))
        return RepositoryInfo(project.default_branch, project.archived, can_push)

    def _can_write(self, user: str) -> bool:
        for found in self._api.get("/users", list[_User], {"username": user}):
            if found.username.lower() == user.lower() and self._is_developer(found):
                return not self._api.get(f"/users/{found.id}", _User, missing=f"user {user}").bot
        return False

    def _is_developer(self, user: _User) -> bool:
        member = self._api.find(f"{self._project}/members/all/{user.id}", _Member)
        return bool(
            member
            and member.access_level >= DEVELOPER
            and member.state == member.membership_state == "active"
        )

    def issue(self, number: int) -> ForgeIssue:
        return self._api.get(
            f"{self._project}/issues/{number}", _Issue, missing=f"issue {number}"
        ).converted()

    def _open_issues(self, label: str) -> Iterator[ForgeIssue]:
        issues = self._api.pages(f"{self._project}/issues", _Issue, {"state": "opened", "labels": label})
        return (issue.converted() for issue in issues)

    def last_labelling(self, issue: ForgeIssue, label: str) -> LabelEvent | None:
        path = f"{self._path(issue)}/resource_label_events"
        events = [
            LabelEvent(str(event.id), _name_of(event.user), event.created_at)
            for event in self._api.pages(path, _LabelEvent, missing=named(issue))
            if event.action == "add" and event.label and event.label.name == label
        ]
        return max(events, key=lambda event: (event.time, int(event.id)), default=None)

    def may_have_been_edited(self, issue: ForgeIssue, since: float) -> bool:
        edits = (note for note in self._notes(issue) if note.system and _NOTE_OF_AN_EDIT.match(note.body))
        return any(each.created_at >= since and not self.can_write(_name_of(each.author)) for each in edits)

    def _notes(self, thread: Thread) -> Iterator[_Note]:
        query = {"order_by": "created_at", "sort": "asc"}
        return self._api.pages(f"{self._path(thread)}/notes", _Note, query, named(thread))

    def _comments(self, thread: Thread) -> Iterator[Comment]:
        """An internal note is left out, since its words could end up in a public merge request."""
        return (note.converted() for note in self._notes(thread) if not (note.system or note.internal))

    def _add_comment(self, thread: Thread, body: str) -> None:
        self._api.send("POST", f"{self._path(thread)}/notes", _Note, {"body": body}, named(thread))

    def _comment_path(self, thread: Thread, comment: Comment) -> str:
        return f"{self._path(thread)}/notes/{comment.id}"

    def pull_request(self, number: int) -> PullRequest:
        return self._merge_request(number).converted()

    def _merge_request(self, number: int) -> _MergeRequest:
        path = f"{self._project}/merge_requests/{number}"
        return self._api.get(path, _MergeRequest, missing=f"merge request {number}")

    def pull_request_from(self, branch: str) -> PullRequest | None:
        query = {"source_branch": branch, "order_by": "created_at", "sort": "desc"}
        for request in self._api.pages(f"{self._project}/merge_requests", _MergeRequest, query):
            if request.source_branch == branch and request.source_project_id == request.target_project_id:
                return request.converted()
        return None

    def _create_pull_request(self, branch: str, base: str, text: PullRequestText) -> PullRequest:
        body = {
            "source_branch": branch,
            "target_branch": base,
            "title": _title(text),
            "description": text.body,
        }
        return self._api.send("POST", f"{self._project}/merge_requests", _MergeRequest, body).converted()

    def _edit_pull_request(self, pull: PullRequest, text: PullRequestText) -> PullRequest:
        return self._put(pull, title=_title(text), description=text.body)

    def _make_draft(self, pull: PullRequest) -> PullRequest:
        return self._put(
            pull, title=_title(PullRequestText(self._merge_request(pull.number).title, "", True))
        )

    def _put(self, pull: PullRequest, **fields: str) -> PullRequest:
        return self._api.send("PUT", self._path(pull), _MergeRequest, fields, named(pull)).converted()

    def _failed_checks(self, pull: PullRequest) -> Iterator[tuple[FailedCheck, str | None]]:
        """A commit's statuses are its pipelines' jobs and what other services report, which has no log."""
        statuses = [
            status
            for commit in self._tested_commits(pull)
            for status in self._api.pages(f"{self._project}/repository/commits/{commit}/statuses", _Status)
        ]
        for status in {each.name: each for each in sorted(statuses, key=lambda each: each.id)}.values():
            if status.status == "failed" and not status.allow_failure:
                yield FailedCheck(status.name, status.description), f"{self._project}/jobs/{status.id}/trace"

    def _tested_commits(self, pull: PullRequest) -> Iterator[str]:
        """Yields the head, and its trial merge with the base if a pipeline ran on that."""
        if not pull.head:
            return
        yield pull.head
        pipeline = self._merge_request(pull.number).head_pipeline
        if pipeline and pipeline.sha != pull.head:
            commit = self._api.find(f"{self._project}/repository/commits/{pipeline.sha}", _Commit)
            if commit and pull.head in commit.parent_ids[1:]:
                yield pipeline.sha


def _title(text: PullRequestText) -> str:
    return with_draft_prefix(text, "Draft:", _DRAFT_PREFIX)
