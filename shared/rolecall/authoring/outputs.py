"""The shape of an output: a JSON schema, or a Python type that has one."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from rolecall.errors import InputError
from rolecall.text import one_line

MAX_SCHEMA_CHARACTERS = 100_000

_SAYS_A_SHAPE = {"properties", "type", "anyOf", "oneOf", "allOf", "enum", "$ref"}


def schema_for(output: Any, what: str) -> dict[str, Any]:
    """`what` starts the error's sentence, as in "The output of the role clerk"."""
    if isinstance(output, Mapping):
        return checked_schema(dict(output), what)
    try:
        return checked_schema(TypeAdapter(output).json_schema(), what)
    except PydanticUserError as error:
        name, reason = getattr(output, "__name__", output), one_line(error.message.partition(". ")[0], 300)
        raise InputError(f"{what}, {name}, has no JSON schema: {reason}.") from None


def checked_schema(schema: dict[str, Any], what: str) -> dict[str, Any]:
    import jsonschema  # slow to import, and few jobs need it

    try:
        if len(json.dumps(schema)) > MAX_SCHEMA_CHARACTERS:
            raise InputError(f"{what} has a schema of over {MAX_SCHEMA_CHARACTERS:,} characters.")
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f"{what} is not a JSON schema: {one_line(error.message, 300)}.") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{what} is not a JSON schema: {error}.") from None
    if not any(map(schema.get, _SAYS_A_SHAPE)):
        raise InputError(f"{what} describes nothing. Give its schema `properties` or a `type`.")
    return schema
