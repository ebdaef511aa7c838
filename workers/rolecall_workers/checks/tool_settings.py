"""Knows where test runners, linters and type checkers keep their settings. Nothing here does I/O."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Collection
from pathlib import PurePosixPath
from typing import Any

TEST_RUNNERS = frozenset({"pytest", "jest", "mocha", "ava"})

# Each tool has a pattern for how it is called, and one for the names of its own files.
_TOOLS = {
    "ruff": ("ruff", r"\.?ruff\.toml|\.ignore"),
    "flake8": ("flake8", r"\.flake8"),
    "pycodestyle": ("pycodestyle", r"\.pycodestyle"),
    "pylint": ("pylint", r"\.?pylintrc(\.toml)?"),
    "mypy": ("mypy", r"\.?mypy\.ini"),
    "pyright": ("(based)?pyright", r"pyrightconfig\.json"),
    "ty": ("ty check", r"ty\.toml"),
    "black": ("black", r"black\.toml"),
    "isort": ("isort", r"\.isort\.cfg"),
    "bandit": ("bandit", r"\.bandit"),
    "importlinter": ("lint-imports", r"\.importlinter"),
    "coverage": ("coverage|cov", r"\.coveragerc"),
    "pre-commit": ("pre-commit", r"\.pre-commit-config\.yaml"),
    "nox": ("nox", r"noxfile\.py"),
    "just": ("just", r"\.?[Jj]ustfile"),
    "eslint": ("eslint", r"\.eslint(rc.*|ignore)|eslint\.config\.\w+|eslint-suppressions\.json"),
    "prettier": ("prettier", r"\.prettier(rc.*|ignore)|prettier\.config\.\w+|\.editorconfig"),
    "tsc": ("tsc", r"[jt]sconfig.*\.json"),
    "biome": ("biome", r"biome\.jsonc?"),
    "xo": ("xo", r"\.xo-config.*|xo\.config\.\w+"),
    "nyc": ("nyc", r"\.nycrc.*"),
    "c8": ("c8", r"\.c8rc.*"),
    "clippy": ("clippy", r"\.?clippy\.toml"),
    "rustfmt": ("rustfmt|cargo fmt", r"\.?rustfmt\.toml"),
    "golangci": ("golangci-lint", r"\.golangci\.\w+"),
    "staticcheck": ("staticcheck", r"staticcheck\.conf"),
    "rubocop": ("rubocop", r"\.rubocop.*\.yml"),
    "shellcheck": ("shellcheck", r"\.?shellcheckrc"),
    "checkstyle": ("checkstyle", r"checkstyle.*\.xml"),
}
_NAMED_SETTINGS = re.compile(r"(?:--config(?:-file)?|--rcfile|--project|\s-[cp])[= ](?:\./)?([\w./-]+\.\w+)")


def tools_called_in(commands: str) -> set[str]:
    return {tool for tool, (call, _) in _TOOLS.items() if re.search(rf"\b({call})\b", commands)}


def is_settings_file(path: str, commands: str) -> bool:
    """Says whether the whole file is the settings of a tool that these commands call."""
    name = PurePosixPath(path).name
    is_named = path in _NAMED_SETTINGS.findall(commands) and not may_hold_settings(path)
    return is_named or any(re.fullmatch(_TOOLS[tool][1], name) for tool in tools_called_in(commands))


def may_hold_settings(path: str) -> bool:
    """Says whether settings may be one part of this file."""
    return PurePosixPath(path).name in _SECTIONS


def settings_differ(path: str, old: str, new: str, tools: Collection[str], commands: str) -> bool:
    """Says whether the file's sections for these tools, or its scripts that the commands run, differ."""

    def is_used(section: str) -> bool:
        kind, _, script = section.partition(" ")
        if kind == "script":
            is_of_tests = "test" in script and not TEST_RUNNERS.isdisjoint(tools)
            return is_of_tests or is_script_called(script, commands)
        return re.split(r"[-:. ]|Config|Ignore", section.removeprefix("tool:"))[0] in tools

    def used(text: str) -> Any:
        try:
            sections = _SECTIONS[PurePosixPath(path).name](text.lstrip("\ufeff")) if text else {}
            return {name: section for name, section in sections.items() if is_used(name)}
        except (ValueError, AttributeError, TypeError, configparser.Error):
            return text

    return bool(used(old) != used(new))


def is_script_called(script: str, commands: str) -> bool:
    """Says whether the commands run this script of package.json, or the one that it goes before or after."""
    name = re.escape(re.sub("^(pre|post)(?!ttier)", "", script))
    return bool(re.search(rf"\b(npm|yarn|pnpm|bun|run-[sp])\b[^;&|\n]*\s{name}(?![\w:-])", commands))


def scripts_in(package: str) -> dict[str, str]:
    try:
        return {name: str(script) for name, script in json.loads(package.lstrip("\ufeff"))["scripts"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}


def _of_ini(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _of_package_json(text: str) -> dict[str, Any]:
    return dict(json.loads(text)) | {f"script {name}": script for name, script in scripts_in(text).items()}


def _of_cargo_toml(text: str) -> dict[str, Any]:
    manifest = tomllib.loads(text)
    lints = manifest.get("lints", {}) | manifest.get("workspace", {}).get("lints", {})
    return {"clippy": lints} if lints else {}


_SECTIONS: dict[str, Callable[[str], dict[str, Any]]] = {
    "pyproject.toml": lambda text: dict(tomllib.loads(text).get("tool", {})),
    "setup.cfg": _of_ini,
    "tox.ini": _of_ini,
    "package.json": _of_package_json,
    "Cargo.toml": _of_cargo_toml,
}
