"""Makes the folders that commands run in. Their paths have one length, so that setup.py can move a copy."""

import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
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

    @classmethod
    def named(cls, kind: str, name: str) -> "Folder":
        return cls(_parent() / f"{kind[0]}-{name[:16]}")

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def venv(self) -> Path:
        return self.root / "venv"


@contextmanager
def task_folder() -> Iterator[Folder]:
    folder = Folder.named("task", secrets.token_hex(8))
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


def run_in(
    folder: Folder, context: TaskContext, script: str, seconds: float, network: bool, env: Mapping[str, str]
) -> Outcome:
    sandbox = context.shared("sandbox", lambda: open_sandbox(context.settings))
    programs = (folder.work / ".venv/bin", folder.work / "node_modules/.bin", folder.venv / "bin")
    env = {**variables_for(folder.root / "home", folder.root / "tmp", network), **env}
    command = Command(
        script=script,
        root=folder.root,
        cwd=folder.work,
        env={**env, "VIRTUAL_ENV": str(folder.venv)} if folder.venv.is_dir() else env,
        path_first=programs if context.job.testing.setup else (),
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
