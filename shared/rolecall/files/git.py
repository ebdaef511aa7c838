"""Runs git. On Rolecall's own repositories it reads no settings, so no hook or filter can ever run."""

import os
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Any

from rolecall.disk import full_disk, says_full
from rolecall.errors import InputError, RolecallError

_OURS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "HOME": os.devnull,
    "LC_ALL": "C",
}
# Git sets these when it runs us from a hook, and they would point at the wrong repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")

Variables = Mapping[str, str] | None


GIVE_UP_IF_STALLED = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}


class GitError(RolecallError):
    pass


def our_git(repository: Path, *arguments: str, environment: Variables = None, **options: Any) -> bytes:
    """Runs git on a repository that Rolecall made. The `options` are those of `_run`."""
    base = {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": str(repository)}
    variables = base | _OURS | dict(environment or {})
    return _run(Path(variables.get("GIT_WORK_TREE", repository)), arguments, variables, **options)


def users_git(folder: Path, *arguments: str, environment: Variables = None, **options: Any) -> bytes:
    """Runs git with the user's own settings, which hold their credentials, name and ignored files."""
    inherited = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    variables = inherited | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"} | dict(environment or {})
    return _run(folder, ("-c", "core.fsmonitor=false", *arguments), variables, **options)


def as_text(output: bytes) -> str:
    return os.fsdecode(output).strip()


def paths(output: bytes) -> list[str]:
    return [os.fsdecode(path) for path in output.split(b"\0") if path]


def _run(
    folder: Path,
    arguments: tuple[str, ...],
    variables: Mapping[str, str],
    feed: bytes | IO[bytes] = b"",
    into: IO[bytes] | None = None,
    allow: Collection[int] = (0,),
) -> bytes:
    """Runs git with `feed` as its input, and raises unless its exit status is in `allow`."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=variables,
            input=feed if isinstance(feed, bytes) else None,
            stdin=None if isinstance(feed, bytes) else feed,
            stdout=into or subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except FileNotFoundError as error:
        if error.filename != "git":
            raise
        raise InputError("Rolecall needs git, and there is none on the PATH.") from None
    if done.returncode not in allow:
        complaint = done.stderr.decode(errors="replace").strip()
        if says_full(complaint) or "Out of diskspace" in complaint:
            raise full_disk(folder)
        raise GitError(complaint or f"git ended with {done.returncode}")
    return done.stdout or b""
