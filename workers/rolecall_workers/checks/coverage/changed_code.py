"""Finds the pieces of code that differ between two versions of a file. Comments and blank lines are none."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

Kind = Literal["body", "new function", "value", "declaration"]
"""The first two run when a function is called, and the others at import.

A `declaration`, such as an import, only makes a name available. A `value` can change behaviour.
"""

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_JAVASCRIPT_TEXT = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|\\.|(//[^\n]*|/\*.*?\*/)""", re.DOTALL
)


@dataclass(frozen=True)
class Piece:
    """This is one changed line. It has run if any of the `triggers` has, or with none, if its file has."""

    line: int
    kind: Kind
    triggers: range = range(0)


Pieces = Mapping[str, list[Piece] | None]
"""This maps each changed file of the product to its changed code, or to None if that cannot be found."""


def python_pieces(old: str, new: str) -> list[Piece]:
    """Raises SyntaxError if the new version is no Python that this worker can read."""
    tree = ast.parse(new)
    try:
        old_places, old_code = _places(ast.parse(old)), _python_code(old)
    except SyntaxError:
        old_places, old_code = {}, {}
    places, known = _places(tree), {place.scope for place in old_places.values()}
    functions = {place.scope: place.function for place in places.values() if place.function}
    pieces: list[Piece] = []
    for removed, added, position in _hunks(old_code, _python_code(new)):
        for line in (line for line in added if line in places):
            pieces += _python_piece(line, places[line], is_new=places[line].scope not in known)
        for place in [] if added else [old_places[line] for line in removed if line in old_places]:
            if function := functions.get(place.scope):
                pieces.append(Piece(position, "body", _body_of(function)))
            else:
                pieces.append(Piece(position, "declaration"))
    return list(dict.fromkeys(pieces))


def javascript_pieces(old: str, new: str) -> list[Piece]:
    """Returns every piece as a `body`, since only a trace tells which of them lie in functions."""
    code = _javascript_code(new)
    worded = [line for line, text in code.items() if re.search(r"\w", text)]
    pieces = []
    for _, added, position in _hunks(_javascript_code(old), code):
        changed = [line for line in added if re.search(r"\w", code[line])]
        pieces += [Piece(line, "body", range(line, line + 1)) for line in changed]
        if not changed:
            previous = max((line for line in worded if line < position), default=position)
            pieces.append(Piece(position, "body", range(previous, position + 1)))
    return pieces


@dataclass(frozen=True)
class _Place:
    """This is the innermost statement on a line, with the function that it is or lies in."""

    statement: ast.stmt | ast.ExceptHandler
    function: _Function | None
    scope: tuple[str, ...]


def _places(tree: ast.AST) -> dict[int, _Place]:
    places = {}

    def visit(node: ast.AST, function: _Function | None, scope: tuple[str, ...]) -> None:
        if isinstance(node, _Function | ast.ClassDef):
            function, scope = node if isinstance(node, _Function) else function, (*scope, node.name)
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            places.update(dict.fromkeys(_span(node), _Place(node, function, scope)))
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, function, scope)

    visit(tree, None, ())
    return places


def _python_piece(line: int, place: _Place, is_new: bool) -> Iterator[Piece]:
    statement, function = place.statement, place.function
    if isinstance(statement, ast.Expr) and isinstance(text := getattr(statement.value, "value", None), str):
        if ">>>" not in text:  # a doc test's expected values are not the product
            yield Piece(line, "declaration")
    elif function and any(ast.unparse(each).endswith("overload") for each in function.decorator_list):
        yield Piece(line, "declaration")
    elif function:
        has_no_code = isinstance(statement, ast.Global | ast.Nonlocal) or (
            isinstance(statement, ast.AnnAssign) and not statement.value
        )
        triggers = _body_of(function) if statement is function or has_no_code else _span(statement)
        yield Piece(line, "new function" if is_new else "body", triggers)
        if statement is function and not is_new:  # a decorator or a default also acts at import
            yield Piece(line, "value", _span(function))
    elif isinstance(statement, ast.Import | ast.ImportFrom) or re.match(r"__\w+__\b", ast.unparse(statement)):
        yield Piece(line, "declaration")
    else:
        yield Piece(line, "value", _span(statement))


def _span(node: ast.stmt | ast.ExceptHandler) -> range:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)


def _body_of(function: _Function) -> range:
    # Calling a function that holds only a docstring runs its `def` line.
    is_empty = len(function.body) == 1 and ast.get_docstring(function) is not None
    return range(function.lineno if is_empty else function.body[0].lineno, _span(function).stop)


def _python_code(source: str) -> dict[int, str]:
    lines = io.StringIO(source, newline=None).readlines()
    for token in tokenize.generate_tokens(iter(list(lines)).__next__):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = token.line[: token.start[1]]
    return _numbered(lines)


def _javascript_code(source: str) -> dict[int, str]:
    bare = _JAVASCRIPT_TEXT.sub(lambda text: "\n" * text[0].count("\n") if text[1] else text[0], source)
    return _numbered([line.strip() for line in bare.split("\n")])


def _numbered(lines: list[str]) -> dict[int, str]:
    return {number: line.rstrip() for number, line in enumerate(lines, 1) if line.strip()}


def _hunks(old: dict[int, str], new: dict[int, str]) -> Iterator[tuple[list[int], list[int], int]]:
    """Yields the lines that were removed, those that were added, and the new line at which that happened."""
    old_lines, new_lines = list(old), list(new) or [1]
    matcher = SequenceMatcher(None, list(old.values()), list(new.values()))
    for action, old_start, old_end, start, end in matcher.get_opcodes():
        if action != "equal":
            position = new_lines[min(start, len(new_lines) - 1)]
            yield old_lines[old_start:old_end], new_lines[start:end], position
