"""Writes the scripts that give a project a Python of its own, apart from Rolecall's packages."""

import re
import shlex
import sys
import tomllib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from importlib.resources import files
from importlib.util import find_spec

from rolecall_workers.workspace.folders import Folder

_USES_PYTHON = re.compile(r"\b(pip3?|python[\d.]*|uv|poetry|pdm|hatch)\b")
_PYTEST_NEEDS = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_USUAL_BUILD_TOOLS = ("setuptools", "wheel", "editables")


def before_setup(folder: Folder, setup: str | None, paths: Collection[str]) -> str:
    """The worker's own Python is read-only in the sandbox, so `pip install` needs an environment."""
    venv = shlex.quote(str(folder.venv))
    if setup is None:
        make = f"-c {shlex.quote(_source('plain_environment.py'))} {venv}"
    elif _USES_PYTHON.search(setup) or any(path.endswith((".py", "pyproject.toml")) for path in paths):
        make = f"-m venv --clear {venv}"
    else:
        make = f"-m venv --clear --without-pip {venv}"
    return f"python3 {make} || {shlex.quote(sys.executable)} {make}"


def after_setup(folder: Folder) -> str:
    """Lends pytest to Rolecall's environment for the project, and to the one that setup made, if any."""
    lending = shlex.join([_source("lend_pytest.py"), *_pytest_packages()])
    pythons = shlex.join([str(folder.venv / "bin/python"), ".venv/bin/python"])
    return f'for python in {pythons}; do [ ! -x "$python" ] || "$python" -I -c {lending} || exit; done'


def fetching_build_tools(pyprojects: Iterable[str]) -> str:
    """pip fetches a project's build tools anew for each build, so a build without network needs a stock."""
    needed = dict.fromkeys(_USUAL_BUILD_TOOLS)
    for text in pyprojects:
        with suppress(ValueError, KeyError, TypeError):
            needed |= dict.fromkeys(map(str, tomllib.loads(text)["build-system"]["requires"]))
    return f"python -m pip download --quiet --retries 1 --dest ~/wheels -- {shlex.join(needed)}"


def _source(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def _pytest_packages() -> Iterator[str]:
    for spec in filter(None, map(find_spec, _PYTEST_NEEDS)):
        yield str(spec.origin).removesuffix("/__init__.py")
