"""Reads a file of cases as rows, from JSON, JSON Lines, YAML or CSV, packed with gzip or not.

Every value stays text as it was written, so that the answers 1.10, 007 and no are not changed.
"""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from rolecall.client.batch_files import CODE_FENCE, Row
from rolecall.errors import InputError
from rolecall.tables import csv_records, field_name
from rolecall.text import MAX_INPUT_FILE_BYTES, input_text, one_line, read_input_file

_NOT_BLANK = re.compile(r"\S")


def read_rows(path: Path) -> list[Row]:
    name = path.name.lower()
    text = _unpacked(path) if name.endswith(".gz") else read_input_file(path, "file of cases")
    text, suffix = CODE_FENCE.sub(r"\n\1", text), Path(name.removesuffix(".gz")).suffix
    looks_like_json = suffix not in (".yaml", ".yml") and re.match(r"\s*[\[{]", text)
    is_json = suffix in (".json", ".jsonl") or looks_like_json
    try:
        return list((_table if suffix in (".csv", ".tsv") else _json if is_json else _yaml)(text))
    except (InputError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the cases in {path}: {one_line(str(error), 400)}.") from None


def _unpacked(path: Path) -> str:
    try:
        with gzip.open(path) as file:
            raw = file.read(MAX_INPUT_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack the file of cases {path}: {error}.") from None
    if len(raw) > MAX_INPUT_FILE_BYTES:
        raise InputError(f"Unpacked, {path} is larger than the limit of {MAX_INPUT_FILE_BYTES >> 20} MB.")
    return input_text(raw, path, "file of cases")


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
    """Yields the cases. Each value is a case, a list of cases, or such a list under the name `cases`."""
    values = [each["cases"] if isinstance(each, dict) and set(each) == {"cases"} else each for each in values]
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise InputError(f"case {number} has no named fields, such as a goal")
        yield Row(f"case {number}", item)


def _table(text: str) -> Iterator[Row]:
    records = csv_records(text, lambda names: len(names) > 1 and ("goal" in names or "question" in names))
    if records is None:
        raise InputError("no row at its top has several columns, one of them named goal or question")
    return (Row(place, _fields(cells)) for place, cells in records)


def _fields(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    fields = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise InputError("a field's name is not text")
        if field_name(key) in fields:
            raise InputError(f"a case has the field {field_name(key)} twice")
        fields[field_name(key)] = value
    return fields
