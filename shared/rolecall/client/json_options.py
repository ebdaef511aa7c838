"""The job options that are JSON: the `context` for tools, and the schema of the `output`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rolecall.authoring.outputs import schema_for
from rolecall.errors import InputError
from rolecall.models.wire import storable
from rolecall.text import read_input_file

MAX_CONTEXT_CHARACTERS = 100_000


def as_json(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns those of the two that are given, as checked JSON objects."""
    readers = {"context": _context, "output": _schema}
    return {name: read(options[name]) for name, read in readers.items() if name in options}


def is_option(name: str, value: object) -> bool:
    """Tells these options from a batch's own columns of the same names, which hold prose."""
    is_prose = isinstance(value, str) and not value.lstrip().startswith("{")
    return not (
        is_prose and (name == "context" or (name == "output" and not str(value).lower().endswith(".json")))
    )


def _context(given: object) -> dict[str, Any]:
    try:
        text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False, default=_mapping)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The context is not JSON: {error}.") from None
    if len(text) > MAX_CONTEXT_CHARACTERS:
        raise InputError(
            f"The context has {len(text):,} characters, and the limit is {MAX_CONTEXT_CHARACTERS:,}."
        )
    return _object_in(text, "The context")


def _schema(given: object) -> dict[str, Any]:
    if isinstance(given, str) and given.lstrip().startswith("{"):
        given = _object_in(given, "The output's schema")
    elif isinstance(given, str | Path):
        given = _object_in(read_input_file(Path(given), "schema"), f"The schema {given}")
    return schema_for(given, "The job's output")


def _object_in(text: str, what: str) -> dict[str, Any]:
    try:
        value = storable(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InputError(f'{what} must be a JSON object, such as {{"name": "value"}}.')
    return value


def _mapping(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"it holds a {type(value).__name__}")
    return dict(value)
