"""Picks the back end by running a command in it: being installed does not mean that it works."""

import os
import sys
from pathlib import Path

from rolecall.config import Settings, settings_file
from rolecall.disk import is_full
from rolecall.errors import JobFailed, TaskFailed
from rolecall.files.cache import scratch_folder
from rolecall.models.interface import Stop
from rolecall.paths import expanded
from rolecall.text import one_line
from rolecall_workers.sandbox import backends
from rolecall_workers.sandbox.environment import inherited
from rolecall_workers.sandbox.interface import Command, Limits, Overlay
from rolecall_workers.sandbox.running import Sandbox
from rolecall_workers.sandbox.toolchain import network_files, toolchain
from rolecall_workers.sandbox.view import View

_BACKENDS: dict[str, backends.Backend] = {
    "bubblewrap": backends.bubblewrap,
    "landlock": backends.landlock,
    "macos": backends.macos,
    "none": backends.unconfined,
}
_NATIVE = {"linux": ("bubblewrap", "landlock"), "darwin": ("macos",)}


def open_sandbox(settings: Settings) -> Sandbox:
    """Returns a sandbox that works here. This runs a trial command, so open one and keep it."""
    home = Path.home()
    readable = [*toolchain(os.environ, home), *map(_extra, settings.sandbox_read)]
    hidden = [*settings.private_paths(), *filter(None, [settings_file()])]
    views = {False: View.of(readable, hidden), True: View.of(readable + network_files(os.environ), hidden)}
    environments = {network: inherited(os.environ, home, network=network) for network in views}
    problems = []
    for name in _NATIVE.get(sys.platform, ()) if settings.sandbox == "auto" else (settings.sandbox,):
        sandbox = Sandbox(name, _BACKENDS[name], views, environments)
        problem = _problem(sandbox)
        if problem is None:
            return sandbox
        problems.append(f"{name}: {one_line(problem, 300).rstrip('.')}")
    raise JobFailed(
        f"No sandbox works on this worker ({'; '.join(problems) or f'there is none for {sys.platform}'}). "
        'Set sandbox = "auto" and install bubblewrap, or use Linux 5.13 or later with Landlock enabled. '
        "To run the agents' commands with all of your own access instead, set ROLECALL_SANDBOX=none."
    )


def has_overlays(sandbox: Sandbox) -> bool:
    """They take bubblewrap 0.11, Linux 5.11, and a cache that is not itself on an overlay."""
    if sandbox.name != "bubblewrap":
        return False
    with scratch_folder() as folder:
        for part in ("lower/old/inner", "root", "scratch"):
            (folder / part).mkdir(parents=True)
        script = "rm -r old && mkdir old && ! test -e old/inner"
        overlay, root = Overlay(folder / "lower", folder / "scratch"), folder / "root"
        return not sandbox.run(Command(script, root, root, overlay=overlay), Stop()).status


def _extra(named: Path) -> Path:
    path = expanded(named)
    if not path.is_absolute() or not os.access(path, os.R_OK):
        raise JobFailed(
            f"The setting sandbox_read names {named}, which is not a full path that this worker can read. "
            "Correct it or take it out."
        )
    return path


def _problem(sandbox: Sandbox) -> str | None:
    if sandbox.name not in (*_NATIVE.get(sys.platform, ()), "none"):
        return f"it does not run on {sys.platform}"
    with scratch_folder() as folder:
        trial = Command(": > file && chmod 600 file", folder, folder, limits=Limits(seconds=60))
        try:
            outcome = sandbox.run(trial, Stop())
        except (backends.Unavailable, TaskFailed, OSError) as error:
            if is_full(error):
                raise
            return str(error)
    return None if outcome.status == 0 else outcome.output or f"a trial ended with status {outcome.status}"
