"""Finds what a folder's git checkout knows beyond the files on disk in that folder."""

import os
from collections.abc import Collection
from pathlib import Path

from rolecall.files.git import paths, users_git

MAX_LEFT_OUT = 2000
EVERYTHING = "."


def subfolder_of(folder: Path) -> str | None:
    """Returns the folder's path within a checkout, unless it is the top of one or lies in none."""
    top = next((place for place in (folder, *folder.parents) if os.path.lexists(place / ".git")), folder)
    return None if top == folder else folder.relative_to(top).as_posix()


def top_of(folder: Path, subfolder: str) -> Path:
    return folder.parents[subfolder.count("/")]


def left_out_of_status(folder: Path, private: Collection[str]) -> tuple[str, ...]:
    """Returns the tracked paths whose state on disk is no uncommitted work, with a folder for all in it.

    Those are what a sparse checkout leaves out, what is marked skip-worktree or assume-unchanged, and
    the `private` ones, which no snapshot has.
    """
    is_hidden = {
        entry[2:]: entry[0] == "S" or entry[0].islower() or f"{entry[2:]}/".startswith(tuple(private))
        for entry in paths(users_git(folder, "ls-files", "-z", "-v", "--cached"))
    }
    if not any(is_hidden.values()):
        return ()
    # `ls-files` does not list a deletion that is staged, nor a new file, and both are uncommitted work.
    staged = ("diff", "--cached", "--relative", "--name-only", "--no-renames", "--diff-filter=D", "-z")
    others = paths(
        users_git(folder, *staged) + users_git(folder, "ls-files", "-z", "-o", "--exclude-standard")
    )
    shown = [*others, *(path for path, hidden in is_hidden.items() if not hidden)]
    in_use = {place for path in shown for place in _way_to(path)}
    outermost = {
        next((place for place in _way_to(path) if place not in in_use), path)
        for path, hidden in is_hidden.items()
        if hidden
    }
    return tuple(sorted(outermost)) if len(outermost) <= MAX_LEFT_OUT else (EVERYTHING,)


def is_among(path: str, places: Collection[str]) -> bool:
    return any(place in places for place in _way_to(path))


def _way_to(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[: length + 1]) for length in range(len(parts))]
