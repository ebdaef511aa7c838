"""Builds commits in the user's checkout, through a temporary index and with no hook."""

import os
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rolecall.files.git import GitError, as_text, paths, users_git
from rolecall.files.repository import Blob, Repository, blobs_in

Files = Mapping[str, Blob | None]
"""This maps paths in the job's folder to their content, or to None where there is no such file."""

SUBMODULE_MODE = "160000"

_DEFAULT_AUTHOR = {"NAME": "Rolecall", "EMAIL": "rolecall@localhost"}
_SETTINGS = {
    "core.hooksPath": os.devnull,
    # The rest suit the user's own folder and index, and not temporary ones.
    "core.fileMode": "true",
    "core.symlinks": "true",
    "core.ignoreCase": "false",
    "core.safecrlf": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
}


class BranchBuilder:
    """The job's folder may be a subfolder of the checkout. All paths are relative to the job's folder."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.tip: str | None = None
        self._scratch = scratch
        self._top = Path(as_text(users_git(folder, "rev-parse", "--show-toplevel")))
        self._prefix = as_text(users_git(folder, "rev-parse", "--show-prefix"))
        self._environment = {"GIT_INDEX_FILE": str(scratch / "index")}
        if not users_git(folder, "var", "GIT_COMMITTER_IDENT", allow=(0, 128)):
            self._environment |= {
                f"GIT_{who}_{part}": _DEFAULT_AUTHOR[part]
                for who in ("AUTHOR", "COMMITTER")
                for part in _DEFAULT_AUTHOR
            }

    def find(self, revision: str) -> str | None:
        found = self._git("rev-parse", "-q", "--verify", f"{revision}^{{commit}}", allow=(0, 1))
        return as_text(found) or None

    def start_at(self, commit: str | None) -> None:
        self.tip = commit
        self._git("read-tree", commit or "--empty")

    def listing(self) -> dict[str, Blob]:
        """Returns the files and the submodules at the tip."""
        found = blobs_in(self._git("ls-tree", "-r", "-z", self.tip)) if self.tip else {}
        return {
            path.removeprefix(self._prefix): found[path] for path in found if path.startswith(self._prefix)
        }

    def inner_repositories(self, candidates: Collection[str]) -> dict[str, str]:
        """Maps each of the paths that would overwrite a submodule or a nested repository to that one."""
        listing = self.listing()
        submodules = {path for path, blob in listing.items() if blob.mode == SUBMODULE_MODE}
        tracked_folders = {folder for path in listing for folder in _folders_above(path)}
        folders = {folder for path in candidates for folder in _folders_above(path)} - tracked_folders
        inner = submodules | {name for name in folders if (self._top / self._prefix / name / ".git").exists()}
        found = {
            folder: name for name in submodules for folder in _folders_above(name) if folder in candidates
        }
        return found | {
            path: name for path in candidates for name in (path, *_folders_above(path)) if name in inner
        }

    def as_added(self, source: Repository, commit: str, wanted: Collection[str], store: bool = True) -> Files:
        """Returns some files of a job's commit as `git add` would store them, through the user's filters.

        The .gitattributes files of that commit count, whichever branch the checkout is on now.
        """
        listing, committed = source.listing(commit), self.listing()
        changed = [path for path in wanted if path in listing and listing[path] != committed.get(path)]
        result: dict[str, Blob | None] = {path: listing.get(path) for path in wanted}
        if not changed:
            return result
        rules = [path for path in listing if _is_attributes(path)]
        with tempfile.TemporaryDirectory(dir=self._scratch) as scratch:
            work = Path(scratch, "work")
            files = source.commit([], {path: listing[path] for path in (*changed, *rules)})
            source.check_out(files, work / self._prefix)
            git_folder = as_text(self._git("rev-parse", "--absolute-git-dir"))
            there = {"GIT_DIR": git_folder, "GIT_WORK_TREE": str(work), "GIT_INDEX_FILE": f"{scratch}/index"}
            self._git("read-tree", self.tip or "--empty", variables=there)
            self.stage(
                {path: None for path in committed if _is_attributes(path) and path not in listing}, there
            )
            feed, filters = b"".join(os.fsencode(f"{self._prefix}{p}\0") for p in changed), self._filters()
            if store:
                attributes = self._git("check-attr", "-z", "--stdin", "filter", feed=feed, variables=there)
                _check_filters(paths(attributes), filters)
            command = ["update-index", "--add", "--replace", *["--info-only"] * (not store), "-z", "--stdin"]
            self._git(*command, feed=feed, variables=there, settings=filters)
            added = paths(self._git("ls-files", "--stage", "-z", variables=there))
        blobs = {path: Blob(*facts.split()[:2]) for facts, _, path in (row.partition("\t") for row in added)}
        if refused := [path for path in changed if self._prefix + path not in blobs]:
            raise GitError(f"git does not allow the path {refused[0]}.")
        return result | {path: blobs[self._prefix + path] for path in changed}

    def stage(self, files: Files, variables: Mapping[str, str] | None = None) -> None:
        """Stages what `as_added` gave. Deletions go first, since a file may have become a folder."""
        nothing = Blob("0", "0" * len(self.tip or self._empty_tree()))
        entries = sorted(((blob or nothing, path) for path, blob in files.items()), key=lambda e: e[0].mode)
        feed = "".join(f"{blob.mode} {blob.id}\t{self._prefix}{path}\0" for blob, path in entries)
        self._git("update-index", "-z", "--index-info", feed=os.fsencode(feed), variables=variables)

    def apply(self, old: Files, new: Files) -> bool:
        """Stages the difference between the two, or returns False if it does not fit the tip."""
        patch = self._git("diff-tree", "-r", "--patch", "--binary", self._tree_of(old), self._tree_of(new))
        try:
            if patch:
                self._git("apply", "--cached", "--whitespace=nowarn", feed=patch)
        except GitError:
            return False
        return True

    def commit(self, message: str) -> None:
        tree = as_text(self._git("write-tree"))
        if not self.tip or tree != as_text(self._git("rev-parse", f"{self.tip}^{{tree}}")):
            parents = ["-p", self.tip] if self.tip else []
            self.tip = as_text(self._git("commit-tree", tree, *parents, feed=f"{message}\n".encode()))

    def name(self, branch: str) -> None:
        self._git("update-ref", f"refs/heads/{branch}", self.tip or "", "")

    def _tree_of(self, files: Files) -> str:
        with tempfile.TemporaryDirectory(dir=self._scratch) as scratch:
            own_index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.stage(files, own_index)
            return as_text(self._git("write-tree", variables=own_index))

    def _empty_tree(self) -> str:
        return as_text(self._git("hash-object", "-t", "tree", "--stdin"))

    def _filters(self) -> dict[str, str]:
        """Returns the user's clean filters, each made to run in the checkout.

        Git would run them among the job's files, where `./clean.sh` may be a script that an agent wrote.
        """
        found = self._git("config", "-z", "--get-regexp", r"^filter\..*\.(clean|process)$", allow=(0, 1))
        commands = dict(row.partition("\n")[::2] for row in paths(found))
        # The folder comes in a variable, since git would fill in a %f in its name.
        start = 'cd "$ROLECALL_CHECKOUT" || exit; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE;'
        return {name: f"{start} {command}" for name, command in commands.items() if command}

    def _git(
        self,
        *arguments: str,
        variables: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
        **options: Any,
    ) -> bytes:
        environment = {**self._environment, "ROLECALL_CHECKOUT": str(self._top), **(variables or {})}
        words = [
            word for item in {**_SETTINGS, **(settings or {})}.items() for word in ("-c", "=".join(item))
        ]
        folder = Path(environment.get("GIT_WORK_TREE", self._top))
        return users_git(folder, *words, *arguments, environment=environment, **options)


def _check_filters(attributes: list[str], filters: Collection[str]) -> None:
    """Git skips a filter that is not set up. It would then store a large file whole, or a secret in clear."""
    for path, name in zip(attributes[::3], attributes[2::3], strict=True):
        is_set_up = f"filter.{name}.clean" in filters or f"filter.{name}.process" in filters
        if not is_set_up and (name == "lfs" or "crypt" in name):
            raise GitError(
                f"{path} has to go through the filter {name}, which is not set up there."
                " Set it up, as `git lfs install` and `git-crypt unlock` do, and apply again."
            )


def _is_attributes(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitattributes"


def _folders_above(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/"]
