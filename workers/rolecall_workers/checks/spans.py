"""Finds where each test stands in its file, so that single ones can be cut out or renamed."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from rolecall_workers.checks.declarations import declared_tests


@dataclass(frozen=True)
class Span:
    name: str
    owner: str
    """This is the Python class that holds the test, if any."""
    start: int
    end: int

    @property
    def key(self) -> tuple[str, str]:
        return self.owner, self.name


def spans_in(path: str, source: str) -> list[Span]:
    """Returns the tests, and for Python also each class, as a span with no name."""
    if not path.endswith(".py"):
        found = declared_tests(path, source)
        return [
            Span(name, "", start, start + len(source[start:end].rstrip("\n"))) for name, start, end in found
        ]
    try:
        tree = ast.parse(source.lstrip("\ufeff").encode(errors="replace").decode())
    except (SyntaxError, ValueError, RecursionError):
        return []
    return list(_python_spans(tree.body, "", [0, *accumulate(len(line) + 1 for line in source.split("\n"))]))


def reported_as(reported: str, spans: Sequence[Span]) -> Span | None:
    """Returns the test that a runner's name means. That has groups before it, and any parameters after it."""
    own = reported.partition("::")[2] or reported

    def fits(span: Span) -> bool:
        qualified = rf"{re.escape(span.owner)}\W+" * bool(span.owner) + re.escape(span.name)
        return bool(span.name and re.search(rf"(?<!\w){qualified}(?:$|[\[(/]| \(\d+\)$)", own))

    return max(filter(fits, spans), key=lambda span: len(span.owner + span.name), default=None)


def without(source: str, spans: Sequence[Span], keys: Collection[tuple[str, str]]) -> str:
    """Cuts tests out, and any class that is left with none."""
    kept = {span.owner for span in spans if span.name and span.key not in keys}
    emptied = {owner for owner, _ in keys if owner} - kept
    cuts = [span for span in spans if (not span.name if span.owner in emptied else span.key in keys)]
    for span in sorted(cuts, key=lambda span: -span.start):
        before, after = source[: span.start], source[span.end :]
        # The empty lines above the test go with it.
        source = re.sub(r"(?<=\n)\s*\Z", "", before) + after.removeprefix("\n")
    return source


def _python_spans(body: Sequence[ast.stmt], owner: str, line_starts: Sequence[int]) -> Iterator[Span]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first = min(each.lineno for each in (node, *node.decorator_list))
            place = line_starts[first - 1], line_starts[node.end_lineno or node.lineno] - 1
            if isinstance(node, ast.ClassDef):
                yield Span("", node.name, *place)
                yield from _python_spans(node.body, node.name, line_starts)
            elif node.name.startswith("test"):
                yield Span(node.name, owner, *place)
