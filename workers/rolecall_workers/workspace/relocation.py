"""Copies what setup installed to another folder, and rewrites the paths in it.

A copy is needed because a task may damage it, and because installed files name the folder that
they were installed for: an editable install would otherwise test the original and not the change.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from rolecall.disk import full_disk, says_full
from rolecall.errors import TaskFailed
from rolecall.text import one_line


def files_naming(root: Path) -> Iterator[str]:
    """Finds the files and symlinks under `root` that hold its path."""
    needle = os.fsencode(root)
    for parent, folders, names in os.walk(root):
        for path in (Path(parent, name) for name in folders + names if not name.endswith(".pyc")):
            content = (
                os.fsencode(path.readlink())
                if path.is_symlink()
                else path.read_bytes()
                if path.is_file()
                else b""
            )
            if needle in content:
                yield str(path.relative_to(root))


def copy_tree(source: Path, target: Path) -> None:
    """Where the file system has reflinks, the copy takes no room until it is changed."""
    cloning = ["--reflink=auto"] if sys.platform == "linux" else ["-c"] if sys.platform == "darwin" else []
    done = subprocess.run(
        ["cp", "-a", *cloning, f"{source}/.", target],
        capture_output=True,
        text=True,
        errors="replace",
        env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
    )
    if says_full(done.stderr):
        raise full_disk(target)
    if done.returncode:
        raise TaskFailed(f"Cannot copy what setup installed: {one_line(done.stderr, 300)}")


def copy_relocated(source: Path, target: Path, old_root: Path, new_root: Path) -> None:
    """Copies one file or symlink. The roots' paths have one length, since they may stand in binary files."""
    old, new = os.fsencode(old_root), os.fsencode(new_root)
    assert len(old) == len(new)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    if source.is_symlink():
        target.symlink_to(os.fsdecode(os.fsencode(source.readlink()).replace(old, new)))
    else:
        target.write_bytes(source.read_bytes().replace(old, new))
        shutil.copystat(source, target)
