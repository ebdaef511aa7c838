"""Finds the header of a table, in CSV or in a sheet's cells, and pairs each cell with its column's name."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product, zip_longest

from rolecall.errors import InputError

TITLE_ROWS = 20

Records = Iterator[tuple[str, list[tuple[str, str]]]]
"""Each row that is not empty comes with its place, such as "row 3", and its filled cells by column name."""
HeaderScore = Callable[[list[str]], int]
"""This scores a row's names, with 0 if it cannot be the header. The first row with the top score wins."""


def field_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().strip('"').lower().lstrip("-"))


def csv_records(text: str, score: HeaderScore, title_rows: int = TITLE_ROWS) -> Records | None:
    """Returns the rows below the header, or None if none of the first `title_rows` lines is one."""
    lines = text.split("\n", title_rows)
    readings = list(product(range(min(len(lines), title_rows)), ",;\t|"))
    tops = [
        next(_csv_rows(lines[index][:10_000], separator, strict=False), []) for index, separator in readings
    ]
    if (best := _header_among(tops, score)) is None:
        return None
    index, separator = readings[best]
    separator = separator if tops[best][1:] else "\x1f"  # a single column's commas are part of its text
    body = _csv_rows("\n".join(lines[index + 1 :]), separator, index + 1)
    return _records(
        tops[best], body, index + 2, f"Name the column, or put text with a {separator!r} in quotes"
    )


def sheet_records(rows: Sequence[list[str]], score: HeaderScore) -> Records | None:
    """Returns the rows below the header, or None if none of the first rows is one."""
    if (index := _header_among(rows[:TITLE_ROWS], score)) is None:
        return None
    return _records(rows[index], rows[index + 1 :], index + 2, "Name the column")


def _header_among(rows: Sequence[list[str]], score: HeaderScore) -> int | None:
    scores = [score([field_name(cell) for cell in row]) for row in rows]
    return scores.index(max(scores)) if any(scores) else None


def _csv_rows(text: str, separator: str, lines_above: int = 0, strict: bool = True) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        yield from reader
    except csv.Error as error:
        raise InputError(f"line {lines_above + reader.line_num} is not valid CSV ({error})") from None


def _records(header: list[str], body: Iterable[list[str]], first: int, advice: str) -> Records:
    names = [field_name(cell) for cell in header]
    for number, cells in enumerate(body, first):
        filled = [
            (name, cell.strip()) for name, cell in zip_longest(names, cells, fillvalue="") if cell.strip()
        ]
        if not all(name for name, _ in filled):
            raise InputError(f"row {number} has a cell under no heading. {advice}")
        repeats_header = len(filled) > 1 and all(field_name(cell) == name for name, cell in filled)
        if filled and not repeats_header:
            yield f"row {number}", filled
