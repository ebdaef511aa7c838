"""Finds the tests that a source file declares, so that two versions of it can be compared test by test."""

import re
from collections.abc import Iterator

_DECLARATION = re.compile(
    r"^([ \t]*)(?:@.*\n(?:\1[ \t)\]].*\n)*\1)*(?:"
    r"(?:async )?def (test\w*)"
    r"|func (?:\(.*?\) )?((?:Test|Example|Fuzz)\w*)"
    r"|@\w*Test\b(?:[^{(]|\([^()]*\))*?(?:void|fun) `?([\w ]+)"
    r"""|(?:await )?(?:\w+\.)?[xf]?(?:it|test)(?:\.\w+)*[( ]\s*(?:"(.+?)"|'(.+?)'|`(.+?)`))""",
    re.MULTILINE,
)
_TOKEN = re.compile(r"\w+|[^\w\s,]")
_RUST_TEXT = re.compile(r'"(?:\\.|[^"\\])*"' r"|'(?:\\.|[^'\\])'|//[^\n]*|/\*.*?\*/", re.DOTALL)
_RUST_TEST = re.compile(r"(?:#\[[^\]]*\]\s*)*?#\[(?:\w+::)?test\b[^{]*?fn (\w+)")
_RUST_TEST_CODE = re.compile(r"#\[cfg\((?:all\()?test\b[^{;]*?\bmod (\w+)|" + _RUST_TEST.pattern)


def declares_tests(path: str, source: str) -> bool:
    return any(_tests(path, source))


def altered_tests(path: str, old: str, new: str) -> dict[str, bool]:
    """Returns each test that was changed or removed, and whether all of its code is still there.

    The empty name stands for the rest of the file, or for all of a helper or fixture that declares no test.
    """
    before, after = list(_tests(path, old)), list(_tests(path, new))
    altered = {
        name: any(name == other and _is_within(code, longer) for other, longer in after)
        for name, code in before
        if (name, code) not in after
    }
    if altered or path.endswith(".rs") or _TOKEN.findall(old) == _TOKEN.findall(new):
        return altered
    is_added_to = _is_within(_TOKEN.findall(old), _TOKEN.findall(new))
    if not before:
        return {"": is_added_to}
    return {} if is_added_to else {"": True}  # its imports or helpers were edited, and every test is kept


def with_inline_tests_of(old: str, new: str) -> str:
    """Returns old Rust source with the tests of the new, which stand in the same file as the code."""
    olds, news = list(_rust_items(old, _RUST_TEST_CODE)), list(_rust_items(new, _RUST_TEST_CODE))
    tests = [new[start:end] for _, start, end in news]
    if tests == [old[start:end] for _, start, end in olds]:
        return old
    for _, start, end in reversed(olds):
        old = old[:start] + old[end:]
    return "\n".join([old, *tests, ""])


def declared_tests(path: str, source: str) -> Iterator[tuple[str, int, int]]:
    """Yields each test's name, and where its code starts and ends."""
    if path.endswith(".rs"):
        yield from _rust_items(source, _RUST_TEST)
        return
    for test in _DECLARATION.finditer(source):
        # The body is what is indented further, with the brackets that close it.
        body = re.compile(rf".*(?:\n(?:{test[1]}[ \t)\]}}].*|[ \t\r]*$))*", re.MULTILINE)
        rest = body.match(source, test.end())
        yield next(filter(None, test.groups()[1:])), test.start(), rest.end() if rest else test.end()


def _tests(path: str, source: str) -> Iterator[tuple[str, list[str]]]:
    return ((name, _TOKEN.findall(source[start:end])) for name, start, end in declared_tests(path, source))


def _rust_items(source: str, head: re.Pattern[str]) -> Iterator[tuple[str, int, int]]:
    # Strings, characters and comments are blanked, so that their braces do not count.
    bare, end = _RUST_TEXT.sub(lambda text: " " * len(text[0]), source), 0
    while item := head.search(bare, end):
        depth, end = 0, len(bare)
        for mark in re.compile("[{};]").finditer(bare, item.end()):
            depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
            if not depth:
                end = mark.end()
                break
        yield next(filter(None, item.groups())), item.start(), end


def _is_within(tokens: list[str], longer: list[str]) -> bool:
    remaining = iter(longer)
    return all(token in remaining for token in tokens)
