"""A host's cache: repositories, setups, working folders and test runs. All of it can be made again.

Each entry is a folder. Whoever uses one holds a lock on it, which ends with the process, and only entries
that nobody holds are deleted.
"""

import fcntl
import math
import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Self

from rolecall.config import cache_folder

DAY = 86_400
UNUSED_SECONDS = {"packs": 7 * DAY, "sources": 7 * DAY, "install": 7 * DAY, "folders": DAY, "runs": DAY}
"""These are the kinds of entry. A setup's path, under `install`, has to be as long as a working folder's."""
TRIM_SECONDS = 5
ENTRIES_A_SECOND = 100
"""Trimming looks at every entry, so a large cache is trimmed less often."""
FILL = 0.7
"""The rest of the cap is for what comes before the next trim."""

KEPT = "kept"
"""A working folder that has no file of this name is deleted as soon as nobody holds it."""

_USED, _SIZE = "used", "size"
_SIZE_IN_USE = "size-in-use"
"""An entry that is held may still grow, so this note of its size is good for a minute at most."""


class Hold:
    """Keeps an entry from being deleted, until it is closed or dropped. It creates the entry if need be."""

    _descriptor: int | None = None

    def __init__(self, entry: Path, alone: bool = False, waits: bool = True, grows: bool = True) -> None:
        """Raises BlockingIOError if it would have to wait and must not."""
        self.entry = entry
        while self._descriptor is None:  # it may be deleted just as it is locked
            with suppress(FileNotFoundError):
                entry.mkdir(parents=True, exist_ok=True)
                self._descriptor = _lock(entry, alone, waits)
        (entry / _USED).touch()
        if grows:
            (entry / _SIZE).unlink(missing_ok=True)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def entry_named(kind: str, name: str) -> Path:
    # The home will not do: it may lie inside a project, and test runners look upwards for their settings.
    return cache_folder().resolve() / kind / name


@contextmanager
def turn(name: str, patience: float, sleep: Callable[[float], object]) -> Iterator[bool]:
    """Waits for a lock of the host's. Yields False if `patience` runs out, as when its holder is frozen."""
    hold, until = None, time.monotonic() + patience
    while not hold and time.monotonic() < until:
        try:
            hold = Hold(entry_named("install", f"turn-{name}"), alone=True, waits=False)
        except BlockingIOError:
            sleep(0.05)
    with hold or nullcontext():
        yield bool(hold)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields an empty folder, which is deleted afterwards even if the process is killed."""
    with Hold(entry_named("folders", secrets.token_hex(8)), alone=True) as hold:
        try:
            (folder := hold.entry / "r").mkdir()
            yield folder
        finally:
            remove_folder(hold.entry)


def trim(cache: Path, most_bytes: int, is_short: Callable[[], bool] = lambda: False) -> int:
    """Deletes what has gone unused, and then the least recently used while the cache is over `most_bytes`.

    It also goes on while the disk `is_short`. What is in use counts, but stays. Returns the size left.
    """
    kept, in_use = [], 0
    for kind, lifetime in UNUSED_SECONDS.items():
        for entry in (cache / kind).glob("*"):
            with suppress(OSError):
                used = (entry / _USED if (entry / _USED).exists() else entry).stat().st_mtime
                if _is_held(entry):
                    in_use += _size_in_use(entry, used)
                elif used < time.time() - lifetime or _is_abandoned(entry):
                    discard(entry)
                elif entry.is_dir():
                    kept.append((kind != "folders", used, _size(entry, _SIZE), entry))
    total = in_use + sum(size for _, _, size, _ in kept)
    for _, _, size, entry in sorted(kept):  # a working folder is the quickest to make again
        if total <= most_bytes and not is_short():
            break
        total -= size * discard(entry)
    return total


def trim_when_due(most_bytes: int, overdue: float = 0) -> None:
    """Trims the cache if no process has for a few seconds, or for up to a minute if it is large."""
    cache = cache_folder()
    stamp, began = cache / "next-trim", time.time()
    with suppress(OSError):
        if stamp.exists() and began - overdue < stamp.stat().st_mtime < began + DAY:
            return
        stamp.touch()
        os.utime(stamp, (began, began + 60))  # the other processes leave it to this one
        trim(cache, int(most_bytes * FILL))
        _remove_older_layout(cache)
        entries = sum(1 for kind in UNUSED_SECONDS for _ in (cache / kind).glob("*"))
        pause = min(max(TRIM_SECONDS, entries / ENTRIES_A_SECOND), 60)
        os.utime(stamp, (began, time.time() + pause))


def _remove_older_layout(cache: Path) -> None:
    """Release 0.1.0 holds no locks, so its folders go only once it has left them alone for a week."""
    for folder in (cache / "snapshots", cache / "work"):
        if all(entry.stat().st_mtime < time.time() - 7 * DAY for entry in folder.glob("*")):
            remove_folder(folder)


def discard(entry: Path) -> bool:
    """Deletes an entry unless someone holds it."""
    try:
        descriptor = _lock(entry, alone=True, waits=False)
    except OSError:
        return False
    try:
        # It is renamed first, so that an interrupted deletion leaves nothing that passes for whole.
        doomed = entry.with_name(f"{secrets.token_hex(8)}.unused")
        with suppress(OSError):  # even a new name may need room
            entry = entry.rename(doomed)
        remove_folder(entry) if entry.is_dir() else entry.unlink()
    finally:
        os.close(descriptor)
    return True


def remove_folder(folder: Path) -> None:
    """Removes the folder however deep it is, and even if it is read-only, as Go makes its cache."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        # Only folders are opened up, since a file may have another name elsewhere.
        top = str(folder.absolute())
        opened = ["find", top, "-type", "d", "!", "-perm", "-700", "-exec", "chmod", "700", "{}", ";"]
        for command in (opened, ["rm", "-rf", top]):
            subprocess.run(command, capture_output=True, check=False)


def size_of(folder: Path) -> int:
    """Returns the room that a folder takes. A file with several names counts with its share."""
    size, folders = 0, [str(folder)]  # os.walk recurses before Python 3.12
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                        size += 4096
                    else:
                        facts = entry.stat(follow_symlinks=False)
                        size += facts.st_blocks * 512 // max(facts.st_nlink, 1)
    return size


def _is_abandoned(entry: Path) -> bool:
    return entry.suffix == ".unused" or (entry.parent.name == "folders" and not (entry / KEPT).exists())


def _is_held(entry: Path) -> bool:
    try:
        os.close(_lock(entry, alone=True, waits=False))
    except BlockingIOError:
        return True
    return False


def _size_in_use(entry: Path, used: float) -> int:
    """An entry grows most just after it is taken, so it is measured again whenever its age has doubled."""
    if (entry / _SIZE).exists():  # its holders only read it
        return _size(entry, _SIZE)
    return _size(entry, _SIZE_IN_USE, good_for=min((time.time() - used) / 2, 60))


def _size(entry: Path, note: str, good_for: float = math.inf) -> int:
    with suppress(OSError, ValueError):
        if (entry / note).stat().st_mtime > time.time() - good_for:
            return int((entry / note).read_text())
    size = size_of(entry)
    with suppress(OSError):
        (entry / note).write_text(str(size))
    return size


def _lock(entry: Path, alone: bool, waits: bool) -> int:
    descriptor = os.open(entry, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | (0 if waits else fcntl.LOCK_NB))
        if not os.path.samestat(os.fstat(descriptor), entry.stat()):
            raise FileNotFoundError(entry)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor
