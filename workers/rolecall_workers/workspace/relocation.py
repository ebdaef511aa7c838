"""Copies what setup installed to another folder, and rewrites the paths in it.

A copy is needed because a task may damage it, and because installed files name the folder that
they were installed for: an editable install would otherwise test the original and not the change.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path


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


def copy_relocated(source: Path, target: Path, naming_source: Iterable[str]) -> None:
    """Both paths must have the same length, since they may stand in binary files."""
    subprocess.run(["cp", "-a", f"{source}/.", target], check=True)
    for name in naming_source:
        _replace(target / name, os.fsencode(source), os.fsencode(target))


def _replace(path: Path, old: bytes, new: bytes) -> None:
    moved = path.with_name(f"{path.name}.moved")
    moved.unlink(missing_ok=True)
    if path.is_symlink():
        moved.symlink_to(os.fsdecode(os.fsencode(path.readlink()).replace(old, new)))
    else:
        moved.write_bytes(path.read_bytes().replace(old, new))
        shutil.copystat(path, moved)
    moved.replace(path)
