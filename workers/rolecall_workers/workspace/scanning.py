"""Finds what a command changed in a folder, without running git in it."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from rolecall.files.repository import Repository
from rolecall.files.snapshots import GENERATED_NAMES

Signature = tuple[int, int, int, int]

CACHE_MARKERS = {"CACHEDIR.TAG", "pyvenv.cfg"}


class Scanner:
    def __init__(self, work: Path, tracked: Collection[str], installed: Collection[str]) -> None:
        self._work = work
        self._installed = installed
        self._known: dict[str, Signature] = {}
        for path in tracked:
            with suppress(FileNotFoundError, NotADirectoryError):  # a build has removed it
                self._known[path] = _signature(os.lstat(f"{work}/{path}"))
        self._folders = folders_of(tracked)

    def leaves_out(self, path: PurePosixPath) -> bool:
        return any(self._is_excluded(str(part), part.name) for part in (path, *path.parents))

    def written(self, file: Path) -> dict[str, Path | None]:
        return {file.relative_to(self._work).as_posix(): file}

    def scan(self, repository: Repository) -> dict[str, Path | None]:
        # A command may have put a symlink in the folder's place, or on the way to it.
        found = {} if os.path.realpath(self._work) != str(self._work) else dict(self._walk(""))
        changed = {path for path, signature in found.items() if self._known.get(path) != signature}
        changed -= repository.ignored(self._work, changed - self._known.keys())
        deleted: dict[str, Path | None] = dict.fromkeys(self._known.keys() - found.keys())
        return deleted | {path: self._work / path for path in changed}

    def accept(self, changes: Mapping[str, Path | None]) -> None:
        for path, file in changes.items():
            if file:
                self._known[path] = _signature(file.lstat())
            else:
                del self._known[path]
        self._folders |= folders_of(changes)

    def _walk(self, folder: str) -> Iterator[tuple[str, Signature]]:
        try:
            entries = list(os.scandir(f"{self._work}/{folder}"))
        except FileNotFoundError:
            return
        is_new = folder and folder.rstrip("/") not in self._folders
        if is_new and any(entry.name in CACHE_MARKERS for entry in entries):
            return
        for entry in entries:
            path = folder + entry.name
            if self._is_excluded(path, entry.name):
                continue
            facts = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(facts.st_mode):
                yield from self._walk(f"{path}/")
            elif stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode):
                yield path, _signature(facts)
            elif entry.name == ".gitignore":
                Path(entry.path).unlink()  # it is a pipe, on which git would wait for ever

    def _is_excluded(self, path: str, name: str) -> bool:
        if path in self._known or path in self._folders:
            return False
        is_generated = name in GENERATED_NAMES or name.endswith((".pyc", ".egg-info")) or name == ".coverage"
        return is_generated or name.lower() == ".git" or path in self._installed


def folders_of(paths: Collection[str]) -> set[str]:
    folders = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def _signature(facts: os.stat_result) -> Signature:
    # The time of the last change of status, unlike that of the last write, cannot be set back.
    return facts.st_mode, facts.st_size, facts.st_ctime_ns, facts.st_ino
