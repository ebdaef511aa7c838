"""Guesses the command that installs a project's dependencies."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterator
from typing import Any

AUTO = "auto"
"""As the value of `setup`, this stands for the project's usual one."""

Read = Callable[[str], str]

_FOR_TESTS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = re.compile(r"((dev|tests?)[-_])?requirements([-_/](dev|tests?|base))?\.txt")
_NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
}


def usual_setup(paths: Collection[str], read: Read) -> str | None:
    return " && ".join([*_python(paths, read), *_node(paths, read), *_compiled(paths)]) or None


def _python(paths: Collection[str], read: Read) -> Iterator[str]:
    pyproject = _parsed(tomllib.loads, read("pyproject.toml")) if "pyproject.toml" in paths else {}
    extra = _for_tests(_table(_table(pyproject, "project"), "optional-dependencies"))
    group = _for_tests(_table(pyproject, "dependency-groups"))
    if "uv.lock" in paths:
        yield " ".join(["uv sync", *[f"--extra {extra}"] * bool(extra), *[f"--group {group}"] * bool(group)])
    elif "poetry.lock" in paths:
        yield "poetry install"
    else:
        wanted = [f"-r {path}" for path in sorted(paths) if _REQUIREMENTS.fullmatch(path)]
        if "setup.py" in paths or "project" in pyproject or "build-system" in pyproject:
            wanted.append(f"-e {shlex.quote(f'.[{extra}]' if extra else '.')}")
        if group:
            yield "pip install 'pip>=25.1'"  # an older one does not know dependency groups
            wanted.append(f"--group {group}")
        if wanted:
            yield f"pip install {' '.join(wanted)}"


def _node(paths: Collection[str], read: Read) -> Iterator[str]:
    package = _parsed(json.loads, read("package.json")) if "package.json" in paths else {}
    if any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces")):
        yield next((command for lock, command in _NODE_INSTALLS.items() if lock in paths), "npm install")


def _compiled(paths: Collection[str]) -> Iterator[str]:
    if "Cargo.toml" in paths:
        yield "cargo fetch"
    if "go.mod" in paths:
        yield "go mod download"
    # Both fetch some of what the tests need only when they run them.
    if "pom.xml" in paths:
        yield f"{'./mvnw' if 'mvnw' in paths else 'mvn'} -B test -Dmaven.test.failure.ignore=true"
    elif any(f"{name}.gradle{kind}" in paths for name in ("build", "settings") for kind in ("", ".kts")):
        yield f"{'./gradlew' if 'gradlew' in paths else 'gradle'} test --test-dry-run"


def _for_tests(names: Collection[str]) -> str | None:
    return next((name for name in _FOR_TESTS if name in names), None)


def _parsed(parse: Callable[[str], Any], text: str) -> dict[str, Any]:
    try:
        content = parse(text.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def _table(content: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := content.get(key), dict) else {}
