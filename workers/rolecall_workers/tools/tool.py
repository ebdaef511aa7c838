"""A tool as an agent has it: what the model is shown, how to run it, and its settings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rolecall.authoring.tools import Signature, signature_of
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


def settings_under(names: list[str], settings: Settings, defaults: ToolSettings) -> ToolSettings:
    """Merges the [tools] tables of these names. A later one wins, except that any can demand approval."""
    tables = [settings.tools[name] for name in names if name in settings.tools]
    given = {key: getattr(table, key) for table in tables for key in table.model_fields_set}
    return defaults.but(**given).but(needs_approval=any(each.needs_approval for each in (defaults, *tables)))


def built_in(function: Callable[..., str | ToolResult]) -> Tool:
    """Makes a tool of a function whose first parameter is the task's context."""
    signature = signature_of(function, skip=1)

    def run(context: WorkerContext, arguments: Arguments) -> str | ToolResult:
        return function(context, **checked(signature, arguments))

    return Tool(signature.name, spec_of(signature), run)


def spec_of(signature: Signature) -> ToolSpec:
    return ToolSpec(signature.name, signature.description, schema_of(signature.arguments))


def checked(signature: Signature, arguments: Arguments) -> Arguments:
    return dict(parsed(signature.arguments, signature.name, arguments))
