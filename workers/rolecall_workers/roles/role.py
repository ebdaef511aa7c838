"""A role is a prompt, some tools, and the shape of what it hands back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from rolecall.models.interface import Observation, Request, ToolSpec
from rolecall.protocol.deliverables import Deliverable
from rolecall.runtime.arguments import FINISH, schema_of
from rolecall.runtime.conversation import Conversation
from rolecall_workers.tools.tool import Tool, parsed
from rolecall_workers.workspace import Workspace

Deliver = Callable[[Workspace, dict[str, Any], Sequence[Observation]], Deliverable]
"""From the arguments of `finish` and all that the agent has seen. Raises Feedback to send it back."""

Guide = Callable[[Workspace, Conversation, bool], Request]
"""The next narrow request for a small model, given whether it may still use tools."""


class Summary(BaseModel):
    summary: str


@dataclass(frozen=True)
class Ending:
    """The role's `finish` tool. Where something is `owed`, plain text cannot stand in for it."""

    spec: ToolSpec
    deliver: Deliver
    owed: str | None = None


def finish_spec(arguments: type[BaseModel], description: str) -> ToolSpec:
    return ToolSpec(FINISH, description, schema_of(arguments))


SUMMARY = Ending(
    finish_spec(Summary, "End the task. The summary is all that others will see of your work."),
    lambda workspace, arguments, seen: Deliverable(summary=parsed(Summary, FINISH, arguments).summary),
)


@dataclass(frozen=True)
class Role:
    prompt: str
    tool_names: tuple[str, ...]
    max_steps: int = 8
    ending: Ending = SUMMARY
    guide: Guide | None = None
    conclude: Callable[[Workspace, Deliverable], Deliverable] | None = None
    """What code adds once the model has finished."""
    reads_diff: bool = False
    tools: Mapping[str, Tool] = field(default_factory=dict)
    """`tool_names`, loaded."""
