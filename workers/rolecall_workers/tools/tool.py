"""A tool is a typed Python function. Its signature and docstring are what the model is shown."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from rolecall.errors import Feedback
from rolecall.models.interface import ToolSpec
from rolecall.protocol.data import problems
from rolecall.runtime.arguments import schema_of, validated
from rolecall_workers.workspace import Workspace


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[[Workspace, dict[str, Any]], str]
    repeatable: bool = True
    """Whether it may run again when nobody knows how its last run ended."""
    needs_approval: bool = False


def built_in(function: Callable[..., str]) -> Tool:
    """For a function whose first parameter is the workspace."""
    spec, parse = described(function, skip=1)
    return Tool(spec, lambda workspace, arguments: function(workspace, **parse(arguments)))


def described(
    function: Callable[..., Any], skip: int = 0
) -> tuple[ToolSpec, Callable[[dict[str, Any]], dict[str, Any]]]:
    """The function's spec, and a function that checks a model's arguments against it."""
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        parameter.name: (
            hints.get(parameter.name, Any),
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for parameter in list(inspect.signature(function).parameters.values())[skip:]
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    model = create_model(function.__name__, __config__=config, **fields)
    spec = ToolSpec(function.__name__, inspect.getdoc(function) or "", schema_of(model))
    return spec, lambda arguments: dict(parsed(model, function.__name__, arguments))


def parsed(model: type[BaseModel], tool: str, arguments: dict[str, Any]) -> Any:
    try:
        return validated(model, arguments)
    except ValidationError as error:
        expected = ", ".join(model.model_fields) or "none"
        raise Feedback(
            f"Wrong arguments for {tool}: {problems(error)}. Its arguments are: {expected}."
        ) from None
