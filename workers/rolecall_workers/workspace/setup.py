"""`--setup` runs once on each host, on the user's own snapshot. Each task gets a copy of what it installed.

A copy is needed because a task may damage it, and because installed files name the folder that
they were installed for: an editable install would otherwise test the original and not the change.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from rolecall.errors import JobFailed
from rolecall.protocol.data import Data
from rolecall.runtime.context import TaskContext
from rolecall.text import clip
from rolecall_workers.sandbox import Outcome
from rolecall_workers.workspace.folders import Folder, remove_folder, run_in
from rolecall_workers.workspace.package_managers import CONFIGURE
from rolecall_workers.workspace.scanning import folders_of

SETUP_SECONDS = 1800

_USES_PYTHON = re.compile(r"\b(pip3?|python[\d.]*|uv|poetry|pdm|hatch)\b")
_DOWNLOAD_CACHES = ("tmp", "home/.cache/pip", "home/.cache/uv", "home/.npm")

_PYTEST_NEEDS = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
# A workspace has no .git for setuptools-scm to ask.
_PRETEND_VERSION = {"SETUPTOOLS_SCM_PRETEND_VERSION": "999.0.0"}


class Installed(Data):
    in_work: frozenset[str]
    """What setup added to the project's folder."""
    naming_root: tuple[str, ...]
    """Files and symlinks that hold the path that setup ran in."""


def copy_setup(context: TaskContext, target: Folder) -> frozenset[str]:
    """Copies in what setup installed, and returns the paths that it added to the project's folder."""
    if not context.job.testing.setup:
        return frozenset()
    source, installed = _set_up_once(context)
    subprocess.run(["cp", "-a", f"{source.root}/.", target.root], check=True)
    old, new = os.fsencode(source.root), os.fsencode(target.root)
    for name in installed.naming_root:
        _replace(target.root / name, old, new)
    return installed.in_work


def _set_up_once(context: TaskContext) -> tuple[Folder, Installed]:
    testing = context.job.testing
    if missing := [name for name in testing.setup_env if name not in os.environ]:
        raise JobFailed(
            f"--setup-env names {', '.join(missing)}, which the worker's environment does not have."
            " Set it, and start the workers again, as `rolecall up` does."
        )
    variables = {name: os.environ[name] for name in testing.setup_env}
    identity = [context.history.base, testing.setup, variables, str(context.settings.home)]
    folder = Folder.named("setup", hashlib.sha256(json.dumps(identity).encode()).hexdigest())
    record = folder.root.with_suffix(".json")
    lock = FileLock(folder.root.with_suffix(".lock"))
    while True:
        try:
            with lock.acquire(timeout=0.5):
                if not record.exists():
                    context.attempt.note("setup", command=testing.setup)
                    context.attempt.checkpoint()
                    record.write_text(_set_up(context, folder, variables).encode())
                os.utime(record)
                return folder, Installed.model_validate_json(record.read_bytes())
        except Timeout:
            context.attempt.check_in()


def _set_up(context: TaskContext, folder: Folder, variables: dict[str, str]) -> Installed:
    command = context.job.testing.setup or ""
    remove_folder(folder.root)
    context.history.repository.check_out(context.history.base, folder.work)
    tracked = context.history.repository.listing(context.history.base)

    def run(script: str, network: bool = False) -> None:
        env = ({} if "PKG-INFO" in tracked else _PRETEND_VERSION) | variables if network else {}
        outcome = run_in(folder, context, script, SETUP_SECONDS, network, env)
        if outcome.status or outcome.stopped:
            remove_folder(folder.root)
            raise JobFailed(f"The setup command `{command}` {_ending(outcome, variables.values())}")

    # The worker's own Python is read-only in the sandbox, so `pip install` needs an environment.
    needs_venv = _USES_PYTHON.search(command) or any(
        path.endswith((".py", "pyproject.toml")) for path in tracked
    )
    venv = shlex.quote(str(folder.venv))
    if needs_venv:
        run(f"python3 -m venv {venv} || {shlex.quote(sys.executable)} -m venv --clear {venv}")
    run(CONFIGURE)
    run(command, network=True)
    if needs_venv:
        lending = (files(__package__) / "lend_pytest.py").read_text("utf-8")
        run(f"{venv}/bin/python -c {shlex.join([lending, *_pytest_packages()])}")
    run("cd .. && rm -rf " + " ".join(_DOWNLOAD_CACHES))
    installed = Installed(
        in_work=frozenset(_strip(folder.work, tracked)), naming_root=tuple(_naming(folder.root))
    )
    if any(path.startswith("src/") for path in tracked) and _is_copied_in(folder, installed):
        raise JobFailed(
            f"The setup command `{command}` installs a copy of the project,"
            " so the tests would never see a change."
            " Install it as editable, with -e."
        )
    return installed


def _ending(outcome: Outcome, secrets: Iterable[str]) -> str:
    output = outcome.output
    for value in (value for value in secrets if len(value) > 3):
        output = output.replace(value, "[hidden]")
    how = f"met the limit on {outcome.stopped}" if outcome.stopped else f"ended with status {outcome.status}"
    return f"{how}:\n{clip(output, 3000)}"


def _pytest_packages() -> Iterator[str]:
    for spec in filter(None, map(find_spec, _PYTEST_NEEDS)):
        yield str(spec.origin).removesuffix("/__init__.py")


def _is_copied_in(folder: Folder, installed: Installed) -> bool:
    """pip and uv record where each package came from, and whether it is editable."""
    records = [folder.root / name for name in installed.naming_root if name.endswith("/direct_url.json")]
    texts = [record.read_text(errors="replace") for record in records if not record.is_symlink()]
    return any(f'{folder.work}"' in text and '"editable"' not in text for text in texts)


def _strip(work: Path, tracked: Collection[str]) -> Iterator[str]:
    """Deletes the project's own files, and gives what is left."""
    project_folders = folders_of(tracked)
    for parent, folders, names in os.walk(work):
        paths = {name: Path(parent, name).relative_to(work).as_posix() for name in folders + names}
        for name, path in paths.items():
            if path in tracked and (name in names or Path(parent, name).is_symlink()):
                Path(parent, name).unlink()
            elif path not in project_folders:
                yield path
        folders[:] = [name for name in folders if paths[name] in project_folders]


def _naming(root: Path) -> Iterator[str]:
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


def _replace(path: Path, old: bytes, new: bytes) -> None:
    moved = path.with_name(f"{path.name}.moved")
    moved.unlink(missing_ok=True)
    if path.is_symlink():
        moved.symlink_to(os.fsdecode(os.fsencode(path.readlink()).replace(old, new)))
    else:
        moved.write_bytes(path.read_bytes().replace(old, new))
        shutil.copystat(path, moved)
    moved.replace(path)
