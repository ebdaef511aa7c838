"""GitHub, with Enterprise Server and Enterprise Cloud."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal
from urllib.parse import urlsplit

from rolecall.config.tables import ForgeSettings
from rolecall.forges import github_checks
from rolecall.forges.base import Reply, Text, Time, in_path, named, with_draft_prefix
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
    LabelEvent,
    PullRequest,
    PullRequestText,
    Thread,
)

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_DRAFT_PREFIX = r"\[Draft\]"

# The REST API has neither the edits of a body nor a way to change whether a pull request is a draft.
_EDITS = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    lastEditedAt
    userContentEdits(first: 100) { totalCount nodes { editedAt editor { login } } }
  } }
}"""
_TO_DRAFT = "mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { __typename } }"
_TO_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { __typename } }"


class _Access(Reply):
    permission: str
    """Roles are told by their base: maintain as write, and triage as read."""


class _Owned(Reply):
    owner: User


class _Event(Reply):
    id: int
    event: str
    actor: User | None
    label: Label | None = None
    created_at: Time


class _Edit(Reply):
    editedAt: Time
    editor: User | None


class _Edits(Reply):
    totalCount: int
    nodes: list[_Edit]


class _History(Reply):
    lastEditedAt: Time | None
    userContentEdits: _Edits | None


class _HistoryInRepository(Reply):
    issue: _History


class _HistoryReply(Reply):
    repository: _HistoryInRepository


class _RepositoryId(Reply):
    id: int


class _Branch(Reply):
    ref: str
    sha: str
    repo: _RepositoryId | None
    """A fork may have been deleted."""


class _Pull(Reply):
    number: int
    node_id: str
    html_url: str
    title: str
    state: Literal["open", "closed"]
    merged_at: str | None
    draft: bool = False
    head: _Branch
    base: _Branch

    def converted(self) -> PullRequest:
        is_draft = self.draft or bool(re.match(_DRAFT_PREFIX, self.title, re.IGNORECASE))
        state: Literal["open", "closed", "merged"] = "merged" if self.merged_at else self.state
        return PullRequest(self.number, self.html_url, self.head.ref, self.head.sha, state, is_draft)


class _Review(Reply):
    id: int
    user: User | None
    state: str
    body: Text = ""
    submitted_at: Time | None = None


class _LineComment(IssueComment):
    pull_request_review_id: int | None
    path: str
    line: int | None = None
    original_line: int | None = None


def api_addresses(url: str) -> tuple[str, str]:
    """Returns the addresses of the REST and GraphQL APIs. Only Enterprise Server has them on its own host."""
    host = urlsplit(url).netloc.lower().removeprefix("www.")
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}", f"https://api.{host}/graphql"
    return f"{url}/api/v3", f"{url}/api/graphql"


class GitHub(GitHubStyleForge):
    SCOPES = (
        "the scope repo or, if it is fine-grained, the permissions to write contents, issues and pull"
        " requests and to read actions and commit statuses"
    )
    GIT_USER = "x-access-token"

    def __init__(self, forge: ForgeSettings, repository: str, token: str) -> None:
        root, self._graphql = api_addresses(forge.url)
        super().__init__(forge, repository, token, root, _HEADERS)

    def _is_label(self, name: str, label: str) -> bool:
        return name.casefold() == label.casefold()

    def _can_write(self, user: str) -> bool:
        access = self._api.find(f"{self._repo}/collaborators/{in_path(user)}/permission", _Access)
        return access is not None and access.permission in ("write", "admin")

    def _open_issues(self, label: str) -> Iterable[ForgeIssue]:
        return only_issues(self._api.pages(f"{self._repo}/issues", Issue, {"state": "open", "labels": label}))

    def _events(self, issue: ForgeIssue) -> Iterator[_Event]:
        return self._api.pages(f"{self._repo}/issues/{issue.number}/events", _Event, missing=named(issue))

    def last_labelling(self, issue: ForgeIssue, label: str) -> LabelEvent | None:
        events = [
            LabelEvent(str(event.id), name_of(event.actor), event.created_at)
            for event in self._events(issue)
            if event.event == "labeled" and event.label and self._is_label(event.label.name, label)
        ]
        return max(events, key=lambda event: (event.time, int(event.id)), default=None)

    def may_have_been_edited(self, issue: ForgeIssue, since: float) -> bool:
        renamings = (event for event in self._events(issue) if event.event == "renamed")
        if any(each.created_at >= since and not self.can_write(name_of(each.actor)) for each in renamings):
            return True
        owner, name = self._subject.repository.split("/")
        variables = {"owner": owner, "name": name, "number": issue.number}
        history = self._api.graphql(self._graphql, _EDITS, variables, _HistoryReply).repository.issue
        if history.lastEditedAt is None or history.lastEditedAt < since:
            return False
        if not (edits := history.userContentEdits) or edits.totalCount > len(edits.nodes):
            return True
        return any(
            each.editedAt >= since and not self.can_write(name_of(each.editor)) for each in edits.nodes
        )

    def _comments(self, thread: Thread) -> Iterator[Comment]:
        path = f"{self._repo}/issues/{thread.number}/comments"
        for comment in self._api.pages(path, IssueComment, missing=named(thread)):
            yield comment.converted()
        if isinstance(thread, PullRequest):
            yield from self._reviews(thread)

    def _reviews(self, pull: PullRequest) -> Iterator[Comment]:
        path = f"{self._repo}/pulls/{pull.number}"
        submitted: dict[int | None, float] = {None: 0}  # A comment on a line may belong to no review.
        for review in self._api.pages(f"{path}/reviews", _Review, missing=named(pull)):
            if review.state in ("COMMENTED", "CHANGES_REQUESTED") and (time := review.submitted_at):
                submitted[review.id] = time
                yield Comment(f"review-{review.id}", name_of(review.user), review.body, time, time)
        for comment in self._api.pages(f"{path}/comments", _LineComment, missing=named(pull)):
            if (time := submitted.get(comment.pull_request_review_id)) is not None:
                yield comment.on_line(comment.path, comment.line or comment.original_line, time)

    def pull_request(self, number: int) -> PullRequest:
        return self._pull(number).converted()

    def _pull(self, number: int) -> _Pull:
        return self._api.get(f"{self._repo}/pulls/{number}", _Pull, missing=f"pull request {number}")

    def pull_request_from(self, branch: str) -> PullRequest | None:
        # The address of a repository that has moved still works, but the search needs its present owner.
        owner = self._api.get(self._repo, _Owned).owner.login
        query = {"head": f"{owner}:{branch}", "state": "all", "sort": "created", "direction": "desc"}
        for pull in self._api.pages(f"{self._repo}/pulls", _Pull, query):
            if pull.head.ref == branch and pull.head.repo == pull.base.repo:
                return pull.converted()
        return None

    def _create_pull_request(self, branch: str, base: str, text: PullRequestText) -> PullRequest:
        def create(as_draft: bool) -> PullRequest:
            fields = {"title": _title(text, as_draft), "body": text.body, "draft": as_draft}
            body = {"head": branch, "base": base, **fields}
            return self._api.send("POST", f"{self._repo}/pulls", _Pull, body).converted()

        try:
            return create(text.is_draft)
        except Rejected as error:
            if not _has_no_drafts(error):
                raise
            return create(as_draft=False)

    def _edit_pull_request(self, pull: PullRequest, text: PullRequestText) -> PullRequest:
        is_real_draft = self._set_draft(self._pull(pull.number), text.is_draft)
        return self._patch(pull, title=_title(text, is_real_draft), body=text.body)

    def _make_draft(self, pull: PullRequest) -> PullRequest:
        stored = self._pull(pull.number)
        if self._set_draft(stored, True):
            return replace(stored.converted(), is_draft=True)
        return self._patch(pull, title=_title(PullRequestText(stored.title, "", True), is_real_draft=False))

    def _set_draft(self, pull: _Pull, is_draft: bool) -> bool:
        """Returns whether GitHub has it as a draft now."""
        if pull.draft != is_draft:
            try:
                change = _TO_DRAFT if is_draft else _TO_READY
                self._api.graphql(self._graphql, change, {"id": pull.node_id}, object)
            except Rejected as error:
                if not _has_no_drafts(error):
                    raise
                return pull.draft
        return is_draft

    def _patch(self, pull: PullRequest, **fields: str) -> PullRequest:
        path = f"{self._repo}/pulls/{pull.number}"
        return self._api.send("PATCH", path, _Pull, fields, named(pull)).converted()

    def _failed_checks(self, pull: PullRequest) -> Iterable[tuple[FailedCheck, str | None]]:
        return github_checks.failed(self._api, self._repo, pull.head)


def _has_no_drafts(error: Rejected) -> bool:
    """Some plans have no drafts in private repositories."""
    return "draft pull requests are not supported" in error.reason.lower()


def _title(text: PullRequestText, is_real_draft: bool) -> str:
    needs_prefix = text.is_draft and not is_real_draft
    return with_draft_prefix(replace(text, is_draft=needs_prefix), "[Draft]", _DRAFT_PREFIX)
