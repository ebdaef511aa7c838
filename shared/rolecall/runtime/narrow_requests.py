"""Requests for a small model: one short prompt, one tool, and as few free arguments as will do."""

from typing import Any

from rolecall.models.interface import Request, ToolSpec, UserMessage

# The same for every role, so that a server's prompt cache can reuse whatever else they share.
SYSTEM = "You are a careful assistant and an expert programmer."

Schema = dict[str, Any]


def narrow(
    prompt: str, tool: str, arguments: dict[str, Schema], tokens: int, temperature: float = 0
) -> Request:
    """Returns a request for one call of `tool`. Its sentences get room on top of `tokens`."""
    spec = ToolSpec(tool, "", {"type": "object", "properties": arguments, "required": list(arguments)})
    tokens += sum(schema.get("maxLength", 0) for schema in arguments.values())
    return Request(
        SYSTEM, (UserMessage(prompt),), (spec,), must_call=True, max_tokens=tokens, temperature=temperature
    )


def sentence(characters: int, *, past_colons: bool = False) -> Schema:
    """Returns a schema for text that ends at its first full stop or colon, where a small model would run on.

    One inside a number, or after an initial or a word like St, need not end it. It cannot end without a
    mark, or the opening of a quotation would close the JSON string and cut it short.
    """
    plain, marks = (r'[^"\\.`\n]', ".!?。！？") if past_colons else (r'[^"\\.:`\n]', ".:!?。！？")
    pattern = rf"^{plain}({plain}|[0-9][.:][0-9]|[A-Z][a-z]?[.]){{1,{characters}}}[{marks}]$"
    return {"type": "string", "pattern": pattern, "maxLength": 3 * characters}


def fixed(value: Any) -> Schema:
    return {"const": value}
