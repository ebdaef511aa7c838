"""Finds and reads what a run of the tests left behind. The tests could have left anything there."""

import json
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from rolecall.lazy import lazy
from rolecall_workers.checks.runners.outcomes import Status

MAX_REPORT_BYTES = 100 * 2**20
"""This is the limit for all the reports of one run together."""

_WITHOUT_REPORTS = {".git", ".venv", "node_modules", "__pycache__"}

Stamps = dict[Path, tuple[int, int]]


@dataclass
class Reports:
    """`files` are the reports that the run wrote. `paths` are the project's own files."""

    output: str
    files: dict[Path, bytes]
    paths: Collection[str]

    def named(self, pattern: str) -> list[bytes]:
        return [content for path, content in self.files.items() if path.match(pattern)]

    def junit(self, pattern: str = "*.xml") -> list[Element]:
        """Returns the root of each well-formed XML report whose path matches."""
        roots = []
        for content in self.named(pattern):
            with suppress(ParseError, LookupError, ValueError):  # the last two are for unknown encodings
                roots.append(fromstring(content))
        return roots

    def file_ending(self, *endings: str) -> str | None:
        """Returns the project's file that has one of these paths, or the only one that ends so."""
        for ending in endings:
            alike = self._paths_by_name.get(ending.rpartition("/")[2], ())
            found = [ending] if ending in alike else [path for path in alike if path.endswith(f"/{ending}")]
            if len(found) == 1:
                return found[0]
            # In a part of a larger repository, a runner may count from the top of that.
            if not found and (inner := [path for path in alike if ending.endswith(f"/{path}")]):
                return max(inner, key=len)
        return None

    def in_python_file(self, dotted: str) -> str:
        """Turns `tests.test_a.Case` into `tests/test_a.py::Case`, if the project has such a file."""
        parts = dotted.split(".")
        for length in range(len(parts), 0, -1):
            if file := self.file_ending("/".join(parts[:length]) + ".py"):
                return "::".join([file, *parts[length:]])
        return dotted

    @lazy
    def _paths_by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.paths:
            found.setdefault(path.rpartition("/")[2], []).append(path)
        return found


def junit_status(case: Element) -> Status:
    kinds = {child.tag for child in case}
    return "failed" if kinds & {"failure", "error"} else "skipped" if "skipped" in kinds else "passed"


def json_lines(content: bytes) -> Iterator[dict[str, Any]]:
    for line in content.splitlines():
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                yield record


def stamps(*folders: Path) -> Stamps:
    """Returns the time and size of each plain file that could be a report. No link is followed."""
    found = {}
    for top in (folder for folder in folders if not folder.is_symlink()):
        for parent, children, names in os.walk(top):
            children[:] = [name for name in children if name not in _WITHOUT_REPORTS]
            for path in (Path(parent, name) for name in names if name.endswith((".xml", ".report"))):
                with suppress(OSError):
                    if stat.S_ISREG((status := path.lstat()).st_mode):
                        found[path] = (status.st_mtime_ns, status.st_size)
    return found


def written_between(before: Stamps, after: Stamps) -> dict[Path, bytes]:
    """Reads the files that the run wrote, so that one from setup or from the patch is never a report."""
    files, room = {}, MAX_REPORT_BYTES
    for path, (time, size) in sorted(after.items()):
        if before.get(path) != (time, size) and size <= room:
            with suppress(OSError):
                files[path] = path.read_bytes()
                room -= size
    return files
