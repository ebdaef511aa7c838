"""What the adapters of all forges do alike."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Annotated
from urllib.parse import quote

from pydantic import BaseModel, BeforeValidator, ConfigDict

from rolecall.config.tables import ForgeSettings
from rolecall.forges.api import Api
from rolecall.forges.cache import Cache
from rolecall.forges.failures import RateLimited, Rejected, Subject
from rolecall.forges.interface import (
    Comment,
    FailedCheck,
    Forge,
    ForgeAway,
    ForgeIssue,
    ForgeRefused,
    PullRequest,
    PullRequestText,
    Thread,
)
from rolecall.terminal_output import last_state
from rolecall.text import one_line

ACCESS_SECONDS = 60
MAX_LOGS = 5
MAX_LOG_CHARACTERS = 20_000
MAX_TITLE_CHARACTERS = 240

_NO_SUCH_BRANCH = r'"field": "(head|base)"|"(source|target)_branch"'
_TIME_OF_LINE = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)

_accounts: Cache[str] = Cache(capacity=1000, seconds=3600)
_access: Cache[bool] = Cache(capacity=10_000, seconds=ACCESS_SECONDS)
_logs: Cache[str] = Cache(capacity=200, seconds=3600)


def seconds_in(moment: object) -> float:
    return datetime.fromisoformat(str(moment)).timestamp()


Time = Annotated[float, BeforeValidator(seconds_in)]
Text = Annotated[str, BeforeValidator(lambda text: text or "")]


class Reply(BaseModel):
    """The fields that Rolecall reads from a forge's reply. The others are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class BaseForge(Forge, ABC):
    SCOPES: str
    """What a token needs, in words that fit after "It needs"."""
    GIT_USER = "oauth2"

    def __init__(
        self, forge: ForgeSettings, repository: str, token: str, root: str, headers: Mapping[str, str] = {}
    ) -> None:
        self._subject = Subject(forge, repository, self.SCOPES)
        self._api = Api(self._subject, root, token, headers)
        self._token = token
        self.url = self._subject.url

    def git_environment(self) -> dict[str, str]:
        credentials = base64.b64encode(f"{self.GIT_USER}:{self._token}".encode()).decode()
        config = {
            f"http.{self._subject.forge.url}/.extraHeader": f"Authorization: Basic {credentials}",
            # After a redirect, git would send that header to the new host.
            f"http.{self.url}.git.followRedirects": "false",
            "http.followRedirects": "false",
            "credential.helper": "",
        }
        variables = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(config))}
        for index, (key, value) in enumerate(config.items()):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return variables

    def account(self) -> str:
        return _accounts.get_or_compute(self._api.identity, self._account)

    def can_write(self, user: str) -> bool:
        # A deleted account has no name, and the name of a GitHub app ends in "[bot]".
        if not re.fullmatch(r"\w[\w.-]*", user):
            return False
        return _access.get_or_compute((self._api.identity, self.url, user), lambda: self._can_write(user))

    def labelled_issues(self, label: str) -> list[ForgeIssue]:
        if "," in label or not label.strip():
            raise ForgeRefused("A forge cannot search for a label that is empty or has a comma. Use another.")
        # An issue that is opened while the pages are read moves another one onto two of them.
        issues = {
            issue.number: issue
            for issue in self._open_issues(label)
            if any(self._is_label(name, label) for name in issue.labels)
        }
        return [issues[number] for number in sorted(issues)]

    def _is_label(self, name: str, label: str) -> bool:
        return name == label

    def comments(self, thread: Thread) -> list[Comment]:
        comments = {comment.id: comment for comment in self._comments(thread) if comment.body.strip()}
        return sorted(comments.values(), key=lambda comment: comment.created)

    def add_comment(self, thread: Thread, body: str) -> None:
        with self._changing():
            self._add_comment(thread, body)

    def delete_comment(self, thread: Thread, comment: Comment) -> None:
        try:
            with self._changing():
                self._api.send("DELETE", self._comment_path(thread, comment), object)
        except Rejected as error:
            if error.status != 404:
                raise

    def open_pull_request(self, branch: str, base: str, text: PullRequestText) -> PullRequest:
        # A forge itself refuses a second pull request only if it has the same base.
        if (pull := self.pull_request_from(branch)) and pull.state == "open":
            return pull
        try:
            with self._changing():
                return self._create_pull_request(branch, base, _fitted(text))
        except Rejected as error:
            pull = self.pull_request_from(branch) if error.status in (409, 422) else None
            if pull and pull.state == "open":
                return pull
            if error.status in (400, 422) and re.search(_NO_SUCH_BRANCH, error.reason):
                raise ForgeRefused(
                    f"There is no branch {branch} or {base} in {self.url}. Push it, or name another."
                ) from None
            raise

    def update_pull_request(self, pull: PullRequest, text: PullRequestText) -> PullRequest:
        with self._changing():
            return self._edit_pull_request(pull, _fitted(text))

    def make_draft(self, pull: PullRequest) -> PullRequest:
        with self._changing():
            return self._make_draft(pull)

    def failed_checks(self, pull: PullRequest) -> list[FailedCheck]:
        checks, logs_left = [], MAX_LOGS
        for check, log_path in self._failed_checks(pull):
            log = check.log[-MAX_LOG_CHARACTERS:]
            if log_path and logs_left:
                log, logs_left = self._log(log_path), logs_left - 1
            checks.append(replace(check, log=log))
        return checks

    def _log(self, path: str) -> str:
        """A log may have expired, or lie on a host out of reach. The check has failed all the same."""
        try:
            return _logs.get_or_compute((self._api.identity, path), lambda: end_of(*self._api.download(path)))
        except RateLimited:
            raise
        except (ForgeRefused, ForgeAway):
            return ""

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Tells an archived repository from missing rights, which a forge may refuse in the same words."""
        try:
            yield
        except Rejected as error:
            if error.status in (403, 404) and self.info().is_archived:
                raise Rejected(self._subject.archived(), 423) from None
            raise

    @abstractmethod
    def _account(self) -> str: ...

    @abstractmethod
    def _can_write(self, user: str) -> bool: ...

    @abstractmethod
    def _open_issues(self, label: str) -> Iterable[ForgeIssue]: ...

    @abstractmethod
    def _comments(self, thread: Thread) -> Iterable[Comment]: ...

    @abstractmethod
    def _add_comment(self, thread: Thread, body: str) -> None: ...

    @abstractmethod
    def _comment_path(self, thread: Thread, comment: Comment) -> str: ...

    @abstractmethod
    def _create_pull_request(self, branch: str, base: str, text: PullRequestText) -> PullRequest: ...

    @abstractmethod
    def _edit_pull_request(self, pull: PullRequest, text: PullRequestText) -> PullRequest: ...

    @abstractmethod
    def _make_draft(self, pull: PullRequest) -> PullRequest: ...

    @abstractmethod
    def _failed_checks(self, pull: PullRequest) -> Iterable[tuple[FailedCheck, str | None]]:
        """Yields each failed check, with the path of its log if it has one."""


def end_of(log: bytes, is_whole: bool) -> str:
    end = log[-4 * MAX_LOG_CHARACTERS :]
    if len(end) < len(log):
        end = end.partition(b"\n")[2] or end  # The cut may have split a character.
    text = last_state(_TIME_OF_LINE.sub("", end.decode(errors="replace")))
    return text[-MAX_LOG_CHARACTERS:] + ("" if is_whole else "\n[The rest of the log is too long to read.]")


def in_path(name: str) -> str:
    return quote(name, safe="")


def named(thread: Thread) -> str:
    return f"{'issue' if isinstance(thread, ForgeIssue) else 'pull request'} {thread.number}"


def with_draft_prefix(text: PullRequestText, prefix: str, any_prefix: str) -> str:
    """Returns the title for a forge that knows a draft by its title, in any form that the pattern matches."""
    title = re.sub(rf"^(?:(?:{any_prefix})\s*)+", "", text.title, flags=re.IGNORECASE) or "Untitled"
    return f"{prefix} {title}" if text.is_draft else title


def _fitted(text: PullRequestText) -> PullRequestText:
    return PullRequestText(one_line(text.title, MAX_TITLE_CHARACTERS), text.body, text.is_draft)
