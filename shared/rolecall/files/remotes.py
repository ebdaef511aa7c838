"""Fetches from and pushes to a remote repository through a scratch checkout. No push is ever forced."""

from collections.abc import Mapping
from pathlib import Path

from rolecall.files.git import GIVE_UP_IF_STALLED, as_text, users_git

COMMITS_FETCHED = 250


class ScratchClone:
    def __init__(self, folder: Path, url: str, environment: Mapping[str, str]) -> None:
        """`environment` holds the credentials, so that they are in no file and on no command line."""
        self.folder = folder
        self._environment = {**GIVE_UP_IF_STALLED, **environment}
        self._git("init", "-q", "--initial-branch=scratch", "--template=")
        self._git("remote", "add", "origin", url)

    def fetch_branch(self, branch: str) -> bool:
        """Fetches the branch under its own name, or returns False if the remote has none such."""
        name = f"refs/heads/{branch}"
        if exists := bool(self._git("ls-remote", "origin", name)):
            self._git("fetch", "-q", "--no-tags", f"--depth={COMMITS_FETCHED}", "origin", f"{name}:{name}")
        return exists

    def fetch_commit(self, commit: str) -> None:
        self._git("fetch", "-q", "--no-tags", "--depth=1", "origin", commit)

    def push(self, branch: str) -> None:
        if any((self.folder / ".git/lfs/objects").glob("*")):
            self._git("lfs", "push", "origin", branch)
        self._git("push", "-q", "--no-follow-tags", "origin", f"refs/heads/{branch}:refs/heads/{branch}")

    def _git(self, *arguments: str) -> str:
        settings = ("-c", "core.hooksPath=/dev/null", "-c", "credential.helper=")
        return as_text(users_git(self.folder, *settings, *arguments, environment=self._environment))


def upstream_of(folder: Path) -> tuple[str | None, str | None, str]:
    """Returns a checkout's remote URL, the branch that it follows there, and the folder's place in it."""

    def asked(*arguments: str) -> str:
        return as_text(users_git(folder, *arguments, allow=(0, 1, 2, 128)))

    branch = asked("branch", "--show-current")
    remote, followed = (asked("config", f"branch.{branch}.{name}") for name in ("remote", "merge"))
    remote, followed = ("origin", "") if remote in ("", ".") else (remote, followed)
    url, prefix = asked("remote", "get-url", remote), asked("rev-parse", "--show-prefix")
    return url or None, followed.removeprefix("refs/heads/") or None, prefix
