"""A role that is defined in Python."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Role:
    """It has the fields of a [roles] table, with functions and types in place of their names."""

    name: str
    prompt: str
    _: KW_ONLY
    tools: Sequence[Callable[..., Any] | str] = ()
    """Functions, and the names of built-in and MCP tools."""
    output: Any = None
    """A Pydantic model or another type that has a JSON schema, or such a schema."""
    delegates_to: Sequence["Role | str"] = ()
    """The roles that it may hand subtasks to."""
    description: str | None = None
    model: str | None = None
    max_steps: int | None = None
    gate: bool = False
    _module: str = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_module", sys._getframe(2).f_globals.get("__name__", ""))
