"""Keeps a host's cache from growing for ever. Whatever is deleted here is made again when it is needed."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from rolecall.config import cache_folder
from rolecall_workers.workspace.folders import remove_abandoned_folders, remove_folder

UNUSED_SECONDS = 7 * 86_400
PAUSE_SECONDS = 3600


def keep_cache_clean() -> None:
    while True:
        with suppress(OSError):
            clean_cache(cache_folder())
        remove_abandoned_folders()
        time.sleep(PAUSE_SECONDS)


def clean_cache(cache: Path) -> None:
    for lock in cache.glob("snapshots/*.lock"):
        # It is renamed first, so that an interrupted deletion leaves nothing that passes for whole.
        _if_unused(lock, lock.with_suffix(""), lambda folder: folder.rename(folder.with_suffix(".unused")))
    for lock in cache.glob("work/s-*.lock"):
        _if_unused(lock, lock.with_suffix(".json"), _forget_setup)
    for folder in cache.glob("*/*.unused"):
        remove_folder(folder)


def _if_unused(lock: Path, stamped: Path, discard: Callable[[Path], object]) -> None:
    """Discards `stamped` if it has gone unused. Each use sets its time, under the lock."""
    with suppress(OSError), FileLock(lock, blocking=False):
        if stamped.stat().st_mtime < time.time() - UNUSED_SECONDS:
            discard(stamped)


def _forget_setup(record: Path) -> None:
    record.unlink()
    record.with_suffix("").rename(record.with_suffix(".unused"))
