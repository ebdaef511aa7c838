"""Makes the folders that commands run in. Their paths have one length, so that a copy can be moved."""

import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rolecall.config import cache_folder
from rolecall.runtime.context import TaskContext
from rolecall_workers.sandbox import Command, Limits, Outcome, open_sandbox
from rolecall_workers.workspace.package_managers import variables_for

NEW_FOLDER_SECONDS = 10


@dataclass(frozen=True)
class Folder:
    """A sandbox may write anywhere under `root`. The project is in `work`."""

    root: Path
    subfolder: str | None = None
    """Where the project lies in `checkout`, if it is a part of a larger repository."""

    @classmethod
    def named(cls, kind: str, name: str, subfolder: str | None = None) -> "Folder":
        return cls(_parent() / f"{kind[0]}-{name[:16]}", subfolder)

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
    folder = Folder.named("task", secrets.token_hex(8), subfolder)
    folder.work.mkdir(parents=True)
    try:
        with _locked(folder.root, wait=True):
            yield folder
    finally:
        remove_folder(folder.root)


def remove_folder(folder: Path) -> None:
    """Removes the folder even if a command has made it read-only, as Go does with its cache."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        folder.chmod(0o700)
        for parent, folders, _ in os.walk(folder):
            for child in (Path(parent, name) for name in folders):
                if not child.is_symlink():
                    child.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned_folders() -> None:
    """Removes the folders of workers that were killed. A folder that is in use is locked."""
    for root in _parent().glob("t-*"):
        with suppress(OSError), _locked(root, wait=False):
            if root.stat().st_mtime < time.time() - NEW_FOLDER_SECONDS:
                remove_folder(root)


def text_left_in(file: Path, max_bytes: int) -> str:
    """Reads a file that a command was to write. It may have left anything there, a link or a pipe too."""
    is_plain = not file.parent.is_symlink() and not file.is_symlink() and file.is_file()
    return file.read_text("utf-8", errors="replace") if is_plain and file.stat().st_size <= max_bytes else ""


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
    sandbox = context.shared("sandbox", lambda: open_sandbox(context.settings))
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
    )
    return sandbox.run(command, context.attempt.stop)


def _parent() -> Path:
    # The home will not do: it may lie inside a project, and test runners look upwards for their settings.
    return cache_folder().resolve() / "work"


@contextmanager
def _locked(folder: Path, wait: bool) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
