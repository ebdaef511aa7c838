"""Knows the files that name a project's dependencies, and which parts of them do."""

import json
import re
import tomllib
from contextlib import suppress

_LOCK_FILES = re.compile(
    r"package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|gradle\.lockfile"
    r"|(yarn|bun|uv|poetry|pdm|Pipfile|Cargo|Gemfile|composer)\.lock"
)
_MANIFESTS = re.compile(
    r"(package|composer)\.json|pnpm-workspace\.yaml|(pyproject|Cargo|libs\.versions)\.toml|setup\.(py|cfg)"
    r"|Pipfile|Gemfile|go\.mod|pom\.xml|build\.gradle(\.kts)?"
)
_REQUIREMENTS = re.compile(r"(^|/)([^/]*(requirements|constraints)[^/]*|requirements/[^/]+)\.(txt|in)$")
_DEPENDENCY_KEY = re.compile(
    r"dependenc|^(requires|overrides|resolutions|workspaces|patch|uv)$", re.IGNORECASE
)
_FROZEN = re.compile(r" --(frozen-lockfile|frozen|locked|immutable)(?![\w=-])")


def is_lock_file(path: str) -> bool:
    return bool(_LOCK_FILES.fullmatch(path.rpartition("/")[2]))


def is_manifest(path: str) -> bool:
    """Lock files count too."""
    name = path.rpartition("/")[2]
    return is_lock_file(path) or bool(_MANIFESTS.fullmatch(name) or _REQUIREMENTS.search(path))


def dependencies_in(path: str, text: str) -> str:
    """Returns what decides the dependencies, so that a new version number or script installs nothing."""
    name = path.rpartition("/")[2]
    with suppress(ValueError, RecursionError):
        if name in ("package.json", "pyproject.toml", "Cargo.toml"):
            content = json.loads(text) if name == "package.json" else tomllib.loads(text)
            parts = _dependency_parts(content)
            return json.dumps(parts, sort_keys=True, default=str) if parts else ""
    return text


def updating_locks(setup: str) -> str:
    """Returns the setup in a form that may update its lock file, which an agent has no network for."""
    setup = re.sub(r"\bnpm ci\b", "npm install", _FROZEN.sub("", setup))
    return re.sub(r"\bpnpm install\b", "pnpm install --no-frozen-lockfile", setup)


def _dependency_parts(content: object) -> dict[str, object]:
    tables = content.items() if isinstance(content, dict) else ()
    parts = {key: value if _DEPENDENCY_KEY.search(key) else _dependency_parts(value) for key, value in tables}
    return {key: value for key, value in parts.items() if value}
