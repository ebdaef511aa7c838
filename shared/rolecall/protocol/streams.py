"""A job's text and tool calls as they happen."""

from typing import Any, Literal

from rolecall.protocol.data import Data

FINISH = "finish"


class Chunk(Data):
    """A piece of a job's stream. The chunks of tasks that run at the same time are mixed."""

    kind: Literal["start", "text", "restart", "tool_call", "tool_result"]
    """`start` opens a reply. `restart` voids the task's text since then, as the reply begins again."""
    task: str
    role: str
    is_answer: bool = False
    """True if the task's text may become the job's answer."""
    text: str = ""
    """More of the reply, or else the tool's result."""
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    failed: bool = False


class Delta(Data):
    """What a worker publishes of a reply that is under way."""

    task: str
    round: int
    reply: int
    """Counts the replies before it in the round."""
    call: str
    """Another try at the same reply has another."""
    offset: int = 0
    text: str = ""


def shown_text(text: str, summary: object) -> str:
    """An agent may answer in its text, or in the summary with which it calls `finish`."""
    return "\n\n".join(filter(None, (text, summary.strip() if isinstance(summary, str) else "")))
