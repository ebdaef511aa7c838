"""A tool is a typed Python function. Its signature and docstring are what the model is shown."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, get_args, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from rolecall.config.tables import ToolSettings
from rolecall.errors import InputError
from rolecall.protocol.data import problems

Function = TypeVar("Function", bound=Callable[..., Any])

_SETTINGS = "_rolecall_settings"


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """A tool gets this in a parameter of this type. The model neither sees nor sets it."""

    user: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict)
    """The job's `context`."""
    job: str = ""
    task: str = ""
    key: str = ""
    """It stays the same until this call has succeeded, so it can serve as an idempotency key."""


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *, safe_to_repeat: bool = False, needs_approval: bool = False, timeout: float = 300
) -> Callable[[Function], Function]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    safe_to_repeat: bool = False,
    needs_approval: bool = False,
    timeout: float = 300,
) -> Any:
    """Gives a function the settings of a [tools] table. A function that needs none is a tool as it is."""
    try:
        settings = ToolSettings(safe_to_repeat=safe_to_repeat, needs_approval=needs_approval, timeout=timeout)
    except ValidationError as error:
        raise InputError(f"The tool's settings are not valid: {problems(error)}.") from None

    def with_settings(function: Function) -> Function:
        setattr(function, _SETTINGS, settings)
        return function

    return with_settings(function) if function else with_settings


@dataclass(frozen=True)
class Signature:
    name: str
    description: str
    arguments: type[BaseModel]
    """The parameters that the model fills in."""
    contexts: tuple[str, ...]
    """The parameters that get a ToolContext."""
    untyped: tuple[str, ...]
    settings: ToolSettings

    def check(self, reference: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_]{1,64}", self.name):
            raise InputError(
                f"Rename the tool {reference}: providers accept up to 64 ASCII letters, digits or _."
            )


def signature_of(function: Callable[..., Any], skip: int = 0) -> Signature:
    """What a `functools.partial` has bound is kept from the model, which could otherwise replace it."""
    inner, bound = function, set[str]()
    while isinstance(inner, partial):
        bound |= inner.keywords.keys()
        inner = inner.func
    is_routine = inspect.isroutine(inner) or inspect.isclass(inner)
    hints = get_type_hints(inner if is_routine else type(inner).__call__, include_extras=True)
    parameters = [
        each
        for each in list(inspect.signature(function).parameters.values())[skip:]
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in bound
    ]
    contexts = tuple(each.name for each in parameters if _mentions_context(hints.get(each.name)))
    fields: dict[str, Any] = {
        each.name: (hints.get(each.name, Any), ... if each.default is each.empty else each.default)
        for each in parameters
        if each.name not in contexts
    }
    name = getattr(function, "__name__", None) or getattr(inner, "__name__", type(inner).__name__)
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    return Signature(
        name=name,
        description=inspect.getdoc(function if "__doc__" in getattr(function, "__dict__", ()) else inner)
        or "",
        arguments=create_model(name, __config__=config, **fields),
        contexts=contexts,
        untyped=tuple(name for name in fields if name not in hints),
        settings=getattr(function, _SETTINGS, None) or getattr(inner, _SETTINGS, None) or ToolSettings(),
    )


def _mentions_context(hint: Any) -> bool:
    """However the type is wrapped, the model must not be the one to fill it in."""
    is_context = isinstance(hint, type) and not get_args(hint) and issubclass(hint, ToolContext)
    return is_context or any(map(_mentions_context, get_args(hint)))
