"""Sets a trace against the changed code, and says what the tests ran of it. Nothing here does I/O."""

import tokenize
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from rolecall.protocol.evidence import Lines
from rolecall_workers.checks.coverage.changed_code import (
    Kind,
    Piece,
    Pieces,
    javascript_pieces,
    python_pieces,
)
from rolecall_workers.checks.coverage.traces import Trace
from rolecall_workers.checks.languages import is_prose, language_of

MAX_SOURCE_CHARACTERS = 1_000_000

_IN_FUNCTIONS: tuple[Kind, ...] = ("body", "new function")


def pieces_of(path: str, old: str, new: str) -> list[Piece] | None:
    find = {"Python": python_pieces, "JavaScript": javascript_pieces}.get(language_of(path) or "")
    if not find or path.endswith(".d.ts") or max(len(old), len(new)) > MAX_SOURCE_CHARACTERS:
        return None
    try:
        return find(old.lstrip("\ufeff"), new.lstrip("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        return None


@dataclass(frozen=True)
class Measurement:
    changed: Pieces
    trace: Trace
    paths: Collection[str]
    """These are all the files of the project, as changed."""
    is_test: Callable[[str], bool]

    def unmeasured(self) -> list[str]:
        """Returns the changed files, other than prose, of which it is not known what the tests used."""
        return [path for path in self.changed if not self._is_measured(path) and not is_prose(path)]

    def read_by_tests(self) -> list[str]:
        """Returns the data files that only the tests' own code opened. They hold expected values."""
        readers = {path: self.trace.readers(path) for path in self.changed if not language_of(path)}
        return [path for path, files in readers.items() if files and all(map(self.is_test, files))]

    def unexercised(self) -> list[Lines]:
        spans: list[Lines] = []
        for path, pieces in self._measured():
            ran, loaded = self.trace.lines("ran", path), self.trace.lines("loaded", path)
            idle = {piece.line for piece in pieces if not _has_run(piece, ran, loaded)}
            for line in sorted(idle):
                if spans and (spans[-1].path, spans[-1].last + 1) == (path, line):
                    spans[-1] = spans[-1].but(last=line)
                else:
                    spans.append(Lines(path=path, first=line, last=line))
        return spans

    def tests_that_run_it(self) -> set[str]:
        """Returns the tests that ran a changed line in a function. An empty name is for unknown ones."""
        tests = set()
        for path, pieces in self._measured():
            triggers = {line for piece in pieces if piece.kind in _IN_FUNCTIONS for line in piece.triggers}
            tests |= {test for line, test in self.trace.lines_by_test(path) if line in triggers}
        return tests

    def acts_at_import(self) -> bool:
        """Says whether code that ran at import, or data that the product read, can stand for the change.

        Neither can stand for a new function, whose mere existence may be all that a test notices.
        """
        kinds = {piece.kind for _, pieces in self._measured() for piece in pieces}
        if "new function" in kinds:
            return False
        counting = {"value"} if "body" in kinds else {"value", "declaration"}
        data = {path for path in self.changed if not language_of(path) and self.trace.readers(path)}
        return bool(data.difference(self.read_by_tests())) or any(
            piece.kind in counting and _has_run(piece, set(), self.trace.lines("loaded", path))
            for path, pieces in self._measured()
            for piece in pieces
        )

    def may_act_unseen(self) -> bool:
        """Says whether the change could lie in files that were not measured."""
        unmeasured = self.unmeasured()
        has_measured_code = any(pieces for _, pieces in self._measured())
        code = [path for path in unmeasured if language_of(path) and not path.endswith(".d.ts")]
        return any(path in self.paths for path in code) or (bool(unmeasured) and not has_measured_code)

    def _measured(self) -> Iterator[tuple[str, list[Piece]]]:
        for path, pieces in self.changed.items():
            if pieces and self._is_measured(path):
                yield path, self._placed(path, pieces) if language_of(path) == "JavaScript" else pieces

    def _placed(self, path: str, pieces: list[Piece]) -> list[Piece]:
        """Sorts JavaScript lines by where the trace found them. Types are found nowhere, and are left out."""
        inside = self.trace.lines("ran", path) | self.trace.lines("idle", path)
        outside = self.trace.lines("loaded", path) - inside
        if not inside and not outside:
            return pieces
        return [
            piece if inside.intersection(piece.triggers) else replace(piece, kind="declaration")
            for piece in pieces
            if (inside | outside).intersection(piece.triggers)
        ]

    def _is_measured(self, path: str) -> bool:
        language, subjects = language_of(path), self.trace.subjects
        if self.changed[path] is None or path not in self.paths:
            return not language and bool(self.trace.readers(path))
        if not self.changed[path]:
            return True
        if language not in subjects("traced") or path in subjects("unreadable"):
            return False
        if language == "Python" or any(path in subjects(kind) for kind in ("ran", "idle", "loaded")):
            return True
        # The file may have run in a process that was killed, or as part of a build that has no source map.
        is_built = any(script not in self.paths for script in subjects("script") | subjects("unreadable"))
        return not is_built and subjects("started") <= subjects("ended")


def _has_run(piece: Piece, ran: set[int], loaded: set[int]) -> bool:
    if not piece.triggers:
        return bool(loaded)
    return not (ran if piece.kind in _IN_FUNCTIONS else ran | loaded).isdisjoint(piece.triggers)
