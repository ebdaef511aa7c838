"""Gives a task a folder with a setup in it. A large one is kept afterwards, and put right for the next task.

That costs a look at each file, where a new folder costs writing them all. No command can set back the time
at which a file's status last changed, so whatever a command has touched is found, removed and made again.
"""

import os
import secrets
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

import msgpack

from rolecall.files.cache import KEPT, Hold, entry_named, remove_folder
from rolecall.files.repository import Index, Repository
from rolecall_workers.workspace.folders import Folder
from rolecall_workers.workspace.installation import Setup

LEAST_FILES = 300
"""A folder with fewer files is made anew each time."""
CLOCK_TICK_SECONDS = 0.01

Signatures = dict[bytes, list[int]]
"""This has the mode, the inode and the time of the last change of status for each path under the root."""


@dataclass
class _State:
    installed: Signatures = field(default_factory=dict)
    """What was copied from the setup."""
    checked_out: Signatures = field(default_factory=dict)
    index: list[Any] | None = None


class WorkingFolder:
    """Call `fill`, remove what must not stay, call `check_out`, and in the end `close`."""

    def __init__(self, setup: Setup, subfolder: str | None, shares: bool, kind: str | None) -> None:
        """Takes a kept folder of this `kind` if one is free. With no kind, the folder is not kept."""
        self._setup, self._kind = setup, kind
        kept = _take_kept(kind)
        self._hold = kept[0] if kept else _new_entry(kind)
        self._state = kept[1] if kept else None
        self.folder = Folder(self._hold.entry / "r", subfolder, setup.shared if shares else None)
        self._is_reusable = False

    def fill(self) -> None:
        """Leaves the setup's files in the folder as setup made them, and at most unchanged files beside."""
        root, overlay = self.folder.root, self._hold.entry / "overlay"
        remove_folder(overlay)
        overlay.mkdir()
        if self._state:
            with suppress(OSError, RecursionError):  # a command may leave anything, such as endless folders
                return self._put_right(self._state)
            remove_folder(root)
        self.folder.work.mkdir(parents=True)
        self._setup.copy_to(self.folder)
        self._state = _State(dict(_walk(bytes(root))) if self._kind else {})
        return None

    def check_out(self, repository: Repository, commit: str) -> Index:
        assert self._state
        state, root = self._state, bytes(self.folder.root)
        earlier = Index(*state.index) if state.index else None
        index = repository.check_out(commit, self.folder.work, earlier)
        if self._kind:
            work = bytes(self.folder.work.relative_to(self.folder.root))
            found = _walk(root, work + b"/", skipping=state.installed)
            state.checked_out, state.index = dict(found), list(astuple(index))
            # Where times are whole seconds, a change could go unseen.
            self._is_reusable = any(each[2] % 10**9 for each in state.checked_out.values())
            # Git would delete an installed file for the next commit, if this one has a file in its place.
            paths = (work + b"/" + os.fsencode(path) for path in repository.listing(commit))
            self._is_reusable &= state.installed.keys().isdisjoint(paths)
            time.sleep(CLOCK_TICK_SECONDS)
        return index

    def close(self) -> None:
        entry = self._hold.entry
        with self._hold:
            if self._is_reusable and self._state:
                with suppress(OSError):
                    self.folder.remove(["tmp"])
                    (entry / KEPT).write_bytes(msgpack.packb(list(vars(self._state).values())))
                    return
            remove_folder(entry)

    def _put_right(self, state: _State) -> None:
        root = bytes(self.folder.root)
        _reset_folder(root, 0o700)
        unchanged = set(_sweep(root, b"", state.checked_out | state.installed))
        # Parents come first, so nothing is written through a link that has taken a folder's place.
        for name in sorted(state.installed.keys() - unchanged):
            path = root + b"/" + name
            if stat.S_ISDIR(mode := state.installed[name][0]):
                os.mkdir(path, stat.S_IMODE(mode))  # noqa: PTH102
            else:
                self._setup.copy_one(os.fsdecode(name), self.folder)
            state.installed[name] = _signature(os.lstat(path))


def _new_entry(kind: str | None) -> Hold:
    return Hold(entry_named("folders", (kind or secrets.token_hex(5)) + secrets.token_hex(3)), alone=True)


def _take_kept(kind: str | None) -> tuple[Hold, _State] | None:
    for record in entry_named("folders", "").glob(f"{kind}*/{KEPT}") if kind else ():
        with suppress(OSError, ValueError, TypeError):
            hold = Hold(record.parent, alone=True, waits=False)
            content = record.read_bytes()
            record.unlink()  # from here on, a crash leaves a folder that is deleted
            return hold, _State(*msgpack.unpackb(content))
    return None


def has_kept(kind: str | None) -> bool:
    return bool(kind) and any(entry_named("folders", "").glob(f"{kind}*/{KEPT}"))


def _walk(
    root: bytes, folder: bytes = b"", skipping: Signatures | None = None
) -> Iterator[tuple[bytes, list[int]]]:
    for entry in list(os.scandir(root + b"/" + folder)):
        name = folder + entry.name
        if not skipping or name not in skipping:
            yield name, _signature(entry.stat(follow_symlinks=False))
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(root, name + b"/", skipping)


def _sweep(root: bytes, folder: bytes, known: Signatures) -> Iterator[bytes]:
    """Removes whatever is new or changed, and yields the rest."""
    for entry in list(os.scandir(root + b"/" + folder)):
        name, is_folder = folder + entry.name, entry.is_dir(follow_symlinks=False)
        before, now = known.get(name), _signature(entry.stat(follow_symlinks=False))
        if is_folder and before and stat.S_ISDIR(before[0]):
            if now != before:
                _reset_folder(entry.path, before[0])
            yield name
            yield from _sweep(root, name + b"/", known)
        elif now == before:
            yield name
        elif is_folder:
            remove_folder(Path(os.fsdecode(entry.path)))
            if os.path.lexists(entry.path):
                raise FileExistsError(name)
        else:
            os.unlink(entry.path)  # noqa: PTH108


def _reset_folder(path: bytes, mode: int) -> None:
    """Extended attributes hold access rights, and tell an overlay to hide what lies below."""
    os.chmod(path, stat.S_IMODE(mode))  # noqa: PTH101
    if sys.platform == "linux":
        for name in os.listxattr(path):
            if not name.startswith("security."):
                os.removexattr(path, name)


def _signature(facts: os.stat_result) -> list[int]:
    return [facts.st_mode, facts.st_ino, facts.st_ctime_ns]
