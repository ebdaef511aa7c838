"""Guesses a project's test command, for when the user names none."""

import json
import re
from collections.abc import Callable, Collection

PYTEST = "PYTHONPATH=. pytest -q"

_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_PYTHON_PROJECT = {"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "conftest.py"}
_GRADLE_PROJECT = {"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}
_NODE_RUNNERS = {"vitest": "npx --no vitest run", "jest": "npx --no jest", "mocha": "npx --no mocha"}
_NODE_TEST = re.compile(r"[._-]test\.[cm]?js$")


def usual_test_command(paths: Collection[str], read: Callable[[str], str]) -> str | None:
    has_python_tests = any(_PYTHON_TEST.search(path) for path in paths)
    # In another language's project, a file like scripts/test_release.py is not the test suite.
    if has_python_tests and not _PYTHON_PROJECT.isdisjoint(paths):
        return PYTEST
    if "package.json" in paths and (command := _of_package(read("package.json"))):
        return command
    if "Cargo.toml" in paths:
        return "cargo test --no-fail-fast"
    if "go.mod" in paths:
        return "go test ./..."
    if "pom.xml" in paths:
        return f"{'./mvnw' if 'mvnw' in paths else 'mvn'} -B test"
    if not _GRADLE_PROJECT.isdisjoint(paths):
        return f"{'./gradlew' if 'gradlew' in paths else 'gradle'} test --continue"
    if has_python_tests:
        return PYTEST
    if "Makefile" in paths and re.search(r"^test\s*:", read("Makefile"), re.MULTILINE):
        return "make test"
    return "node --test" if any(_NODE_TEST.search(path) for path in paths) else None


def _of_package(text: str) -> str | None:
    """Returns the package's own test script, or else the usual command of a runner that it depends on."""
    try:
        package = json.loads(text.lstrip("\ufeff"))
        script = package.get("scripts", {}).get("test")
        if script and "no test specified" not in script:
            return "npm test"
        needed = {*package.get("devDependencies", ()), *package.get("dependencies", ())}
    except (ValueError, AttributeError, TypeError):
        return None
    return next((command for runner, command in _NODE_RUNNERS.items() if runner in needed), None)
