"""Delivers a job's change as a diff, as files, or as a branch in the user's checkout."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rolecall.errors import InputError
from rolecall.files.git import GitError, as_text, users_git
from rolecall.files.history import History
from rolecall.files.readable_diffs import readable_diff
from rolecall.files.repository import Blob, blobs_in
from rolecall.files.snapshots import is_checkout
from rolecall.text import one_line

_DEFAULT_AUTHOR = {"NAME": "Rolecall", "EMAIL": "rolecall@localhost"}


class Patch:
    def __init__(self, history: History, commit: str) -> None:
        self._repository = history.repository
        self._old, self._new = history.base, history.fetch(commit)

    def text(self) -> bytes:
        """Returns the diff as `git apply` reads it, binary files included."""
        return self._repository.diff(self._old, self._new, "--patch", "--binary")

    def readable(self) -> str:
        """Returns the diff with each file as text, whatever its encoding."""
        return readable_diff(self._repository, self._old, self._new, "--patch", "--binary")

    def summary(self) -> str:
        return readable_diff(self._repository, self._old, self._new, "--stat=100")

    def write_files(self, folder: Path) -> None:
        """Writes the added and changed files into a folder that does not hold any of them yet."""
        changes = self._repository.changes(self._old, self._new)
        changed = {path: new for path, (_, new) in changes.items() if new}
        self._repository.check_out(self._repository.commit([], changed), folder)

    def uncommitted(self, builder: "_BranchBuilder") -> dict[str, Blob | None]:
        """Returns the files in which the snapshot differs from the commit that the branch starts at."""
        snapshot, (committed, submodules) = self._repository.listing(self._old), builder.listing()
        paths = sorted(path for path in snapshot.keys() | committed.keys() if not path.startswith(submodules))
        return {path: snapshot.get(path) for path in paths if snapshot.get(path) != committed.get(path)}

    def commit_uncommitted(self, builder: "_BranchBuilder", files: dict[str, Blob | None]) -> None:
        self._stage(builder, files)
        builder.commit("Add the uncommitted work that the next change builds on")

    def add_to(self, builder: "_BranchBuilder", may_carry: bool) -> list[str]:
        """Stages the change. Returns the files whose uncommitted work had to be committed first."""
        if builder.apply(self.text()):
            return []
        if not may_carry:
            raise GitError("the change does not apply to what is committed there.")
        changes = self._repository.changes(self._old, self._new)
        self.commit_uncommitted(builder, {path: old for path, (old, _) in changes.items()})
        self._stage(builder, {path: new for path, (_, new) in changes.items()})
        return list(changes)

    def _stage(self, builder: "_BranchBuilder", files: dict[str, Blob | None]) -> None:
        for path, blob in sorted(files.items(), key=lambda item: item[1] is not None):
            builder.stage(path, blob.mode if blob else None, self._repository.read(blob) if blob else b"")


def make_branch(
    checkout: Path,
    branch: str,
    head: str | None,
    commits: Sequence[tuple[Patch, str]],
    with_uncommitted: bool,
) -> list[str]:
    """Makes a branch, leaving the checkout's files and index alone. Returns the uncommitted files left off.

    The branch starts at `head`, where the job started, if the checkout has that commit.
    """
    if not checkout.is_dir() or not is_checkout(checkout):
        raise InputError(
            f"{checkout} is not a git checkout. Name one with --repo, or use `rolecall result --out`."
        )
    with tempfile.TemporaryDirectory() as scratch:
        builder = _BranchBuilder(checkout, Path(scratch, "index"))
        if builder.find(f"refs/heads/{branch}"):
            raise InputError(f"The branch {branch} is already in {checkout}.")
        start = builder.find(head) if head else None
        builder.start_at(start or builder.find("HEAD"))
        may_carry = bool(start) or not builder.tip
        first = commits[0][0]
        left_off = first.uncommitted(builder) if may_carry else {}
        if with_uncommitted and left_off:
            first.commit_uncommitted(builder, left_off)
            left_off = {}
        for patch, message in commits:
            carried = patch.add_to(builder, may_carry)
            left_off = {path: blob for path, blob in left_off.items() if path not in carried}
            trailer = f"\nTested-with-uncommitted: {one_line(', '.join(left_off), 300)}" if left_off else ""
            builder.commit(message + trailer)
        builder.git("update-ref", f"refs/heads/{branch}", builder.tip or "", "")
    return list(left_off)


class _BranchBuilder:
    """This builds commits in a temporary index. The job's folder may be a subfolder of the checkout."""

    def __init__(self, folder: Path, index: Path) -> None:
        self.tip: str | None = None
        self._top = Path(as_text(users_git(folder, "rev-parse", "--show-toplevel")))
        self._prefix = as_text(users_git(folder, "rev-parse", "--show-prefix"))
        self._environment = {"GIT_INDEX_FILE": str(index)}
        if not users_git(folder, "var", "GIT_COMMITTER_IDENT", allow=(0, 128)):
            self._environment |= {
                f"GIT_{who}_{part}": _DEFAULT_AUTHOR[part]
                for who in ("AUTHOR", "COMMITTER")
                for part in _DEFAULT_AUTHOR
            }

    def git(self, *arguments: str, **options: Any) -> str:
        return as_text(users_git(self._top, *arguments, environment=self._environment, **options))

    def find(self, revision: str) -> str | None:
        return self.git("rev-parse", "-q", "--verify", f"{revision}^{{commit}}", allow=(0, 1)) or None

    def start_at(self, commit: str | None) -> None:
        self.tip = commit
        self.git("read-tree", commit or "--empty")

    def listing(self) -> tuple[dict[str, Blob], tuple[str, ...]]:
        """Returns the files in the job's folder at the tip, and the paths of its submodules."""
        output = users_git(self._top / self._prefix, "ls-tree", "-r", "-z", self.tip) if self.tip else b""
        files = blobs_in(output)
        submodules = tuple(f"{path}/" for path, blob in files.items() if blob.mode == "160000")
        return {path: blob for path, blob in files.items() if f"{path}/" not in submodules}, submodules

    def apply(self, patch: bytes) -> bool:
        within = [f"--directory={self._prefix}"] if self._prefix else []
        try:
            self.git("apply", "--cached", "--whitespace=nowarn", *within, feed=patch)
        except GitError:
            return False
        return True

    def stage(self, path: str, mode: str | None, content: bytes) -> None:
        path = self._prefix + path
        # With --path, the user's own rules for line ends and large files apply, as they would to `git add`.
        rules = ["--no-filters"] if mode == "120000" else [f"--path={path}"]
        blob = self.git("hash-object", "-w", "--stdin", *rules, feed=content)
        self.git("update-index", "-z", "--index-info", feed=os.fsencode(f"{mode or 0} {blob}\t{path}\0"))

    def commit(self, message: str) -> None:
        tree = self.git("write-tree")
        if not self.tip or tree != self.git("rev-parse", f"{self.tip}^{{tree}}"):
            parents = ["-p", self.tip] if self.tip else []
            self.tip = self.git("commit-tree", tree, *parents, feed=f"{message}\n".encode())
