"""A tool's arguments: the schema that a model is shown, and the check of what it sends back."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rolecall.errors import Feedback
from rolecall.models.schemas import portable
from rolecall.protocol.data import problems

Record = TypeVar("Record", bound=BaseModel)

MAX_DEPTH = 8


def schema_of(record: type[BaseModel]) -> dict[str, Any]:
    """Returns a schema without references, titles or nullable unions, which some providers refuse."""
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


def parsed(record: type[Record], tool: str, arguments: dict[str, Any]) -> Record:
    """Returns the arguments as a record, or raises Feedback that tells the model what is wrong."""
    try:
        return _validated(record, arguments)
    except ValidationError as error:
        expected = ", ".join(record.model_fields) or "none"
        raise Feedback(
            f"Wrong arguments for {tool}: {problems(error)}. Its arguments are: {expected}."
        ) from None


def _validated(record: type[Record], arguments: dict[str, Any]) -> Record:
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
