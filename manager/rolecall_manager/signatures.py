"""Typer and the MCP SDK read a command's arguments from its signature, so the job options are put there."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any


def with_options(annotations: Mapping[str, Any], command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds optional parameters to a function, which gets those that are given together, as `options`."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> Any:
        given = {name: arguments.pop(name, None) for name in annotations}
        options = {name: value for name, value in given.items() if value not in (None, [])}
        return command(options=options, **arguments)

    signature = inspect.signature(command)
    parameters = [each for each in signature.parameters.values() if each.name != "options"]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper
