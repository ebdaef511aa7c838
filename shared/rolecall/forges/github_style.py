"""The part of GitHub's API that Gitea has copied."""

from collections.abc import Iterable

from rolecall.forges.base import BaseForge, Reply, Text, Time, named
from rolecall.forges.interface import Comment, ForgeIssue, ForgeRefused, RepositoryInfo, Thread


class User(Reply):
    login: str


def name_of(user: User | None) -> str:
    return user.login if user else ""


class Label(Reply):
    name: str


class Permissions(Reply):
    push: bool = False


class Repository(Reply):
    default_branch: str
    archived: bool
    permissions: Permissions = Permissions()


class Issue(Reply):
    number: int
    html_url: str
    title: str
    body: Text = ""
    user: User | None
    state: str
    labels: list[Label] | None
    updated_at: Time
    pull_request: object = None

    def converted(self) -> ForgeIssue:
        labels = tuple(label.name for label in self.labels or ())
        is_open = self.state == "open"
        return ForgeIssue(
            self.number, self.html_url, self.title, self.body, name_of(self.user), is_open, labels
        )


class IssueComment(Reply):
    id: int
    user: User | None
    body: Text = ""
    created_at: Time
    updated_at: Time

    def converted(self) -> Comment:
        return Comment(f"comment-{self.id}", name_of(self.user), self.body, self.created_at, self.updated_at)

    def on_line(self, path: str, line: int | None, submitted: float) -> Comment:
        """A comment counts as written when its review was submitted, since nobody saw it before."""
        created, updated = max(self.created_at, submitted), max(self.updated_at, submitted)
        return Comment(f"line-{self.id}", name_of(self.user), self.body, created, updated, path, line or None)


class GitHubStyleForge(BaseForge):
    @property
    def _repo(self) -> str:
        return f"/repos/{self._subject.repository}"

    def info(self) -> RepositoryInfo:
        repository = self._api.get(self._repo, Repository)
        return RepositoryInfo(repository.default_branch, repository.archived, repository.permissions.push)

    def issue(self, number: int) -> ForgeIssue:
        return self._issue(number).converted()

    def _issue(self, number: int) -> Issue:
        issue = self._api.get(f"{self._repo}/issues/{number}", Issue, missing=f"issue {number}")
        if issue.pull_request is not None:
            raise ForgeRefused(f"{issue.html_url} is a pull request. Give the address of an issue.")
        if issue.number != number:
            raise ForgeRefused(
                f"Issue {number} of {self.url} has moved to {issue.html_url}. Use that address."
            )
        return issue

    def _account(self) -> str:
        return self._api.get("/user", User).login

    def _add_comment(self, thread: Thread, body: str) -> None:
        path = f"{self._repo}/issues/{thread.number}/comments"
        self._api.send("POST", path, IssueComment, {"body": body}, named(thread))

    def _comment_path(self, thread: Thread, comment: Comment) -> str:
        sort, _, number = comment.id.partition("-")
        if sort != "comment":
            raise ForgeRefused("Rolecall deletes no part of a review. Delete it on the forge.")
        return f"{self._repo}/issues/comments/{number}"


def only_issues(issues: Iterable[Issue]) -> Iterable[ForgeIssue]:
    return (issue.converted() for issue in issues if issue.pull_request is None)
