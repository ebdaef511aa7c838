"""Decides which files are the user's tests and test settings, which the agents must not change."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|__snapshots__|testdata)/|(^|/)specs?/.*\.(rb|[cm]?[jt]sx?)$"
    r"|(^|/)(test_[^/]*|tests?\.\w+|[^/]*[._-]test\.\w+|[^/]*Tests?\.(java|kt|cs))$"
    r"|[._-]spec\.(rb|[cm]?[jt]sx?)$"
)
# This also matches files that a runner would load in place of its own code.
_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|\.npmrc|\.mocharc[^/]*|(jest|vitest)\.config\.\w+"
    r"|\.cargo/config(\.toml)?|(site|user)customize\.py|[^/]*\.dist-info/.*)$"
    r"|^(_?pytest|pluggy|unittest)(\.py$|/)"
)
_SCRIPT = re.compile(
    r"(?:(?:^|[;&|(]\s*)\./|\b(?:python[\d.]*|node|(?:ba|z)?sh|perl|ruby)\s+(?:\./)?)(\w[\w./-]*)"
)
_RUST_TEXT = re.compile(r'"(?:\\.|[^"\\])*"' r"|'(?:\\.|[^'\\])'|//[^\n]*|/\*.*?\*/", re.DOTALL)


def is_test(path: str, command: str) -> bool:
    is_run_by_make = path == "Makefile" and bool(re.search(r"\bmake\b", command))
    return is_run_by_make or path in _SCRIPT.findall(command) or bool(_TEST.search(path))


def is_setting(path: str) -> bool:
    return bool(_SETTINGS.search(path))


def is_protected(path: str, existed: bool, command: str) -> bool:
    """Says whether this is an existing test or test settings. Even new settings affect the user's tests."""
    return is_setting(path) or (existed and is_test(path, command))


def altered_inline_tests(old: str, new: str) -> list[str]:
    """Returns the Rust tests that were changed. They stand in the source, so they cannot be put back."""
    kept = set(_rust_tests(new))
    return [name for name, code in _rust_tests(old) if (name, code) not in kept]


def _rust_tests(source: str) -> Iterator[tuple[str, str]]:
    # Strings, characters and comments are blanked, so that their braces do not count.
    bare = _RUST_TEXT.sub(lambda text: " " * len(text[0]), source)
    for test in re.finditer(r"(?:#\[[^\]]*\]\s*)*?#\[(?:\w+::)?test\b[^{]*?fn (\w+)", bare):
        depth, end = 0, len(bare)
        for brace in re.compile("[{}]").finditer(bare, test.end()):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                end = brace.end()
                break
        yield test[1], "".join(source[test.start() : end].split())


def holds_settings(path: str) -> bool:
    """Says whether test settings may be one part of this file."""
    return PurePosixPath(path).name in _SECTIONS


def settings_differ(path: str, old: str, new: str) -> bool:
    def section(text: str) -> Any:
        try:
            return _SECTIONS[PurePosixPath(path).name](text.lstrip("\ufeff")) if text else None
        except (ValueError, AttributeError, configparser.Error):
            return text

    return bool((section(old) or None) != (section(new) or None))


def _of_setup_cfg(text: str) -> dict[str, str]:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return dict(parser["tool:pytest"]) if parser.has_section("tool:pytest") else {}


def _of_package_json(text: str) -> dict[str, Any]:
    package = json.loads(text)
    scripts = {name: script for name, script in package.get("scripts", {}).items() if "test" in name}
    return scripts | {name: package[name] for name in ("jest", "mocha", "ava") if name in package}


_SECTIONS: dict[str, Callable[[str], Any]] = {
    "pyproject.toml": lambda text: tomllib.loads(text).get("tool", {}).get("pytest"),
    "setup.cfg": _of_setup_cfg,
    "package.json": _of_package_json,
}
