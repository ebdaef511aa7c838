"""A tool is a typed Python function. Its signature and docstring are what the model is shown."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, get_type_hints

from pydantic import ConfigDict, create_model

from rolecall.config import Settings
from rolecall.config.tables import ToolSettings
from rolecall.models.interface import ToolSpec
from rolecall.protocol.journal import ToolResult
from rolecall.runtime.arguments import parsed, schema_of
from rolecall_workers.context import WorkerContext

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    id: str
    """The name that the user knows it by, such as `mcp:calendar/events.list`. A model sees `spec.name`."""
    spec: ToolSpec
    run: Callable[[WorkerContext, Arguments], str | ToolResult]
    settings: ToolSettings = field(default_factory=lambda: ToolSettings(safe_to_repeat=True))


def settings_under(names: list[str], settings: Settings, safe_to_repeat: bool) -> ToolSettings:
    """Merges the [tools] tables of these names. A later one wins, except that any can demand approval."""
    tables = [settings.tools[name] for name in names if name in settings.tools]
    given = {key: getattr(table, key) for table in tables for key in table.model_fields_set}
    merged = ToolSettings(safe_to_repeat=safe_to_repeat).but(**given)
    return merged.but(needs_approval=any(table.needs_approval for table in tables))


def built_in(function: Callable[..., str | ToolResult]) -> Tool:
    """Makes a tool of a function whose first parameter is the task's context."""
    spec, parse = described(function, skip=1)
    return Tool(spec.name, spec, lambda context, arguments: function(context, **parse(arguments)))


def described(
    function: Callable[..., Any], skip: int = 0
) -> tuple[ToolSpec, Callable[[Arguments], Arguments]]:
    """Returns the function's spec, and a function that checks arguments against it."""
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
