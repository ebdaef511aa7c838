"""Tells whether a disk has room, and whether an error came from one that has none."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rolecall.errors import DiskFull

RESERVE_BYTES = 64 * 2**20
"""Nothing new begins on a disk with less than this, or a twentieth, so that what is under way can end."""
AMPLE_BYTES = 2**30
"""With less room than this, a command that fails and complains of a full disk may be right."""

_CODES = (errno.ENOSPC, errno.EDQUOT)
_ADVICE = "Free some space. Nothing was lost, and jobs go on by themselves once there is room."


def room_on(folder: Path) -> int:
    """Returns the bytes that may still be written there. It is negative once the reserve is touched."""
    total, _, free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists()))
    return free - min(RESERVE_BYTES, total // 20)


def is_exhausted(folder: Path) -> bool:
    """Says whether even the reserve is gone."""
    return shutil.disk_usage(folder).free < 2**20


def require_room(folder: Path, needed: int = 0) -> None:
    if (room := room_on(folder)) < needed:
        raise DiskFull(f"The disk of {folder} is full: it lacks {size_text(needed - room)}. {_ADVICE}")


def says_full(output: str) -> bool:
    """Says whether a program that ran with LC_ALL=C has complained of a full disk."""
    return any(os.strerror(code) in output for code in _CODES)


def is_full(error: BaseException) -> bool:
    if isinstance(error, shutil.Error):  # it has no code, only the words of the errors that it gathered
        return says_full(str(error))
    return isinstance(error, DiskFull) or (isinstance(error, OSError) and error.errno in _CODES)


def full_disk(place: object) -> DiskFull:
    return DiskFull(f"The disk of {place} is full. {_ADVICE}")


@contextmanager
def naming_a_full_disk(place: object) -> Iterator[None]:
    """Raises DiskFull for the system's error. It names the error's own file, or else the `place`."""
    try:
        yield
    except OSError as error:
        if not is_full(error):
            raise
        raise full_disk(error.filename or place) from None


def size_text(size: float) -> str:
    return f"{size / 10**9:,.1f} GB" if size >= 10**9 else f"{max(size / 10**6, 0.1):,.1f} MB"
