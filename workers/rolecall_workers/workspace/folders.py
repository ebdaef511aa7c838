"""Makes the folders that commands run in. Their paths have one length, so that a copy can be moved."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rolecall.config import cache_folder
from rolecall.disk import AMPLE_BYTES, full_disk, is_exhausted, room_on, says_full
from rolecall.files.cache import remove_folder, scratch_folder
from rolecall.runtime.context import TaskContext
from rolecall_workers.sandbox import Command, Limits, Outcome, Overlay, Sandbox, open_sandbox
from rolecall_workers.workspace.package_managers import variables_for

COMPLAINTS_BELIEVED = 3
"""After so many, a command that complains of a full disk, while there is room, is taken to have failed."""


@dataclass(frozen=True)
class Folder:
    """A sandbox may write anywhere under `root`. The project is in `work`."""

    root: Path
    subfolder: str | None = None
    """Where the project lies in `checkout`, if it is a part of a larger repository."""
    lower: Path | None = None
    """Commands also see the files of this folder under `root`. No change of theirs reaches it."""

    @property
    def checkout(self) -> Path:
        return self.root / "work"

    @property
    def work(self) -> Path:
        return self.checkout / (self.subfolder or "")

    @property
    def venv(self) -> Path:
        return self.root / "venv"

    @property
    def is_intact(self) -> bool:
        """A command may have removed `work`, or put a symlink in its place or on the way to it."""
        return os.path.realpath(self.work) == str(self.work) and self.work.is_dir()

    def remove(self, paths: Iterable[str | Path]) -> None:
        """Removes files and folders under `root`, and never goes through a symlink."""
        for path in (self.root / name for name in paths):
            if os.path.realpath(path.parent) != str(path.parent) or not os.path.lexists(path):
                continue
            if path.is_symlink() or not path.is_dir():
                path.unlink()
            else:
                remove_folder(path)


@contextmanager
def task_folder(subfolder: str | None = None) -> Iterator[Folder]:
    with scratch_folder() as root:
        (folder := Folder(root, subfolder)).work.mkdir(parents=True)
        yield folder


def sandbox_of(context: TaskContext) -> Sandbox:
    return context.shared("sandbox", lambda: open_sandbox(context.settings))


def text_left_in(file: Path, max_bytes: int) -> str:
    """Reads a file that a command was to write. It may have left anything there, a link or a pipe too."""
    is_plain = not file.parent.is_symlink() and not file.is_symlink() and file.is_file()
    return file.read_text("utf-8", errors="replace") if is_plain and file.stat().st_size <= max_bytes else ""


def check_disk_after(outcome: Outcome, context: TaskContext) -> None:
    """Raises DiskFull if a command may have failed to write, since its result then says nothing of the code.

    A disk seldom stays quite full: the command cleans up, or other tasks give their folders back.
    """
    cache, failed, complained = cache_folder(), bool(outcome.status), says_full(outcome.output)
    is_believed = failed and complained and context.admission.full_disks() < COMPLAINTS_BELIEVED
    suspect_below = AMPLE_BYTES if is_believed else 0
    if is_exhausted(cache) or ((failed or complained) and room_on(cache) < suspect_below):
        raise full_disk(cache)


def run_in(
    folder: Folder,
    context: TaskContext,
    script: str,
    seconds: float,
    network: bool,
    env: Mapping[str, str],
    is_setup: bool = False,
    documents: Path | None = None,
) -> Outcome:
    programs = (folder.work / ".venv/bin", folder.work / "node_modules/.bin", folder.venv / "bin")
    own_venv = folder.work / ".venv"
    venv = own_venv if os.path.lexists(own_venv / "pyvenv.cfg") else folder.venv
    python = {"VIRTUAL_ENV": str(venv)} if venv.is_dir() else {}
    if python and not is_setup:  # setup may make a .venv of its own
        python["UV_PROJECT_ENVIRONMENT"] = str(venv)
    managers = variables_for(folder.root / "home", folder.root / "tmp", network, is_setup)
    command = Command(
        script=script,
        root=folder.root,
        cwd=folder.work,
        env={**managers, **python, **env} | ({"ROLECALL_DOCS": str(documents)} if documents else {}),
        readable=(documents,) if documents else (),
        path_first=programs,
        network=network,
        limits=Limits(seconds=seconds),
        overlay=Overlay(folder.lower, folder.root.with_name("overlay")) if folder.lower else None,
    )
    return sandbox_of(context).run(command, context.attempt.stop)
