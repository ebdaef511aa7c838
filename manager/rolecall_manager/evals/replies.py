"""Extracts the files from a plain reply. It is lenient, as that call cannot mend a slip as agents can."""

import ast
import builtins
import re
import symtable
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from rolecall.errors import InputError
from rolecall_manager.evals.cases import Case
from rolecall_manager.evals.published import parsed

# A block that is never closed was cut off, and may still hold all that matters.
_BLOCK = re.compile(
    r"^(?P<indent> *)(?P<fence>`{3,})(?P<info>[^`\n]*)\n(?P<text>.*?)"
    r"(?:^(?P=indent)? {0,3}(?P=fence)`*[ \t]*$|\Z)",
    re.MULTILINE | re.DOTALL,
)
_PATH = re.compile(r"[\w@+./-]*\w")
_LABEL = re.compile(r"\W*(?:\d+\.)?\W*(?:file(?:name)?\b|path\b)?\W*", re.IGNORECASE)
"""This matches what may stand beside a path in a line that only labels a block."""
_DECLARATIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom


def files_in(reply: str, case: Case, existing: Collection[str]) -> dict[str, str]:
    if case.solution:
        blocks = [_text_of(block) for block in _BLOCK.finditer(reply)] or [reply]
        start = case.files.get(case.solution, "")
        return {case.solution: _solution(blocks, case.solution, start, case.names)}
    files: dict[str, str] = {}
    for path, is_labelled, text in _named_blocks(reply, existing):
        if is_labelled or path not in files:  # "Try a.py like this:" brings no new a.py
            files[path] = text
    return files


def _text_of(block: re.Match[str]) -> str:
    """Returns a block's text, without the indentation that it has inside a Markdown list."""
    lines = block["text"].splitlines(keepends=True)
    is_indented = all(line.startswith(block["indent"]) for line in lines if line.strip())
    return "".join(line.removeprefix(block["indent"]) for line in lines) if is_indented else block["text"]


def _named_blocks(reply: str, existing: Collection[str]) -> Iterator[tuple[str, bool, str]]:
    """Yields each block that has a path in the line before it, after its fence, or in a first comment."""
    position = 0
    for block in _BLOCK.finditer(reply):
        before, text = reply[position : block.start()].strip().rpartition("\n")[2][-500:], _text_of(block)
        comment = re.match(r"(?:#|//) *(\S+)\n", text)
        position = block.end()
        labels = [block["info"], comment[1] if comment else ""]
        labelled = [path for path in _paths(before, existing) if _LABEL.fullmatch(before.replace(path, ""))]
        labelled += _paths(" ".join(labels), existing)
        # Any word with a dot could be a new file, so one that exists goes first.
        if named := sorted(labelled + _paths(before, existing), key=lambda path: path not in existing):
            yield named[0], named[0] in labelled, text


def _paths(line: str, existing: Collection[str]) -> list[str]:
    paths = (word.removeprefix("./") for word in _PATH.findall(line))
    return [path for path in paths if path in existing or _may_be_new(path)]


def _may_be_new(path: str) -> bool:
    is_inside = {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))
    return is_inside and len(path.encode()) < 256 and bool(re.search(r"\.[A-Za-z]\w*$", path))


def _solution(blocks: Sequence[str], path: str, start: str, names: Collection[str]) -> str:
    """Returns the first block that defines one of the `names`, with what it needs of the others.

    It comes after the `start` that the file had, so that a reply may leave out its imports, or give only
    a body. Models add examples and tests of their own, and a wrong one must not fail right code.
    """
    codes = [start + block if re.match(r"\n*[ \t]", block) else block for block in blocks]
    programs = [_statements(code, PurePosixPath(path).stem) for code in codes if code.strip() not in start]
    main = next(
        (program for program in programs if any(_names_set(each) & {*names} for each in program)), None
    )
    if not main:
        return start + blocks[0]
    own = set[str]().union(*map(_names_set, main))
    statements = [
        each for program in programs for each in program if program is main or not _names_set(each) & own
    ]
    first = next(place for place, each in enumerate(main) if _names_set(each) & {*names})
    kept = _needed(statements, names) | {each for each in main[:first] if not _names_read(each) & {*names}}
    lines = [f"{ast.unparse(each)}\n" for each in statements if each in kept]
    future = [line for line in lines if line.startswith("from __future__ ")]
    return "".join([*future, start, *(line for line in lines if line not in future)])


def _statements(code: str, module: str) -> list[ast.stmt]:
    """Parses the code up to its first invalid statement, and drops any import of `module` itself."""
    starts = [found.start() for found in re.finditer(r"^\S", code, re.MULTILINE)]
    for end in [len(code), *reversed(starts)]:
        try:
            tree = parsed(code[:end])
            ast.unparse(tree)  # a model that repeats itself can nest deeper than this goes
        except (InputError, RecursionError, ValueError):
            continue
        return [
            each for each in tree.body if not (isinstance(each, ast.ImportFrom) and each.module == module)
        ]
    return []


def _needed(statements: Sequence[ast.stmt], names: Collection[str]) -> set[ast.stmt]:
    declared = (_names_set(each) for each in statements if isinstance(each, _DECLARATIONS))
    # An example that calls its result `sum`, or after the function, does not set that name up.
    taken = set(dir(builtins)).difference(names).union(*declared)
    gives = {
        each: _names_set(each) - (set() if isinstance(each, _DECLARATIONS) else taken) for each in statements
    }
    needed, wanted = set[ast.stmt](), set(names)
    while more := {each for each in statements if gives[each] & wanted} - needed:
        needed |= more
        wanted.update(*map(_names_read, more))
    return needed


def _names_set(statement: ast.stmt) -> set[str]:
    """Returns the globals that the statement binds, or fills as `table[0] = 1` and `table.append(1)` do."""
    symbols = [symbol for scope in _scopes(statement)[:1] for symbol in scope.get_symbols()]
    names = {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
    for node in () if isinstance(statement, _DECLARATIONS) else ast.walk(statement):
        is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        is_store = isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store)
        if (is_call or is_store) and (owner := re.match(r"(\w+)[.\[]", ast.unparse(node))):
            names.add(owner[1])
    return names


def _names_read(statement: ast.stmt) -> set[str]:
    symbols = (symbol for scope in _scopes(statement) for symbol in scope.get_symbols())
    return {symbol.get_name() for symbol in symbols if symbol.is_global()}


def _scopes(statement: ast.stmt) -> list[symtable.SymbolTable]:
    """Returns the statement's symbol tables, with the module's first."""
    try:
        scopes = [symtable.symtable(ast.unparse(statement), "reply", "exec")]
    except (SyntaxError, RecursionError):
        return []
    for scope in scopes:
        scopes.extend(scope.get_children())
    return scopes
