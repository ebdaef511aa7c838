"""Reads the rows of a batch from JSON, CSV, an Excel workbook or plain lines."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rolecall.client.options import LIST_OPTIONS, OPTIONS
from rolecall.documents.formats.reader import OFFICE_CONTAINER, Unreadable
from rolecall.documents.formats.workbooks import UNCALCULATED, visible_sheets
from rolecall.errors import InputError
from rolecall.tables import Records, csv_records, field_name, sheet_records
from rolecall.text import input_text, read_input_bytes

FIELDS = {"goal", *OPTIONS}
CODE_FENCE = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.DOTALL)

_TOTALS = {"total", "totals", "grand total", "sum", "合计", "总计"}
_FORMULA_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!)")


@dataclass(frozen=True)
class Row:
    place: str
    fields: dict[str, Any]


def read_batch(path: Path) -> list[Row]:
    raw, suffix = read_input_bytes(path, "batch file"), path.suffix.lower()
    is_workbook = suffix == ".xlsx" or raw.startswith((b"PK\3\4", OFFICE_CONTAINER))
    text = "" if is_workbook else CODE_FENCE.sub(r"\n\1", input_text(raw, path, "batch file"))
    try:
        return list(_workbook_rows(raw) if is_workbook else _text_rows(text, suffix))
    except (InputError, Unreadable) as error:
        raise InputError(f"Cannot read the batch file {path}: {error}.") from None


def _text_rows(text: str, suffix: str) -> Iterator[Row]:
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r"\s*(\[\s*)?\{", text):
        return _json_rows(text)
    if suffix in (".yaml", ".yml"):
        raise InputError("a batch cannot be YAML. Save it as JSON or CSV")
    if suffix in (".csv", ".tsv"):
        return _table_rows(csv_records(text, _header_score))
    # In any other file the header must come first, and must not read like "Set the scope, goal, and risks".
    top = text.lstrip().partition("\n")[0]

    def score(names: list[str]) -> int:
        is_prose = re.search("[,;] ", top) and not FIELDS.issuperset(filter(None, names))
        return 0 if is_prose else _header_score(names)

    if records := csv_records(text, score, text.count("\n", 0, text.index(top)) + 1):
        return _table_rows(records)
    lines = enumerate(text.split("\n"), 1)
    return (Row(f"line {number}", {"goal": line}) for number, line in lines if line.strip())


def _workbook_rows(raw: bytes) -> Iterator[Row]:
    sheets = {name: sheet_records(rows, _header_score) for name, rows in visible_sheets(raw).items()}
    if len(names := [name for name in sheets if sheets[name]]) > 1:
        raise InputError(f"the sheets {', '.join(names)} each have a column named goal. Hide all but one")
    return _table_rows(sheets[names[0]] if names else None)


def _json_rows(text: str) -> Iterator[Row]:
    """Reads one object a line, a list of objects, or objects spread over lines as `jq` prints them."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    while start := re.compile(r"\S").search(text, position):
        line += text.count("\n", position, start.start())
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"the JSON that starts on line {line} is not valid ({error})") from None
        items = enumerate(value, 1) if isinstance(value, list) else [(0, value)]
        for number, item in items:
            place = f"item {number}" if number else f"line {line}"
            if not isinstance(item, dict | str):
                raise InputError(f"{place} is not an object with a goal")
            fields = {"goal": item} if isinstance(item, str) else item
            yield Row(place, {field_name(name): each for name, each in fields.items()})
        line += text.count("\n", start.start(), position)


def _header_score(names: list[str]) -> int:
    return len(FIELDS.intersection(names)) if {"goal", "issue"}.intersection(names) else 0


def _table_rows(records: Records | None) -> Iterator[Row]:
    if records is None:
        raise InputError("no row at its top has a column named goal")
    for place, cells in records:
        options = [(name, cell) for name, cell in cells if name in FIELDS]
        if {cell.lower().rstrip(":") for _, cell in cells[:1] + options[:1]} & _TOTALS:
            raise InputError(f"{place} looks like a total and not like a job. Delete it")
        for name, cell in options:
            if sum(name == other for other, _ in options) > 1:
                raise InputError(f"it has more than one column named {name}")
            if cell == UNCALCULATED or _FORMULA_ERROR.fullmatch(cell):
                raise InputError(
                    f"{name} in {place} is a formula with no value ({cell}). Recalculate or replace it"
                )
        yield Row(place, {name: _value(name, cell) for name, cell in cells})


def _value(field: str, cell: str) -> Any:
    """Undoes what a spreadsheet does to numbers, where that has one reading."""
    if field in LIST_OPTIONS:
        separator = "\n" if OPTIONS[field].metavar == "CMD" else "[\n;]"  # a command may hold a semicolon
        return [part.strip() for part in re.split(separator, cell) if part.strip()]
    if field not in OPTIONS or OPTIONS[field].metavar not in ("N", "USD"):
        return cell
    number = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip("$ ")
    if field == "max_tokens" and re.fullmatch(r"\d{1,3}([,.'\s]\d{3})+", number):
        return re.sub(r"\D", "", number)
    if amount := re.fullmatch(r"(\d+|\d{1,3}(?:[,.'\s]\d{3})+)[,.](\d{1,2})", number):
        return re.sub(r"\D", "", amount[1]) + "." + amount[2]
    return number
