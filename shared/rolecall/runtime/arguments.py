"""Typed records as a model is shown them, and as it sends them back."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rolecall.models.schemas import portable

Record = TypeVar("Record", bound=BaseModel)

FINISH = "finish"
"""The tool that ends a task."""

MAX_DEPTH = 8


def schema_of(record: type[BaseModel]) -> dict[str, Any]:
    """Without references, titles or nullable unions, on which some providers choke and all spend tokens."""
    schema = record.model_json_schema()
    definitions = schema.pop("$defs", {})
    schema.pop("description", None)

    def plain(node: Any, depth: int) -> Any:
        if isinstance(node, list):
            return [plain(item, depth) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            return plain(definitions[reference.rpartition("/")[2]], depth + 1) if depth < MAX_DEPTH else {}
        options = [option for option in node.get("anyOf", ()) if option != {"type": "null"}]
        if len(options) == 1:
            return plain({key: value for key, value in node.items() if key != "anyOf"} | options[0], depth)
        return {
            key: {name: plain(field, depth) for name, field in value.items()}
            if key == "properties"
            else plain(value, depth)
            for key, value in node.items()
            if key != "title" and (key, value) != ("default", None)
        }

    return portable(plain(schema, 0))


def validated(record: type[Record], arguments: dict[str, Any]) -> Record:
    """Forgives what has one meaning: a list sent as JSON text, or null for an optional argument."""
    try:
        return record.model_validate(arguments)
    except ValidationError as error:
        wrong = {str(detail["loc"][0]) for detail in error.errors() if detail["loc"]}
        mended = {name: _unquoted(value) if name in wrong else value for name, value in arguments.items()}
        return record.model_validate({name: value for name, value in mended.items() if value is not None})


def _unquoted(value: Any) -> Any:
    try:
        return (
            json.loads(value) if isinstance(value, str) and value.lstrip().startswith(("[", "{")) else value
        )
    except (ValueError, RecursionError):
        return value
