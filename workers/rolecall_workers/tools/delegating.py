"""The tool with which an agent hands subtasks to other roles, and gets their results."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, Field

from rolecall.config import Settings
from rolecall.errors import Conflict, Feedback
from rolecall.models.interface import ToolSpec
from rolecall.prompts import shown_inputs
from rolecall.protocol.messages import Delegated, Delegation, Input, Subtask
from rolecall.protocol.plans import MAX_TEXT, spelled
from rolecall.protocol.task_results import commit_of
from rolecall.runtime.arguments import parsed, schema_of
from rolecall.runtime.context import WaitingForSubtasks
from rolecall_workers.context import WorkerContext
from rolecall_workers.tools.tool import Arguments, Tool, settings_under

NAME = "delegate"

_DESCRIPTION = (
    "Hand subtasks to other roles, and get their results. They run at the same time. Each sees the goal, your"
    " files and its instruction, and nothing else of your work. Their changes are merged into your files."
)


class _Wanted(BaseModel):
    role: str
    instruction: str = Field(min_length=1, max_length=MAX_TEXT)


class _Call(BaseModel):
    subtasks: list[_Wanted] = Field(min_length=1)


def tool_for(roles: Sequence[str], settings: Settings) -> Tool:
    def run(context: WorkerContext, arguments: Arguments) -> str:
        wanted = parsed(_Call, NAME, arguments).subtasks
        subtasks = tuple(
            Subtask(role=spelled(each.role, roles), instruction=each.instruction) for each in wanted
        )
        if others := [each.role for each in subtasks if each.role not in roles]:
            raise Feedback(f"You cannot delegate to {others[0]}. You can to {', '.join(roles)}.")
        return _delegate(context, subtasks)

    schema, cards = schema_of(_Call), settings.all_cards()
    schema["properties"]["subtasks"]["items"]["properties"]["role"]["enum"] = list(roles)
    described = (f"{name}: {cards[name].description}" if name in cards else name for name in roles)
    tool = Tool(NAME, ToolSpec(NAME, "\n".join([_DESCRIPTION, *described]), schema), run)
    return replace(tool, settings=settings_under([NAME], settings, tool.settings).but(safe_to_repeat=True))


def _delegate(context: WorkerContext, subtasks: tuple[Subtask, ...]) -> str:
    assignment, place, workspace = context.assignment, context.journal.position, context.workspace
    if refusal := assignment.answers.get(place):
        raise Feedback(refusal)
    if not (outcomes := assignment.delegated.get(place)):
        start = workspace.commit if workspace.has_changes else None
        raise WaitingForSubtasks(Delegation(subtasks=subtasks, place=place, start=start))
    return "\n\n".join(_taken_over(context, outcome) for outcome in outcomes)


def _taken_over(context: WorkerContext, outcome: Delegated) -> str:
    if not outcome.result:
        return f"Task {outcome.task} ({outcome.role}) failed: {outcome.error}"
    text = shown_inputs([Input(task=outcome.task, role=outcome.role, result=outcome.result)], numbered=False)
    try:
        if commit := commit_of(outcome.result):
            context.workspace.merge([commit])
    except Conflict as conflict:
        return f"{text}\nIts changes were left out. {conflict}"
    return text
