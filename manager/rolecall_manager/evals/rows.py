"""A file of cases as rows of fields, from JSON, JSON Lines, YAML or CSV, packed with gzip or not.

Every value stays text as it was written, so that the answers 1.10, 007 and no are not changed.
"""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from rolecall.client.batches import TITLE_ROWS, Row
from rolecall.errors import InputError
from rolecall.text import MAX_INPUT_FILE_BYTES, decode, one_line, read_input_file

_FENCE = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.DOTALL)
_NOT_BLANK = re.compile(r"\S")


def read_rows(path: Path) -> list[Row]:
    name = path.name.lower()
    text = _unpacked(path) if name.endswith(".gz") else read_input_file(path, "file of cases")
    text, suffix = _FENCE.sub(r"\n\1", text), Path(name.removesuffix(".gz")).suffix
    is_json = suffix in (".json", ".jsonl") or (
        suffix not in (".yaml", ".yml") and re.match(r"\s*[\[{]", text)
    )
    try:
        return list((_table if suffix in (".csv", ".tsv") else _json if is_json else _yaml)(text))
    except (InputError, ValueError, RecursionError, csv.Error, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the cases in {path}: {one_line(str(error), 400)}.") from None


def _unpacked(path: Path) -> str:
    try:
        with gzip.open(path) as file:
            raw = file.read(MAX_INPUT_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack the file of cases {path}: {error}.") from None
    if len(raw) > MAX_INPUT_FILE_BYTES:
        raise InputError(f"Unpacked, {path} is larger than the limit of {MAX_INPUT_FILE_BYTES >> 20} MB.")
    if (text := decode(raw)) is None:
        raise InputError(f"The file of cases {path} holds no text in a known encoding.")
    return text.replace("\r\n", "\n")


def _json(text: str) -> Iterator[Row]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_fields)
    values, position = [], 0
    while start := _NOT_BLANK.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        values.append(value)
    return _items(values)


def _yaml(text: str) -> Iterator[Row]:
    class Loader(yaml.BaseLoader):
        def construct_scalar(self, node: Any) -> Any:
            return "" if node.value in ("null", "~") and not node.style else node.value

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            return _fields(self.construct_pairs(node, deep))

    return _items([document for document in yaml.load_all(text, Loader) if document])


def _items(values: list[Any]) -> Iterator[Row]:
    """Each value is a case, a list of cases, or such a list under the name `cases`."""
    values = [each["cases"] if isinstance(each, dict) and set(each) == {"cases"} else each for each in values]
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise InputError(f"case {number} has no named fields, such as a goal")
        yield Row(f"case {number}", item)


def _table(text: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = text.split("\n", TITLE_ROWS)
    for above, separator in product(range(min(len(lines), TITLE_ROWS)), ",;\t|"):
        header = [_name(cell) for cell in next(csv.reader([lines[above]], delimiter=separator), [])]
        if {"goal", "question"}.intersection(header) and len(header) > 1:
            break
    else:
        raise InputError("no row at its top has several columns, one of them named goal or question")
    body = io.StringIO("\n".join(lines[above + 1 :]))
    reader = csv.reader(body, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    for number, cells in enumerate(reader, above + 2):
        filled = [(place, cell.strip()) for place, cell in enumerate(cells) if cell.strip()]
        if any(place >= len(header) or not header[place] for place, _ in filled):
            raise InputError(
                f"row {number} has a cell under no heading. Put text with a {separator!r} in quotes"
            )
        if filled:
            yield Row(f"row {number}", _fields([(header[place], cell) for place, cell in filled]))


def _fields(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    fields = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise InputError("a field's name is not text")
        if _name(key) in fields:
            raise InputError(f"a case has the field {_name(key)} twice")
        fields[_name(key)] = value
    return fields


def _name(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip(' \t\xa0"').lower())
