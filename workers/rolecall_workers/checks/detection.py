"""Guesses a project's test command, for when the user names none."""

import json
import re
from collections.abc import Callable, Collection

PYTEST = "PYTHONPATH=. pytest -q"

_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_PYTHON_PROJECT = {"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "conftest.py"}
_NODE_TEST = re.compile(r"[._-]test\.[cm]?js$")


def usual_test_command(paths: Collection[str], read: Callable[[str], str]) -> str | None:
    has_python_tests = any(_PYTHON_TEST.search(path) for path in paths)
    # In another language's project, a file like scripts/test_release.py is not the test suite.
    if has_python_tests and not _PYTHON_PROJECT.isdisjoint(paths):
        return PYTEST
    if "package.json" in paths and _has_test_script(read("package.json")):
        return "npm test"
    if "Cargo.toml" in paths:
        return "cargo test --no-fail-fast"
    if "go.mod" in paths:
        return "go test ./..."
    if has_python_tests:
        return PYTEST
    if "Makefile" in paths and re.search(r"^test\s*:", read("Makefile"), re.MULTILINE):
        return "make test"
    return "node --test" if any(_NODE_TEST.search(path) for path in paths) else None


def _has_test_script(package: str) -> bool:
    try:
        return "no test specified" not in json.loads(package.lstrip("\ufeff"))["scripts"]["test"]
    except (ValueError, KeyError, TypeError):
        return False
