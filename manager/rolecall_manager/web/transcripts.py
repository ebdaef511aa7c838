"""A round's journal as people read it: each reply, with its calls and their results."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from rolecall.models.interface import Reply
from rolecall.protocol.journal import Heard, Prompt, StoredEntry, ToolIntent, ToolResult
from rolecall.protocol.tasks import AnyTask, ToolTask


class Action(BaseModel):
    tool: str
    arguments: dict[str, Any]
    result: str | None = None
    failed: bool = False


class Step(BaseModel):
    text: str = ""
    thinking: str = ""
    actions: list[Action]


class Transcript(BaseModel):
    opening: Prompt | None = None
    steps: list[Step] = []


def transcript_of(journal: Iterable[StoredEntry], task: AnyTask) -> Transcript:
    transcript = Transcript()
    actions: dict[str, Action] = {}
    running = None
    if isinstance(task, ToolTask):  # it runs with no reply to call for it
        actions[task.id] = Action(tool=task.tool, arguments=task.arguments)
        transcript.steps.append(Step(actions=[actions[task.id]]))
    for tag, fields in journal:
        if tag == Prompt.tag:
            transcript.opening = Prompt(**fields)
        elif tag == Heard.tag and (message := Heard(**fields).message):
            transcript.steps.append(Step(text=message, actions=[]))
        elif tag == Reply.tag:
            reply = Reply(**fields)
            made = [
                Action(
                    tool=call.name, arguments=call.arguments, result=call.problem, failed=bool(call.problem)
                )
                for call in reply.calls
            ]
            actions |= {call.id: action for call, action in zip(reply.calls, made, strict=True)}
            transcript.steps.append(Step(text=reply.text, thinking=reply.thinking, actions=made))
        elif tag == ToolIntent.tag:
            running = actions.get(ToolIntent(**fields).call)
        elif tag == ToolResult.tag and running:
            result = ToolResult(**fields)
            running.result, running.failed = str(result), result.failed
    return transcript
