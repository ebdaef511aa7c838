"""Writes and reads memory as JSON lines: a header with the format's version, then the entries."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from pydantic import ValidationError

from rolecall.errors import InputError
from rolecall.protocol.data import problems
from rolecall.protocol.memories import Entry

NAME = "rolecall-memory"
VERSION = 2
"""Version 2 adds users and facts. An export with neither says 1, so that an earlier release reads it."""
# JSON allows these bare, but str.splitlines and some editors break a line at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def lines_of(entries: Sequence[Entry]) -> Iterator[str]:
    is_new = any(entry.user or entry.kind == "fact" for entry in entries)
    yield json.dumps({"format": NAME, "version": VERSION if is_new else 1})
    for entry in entries:
        yield entry.encode().translate(_LINE_BREAKS)


def entries_in(lines: Iterable[str]) -> list[Entry]:
    numbered = ((number, line.lstrip("\ufeff")) for number, line in enumerate(lines, 1))
    filled = ((number, line) for number, line in numbered if line.strip())
    _check_header(next(filled, (0, ""))[1])
    entries: dict[str, Entry] = {}
    for number, line in filled:
        try:
            entry = Entry.model_validate_json(line)
        except ValidationError as error:
            raise _invalid_line(number, problems(error)) from None
        if entries.setdefault(entry.id or entry.content_id(), entry) != entry:
            raise _invalid_line(number, "an earlier line has the same id")
    return list(entries.values())


def _invalid_line(number: int, reason: str) -> InputError:
    return InputError(
        f"Line {number} is not a valid entry: {reason}. Nothing was imported; correct the line."
    )


def _check_header(line: str) -> None:
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"format": name, "version": int(version)} if name == NAME:
                if version > VERSION:
                    raise InputError("This export is from a newer Rolecall. Upgrade to import it.")
                return
    raise InputError(f"This is not an export of memory. Its first line should be {next(lines_of([]))}.")
