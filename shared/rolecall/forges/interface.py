"""What Rolecall needs from a forge, in the same terms for all of them. Times are seconds since 1970."""

from dataclasses import dataclass
from typing import Literal, Protocol

from rolecall.errors import InputError, Unreachable


class ForgeRefused(InputError):
    """The forge would refuse the same request again. The message says what to do."""


class ForgeAway(Unreachable):
    """The forge is down or limits our rate, so the request may work after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class RepositoryInfo:
    default_branch: str
    is_archived: bool
    can_push: bool
    """True if the token's account may push to the repository."""


@dataclass(frozen=True)
class ForgeIssue:
    number: int
    url: str
    title: str
    body: str
    author: str
    is_open: bool
    labels: tuple[str, ...]


@dataclass(frozen=True)
class LabelEvent:
    """Somebody put a label on an issue."""

    id: str
    actor: str
    time: float


@dataclass(frozen=True)
class Comment:
    """A comment on an issue or a pull request, the text of a review, or a review's comment on a line."""

    id: str
    """No other comment on the same issue or pull request has this id, of whichever sort it is."""
    author: str
    body: str
    created: float
    updated: float
    path: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    branch: str
    head: str
    """The commit at the tip of the branch."""
    state: Literal["open", "closed", "merged"]
    is_draft: bool


@dataclass(frozen=True)
class PullRequestText:
    title: str
    body: str
    is_draft: bool


@dataclass(frozen=True)
class FailedCheck:
    """A CI run or a commit status that has failed."""

    name: str
    description: str
    log: str = ""
    """The end of the run's log, where the forge gives one."""


Thread = ForgeIssue | PullRequest


class Forge(Protocol):
    """One repository on a forge. Every method may raise ForgeRefused or ForgeAway."""

    url: str
    """The repository's web address, which git can also fetch from and push to with `.git` added."""

    def git_environment(self) -> dict[str, str]:
        """Returns variables with which git sends the token to this forge, and to no other host."""

    def account(self) -> str:
        """Returns the name of the token's account."""

    def info(self) -> RepositoryInfo: ...

    def can_write(self, user: str) -> bool:
        """Says whether a person has write access. It is false for bots and for unknown users."""

    def issue(self, number: int) -> ForgeIssue: ...

    def labelled_issues(self, label: str) -> list[ForgeIssue]:
        """Returns the open issues with the label, the oldest first, and no pull requests."""

    def last_labelling(self, issue: ForgeIssue, label: str) -> LabelEvent | None: ...

    def may_have_been_edited(self, issue: ForgeIssue, since: float) -> bool:
        """Says whether somebody without write access may have changed the title or the body since then."""

    def comments(self, thread: Thread) -> list[Comment]:
        """Returns what people and Rolecall wrote, the oldest first.

        For a pull request, that includes the reviews that were submitted and are no approval, with their
        comments on lines. The forge's own notes of events are left out.
        """

    def add_comment(self, thread: Thread, body: str) -> None: ...

    def delete_comment(self, thread: Thread, comment: Comment) -> None: ...

    def pull_request(self, number: int) -> PullRequest: ...

    def pull_request_from(self, branch: str) -> PullRequest | None:
        """Returns the newest pull request from this branch of the repository itself, in whatever state."""

    def open_pull_request(self, branch: str, base: str, text: PullRequestText) -> PullRequest:
        """Opens a pull request. If the branch has an open one already, that is returned."""

    def update_pull_request(self, pull: PullRequest, text: PullRequestText) -> PullRequest: ...

    def make_draft(self, pull: PullRequest) -> PullRequest:
        """Marks a pull request as a draft, and leaves its text as it is."""

    def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        """Returns the checks of the head commit whose latest run has failed."""
