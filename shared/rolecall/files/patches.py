"""Delivers a job's change as a diff, as files, or as a branch in the user's checkout."""

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from rolecall.errors import InputError
from rolecall.files.branch_builder import BranchBuilder
from rolecall.files.checkouts import EVERYTHING, is_among
from rolecall.files.git import GitError
from rolecall.files.history import History
from rolecall.files.readable_diffs import readable_diff
from rolecall.files.snapshots import is_checkout
from rolecall.text import one_line


class Patch:
    def __init__(self, history: History, commit: str, since: str | None = None) -> None:
        self._repository = history.repository
        self._new = history.fetch(commit)  # first, since `since` may come only as its ancestor
        self._old = history.fetch(since or history.base)

    def paths(self) -> list[str]:
        return list(self._repository.changes(self._old, self._new))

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

    def uncommitted(self, builder: BranchBuilder, unwatched: Collection[str]) -> list[str]:
        """Returns the files in which the snapshot differs from the commit that the branch starts at."""
        snapshot, committed = self._repository.listing(self._old), builder.listing()
        differing = {path for path in snapshot | committed if snapshot.get(path) != committed.get(path)}
        differing = {path for path in differing if not is_among(path, unwatched)}
        differing -= builder.inner_repositories(differing).keys()
        # A file that git filters, or whose line ends it converts, is not stored as it stands on disk.
        stored = builder.as_added(self._repository, self._old, differing & committed.keys(), store=False)
        return sorted(path for path in differing if path not in stored or stored[path] != committed[path])

    def commit_uncommitted(self, builder: BranchBuilder, paths: Collection[str]) -> None:
        builder.stage(builder.as_added(self._repository, self._old, paths))
        builder.commit("Add the uncommitted work that the next change builds on")

    def add_to(self, builder: BranchBuilder, may_carry: bool, unwatched: Collection[str]) -> list[str]:
        """Stages the change. Returns the files whose uncommitted work had to be committed first."""
        changed = self._repository.changes(self._old, self._new).keys()
        for path, inner in builder.inner_repositories(changed).items():
            raise GitError(
                f"the change to {path} belongs to {inner}, a submodule or a repository of its own, so one"
                " branch cannot hold it. Put the change into your files with `rolecall diff JOB | git apply`,"
                " and commit it in each repository."
            )
        old, new = (builder.as_added(self._repository, commit, changed) for commit in (self._old, self._new))
        if builder.apply(old, new):
            return []
        if not may_carry:
            raise GitError("the change does not apply to what is committed there.")
        committed = builder.listing()
        if unseen := [p for p in changed if not old.get(p) and p in committed and is_among(p, unwatched)]:
            raise GitError(
                f"the change adds {unseen[0]}, which the repository has and your checkout left out."
                " Check that file out, and run the job again."
            )
        self.commit_uncommitted(builder, changed)
        builder.stage(new)
        return list(changed)


def make_branch(
    checkout: Path,
    branch: str,
    head: str | None,
    commits: Sequence[tuple[Patch, str]],
    with_uncommitted: bool,
    unwatched: Collection[str] = (),
    is_public: bool = False,
) -> list[str]:
    """Makes a branch, leaving the checkout's files and index alone. Returns the uncommitted files left off.

    The branch starts at `head`, where the job started, if the checkout has that commit. The `unwatched`
    paths, such as those that a sparse checkout leaves out, hold no uncommitted work. Uncommitted work
    that the change builds on is committed first, unless the branch `is_public`.
    """
    if not checkout.is_dir() or not is_checkout(checkout):
        raise InputError(
            f"{checkout} is not a git checkout. Name one with --repo, or use `rolecall result --out`."
        )
    if with_uncommitted and EVERYTHING in unwatched:
        raise InputError(
            "The checkout left out too many separate paths to tell them from deleted files."
            " Apply without --with-uncommitted."
        )
    with tempfile.TemporaryDirectory() as scratch:
        builder = BranchBuilder(checkout, Path(scratch))
        if builder.find(f"refs/heads/{branch}"):
            raise InputError(f"The branch {branch} is already in {checkout}.")
        start = builder.find(head) if head else None
        builder.start_at(start or builder.find("HEAD"))
        may_carry = bool(start) or not builder.tip
        first = commits[0][0]
        left_off = first.uncommitted(builder, set(unwatched)) if may_carry else []
        if with_uncommitted and left_off:
            first.commit_uncommitted(builder, left_off)
            left_off = []
        for patch, message in commits:
            carried = patch.add_to(builder, may_carry and not is_public, unwatched)
            left_off = [path for path in left_off if path not in carried]
            trailer = f"\nTested-with-uncommitted: {one_line(', '.join(left_off), 300)}" if left_off else ""
            builder.commit(message + trailer)
        builder.name(branch)
    return left_off


def extend_branch(checkout: Path, branch: str, patch: Patch, message: str) -> None:
    """Adds a commit to a branch. Whatever others have committed there is kept."""
    with tempfile.TemporaryDirectory() as scratch:
        builder = BranchBuilder(checkout, Path(scratch))
        if builder.is_checked_out(branch):
            raise GitError("it is checked out, and your files would fall behind it. Switch to another first.")
        builder.start_at(tip := builder.find(f"refs/heads/{branch}"))
        patch.add_to(builder, may_carry=False, unwatched=())
        builder.commit(message)
        builder.name(branch, replacing=tip)
