"""The task that runs one tool with given arguments, and calls no model."""

import re
import shlex

from rolecall.errors import ReplanNeeded, TaskFailed
from rolecall.models.interface import Call, Observation
from rolecall.protocol.plans import REFERENCE
from rolecall.protocol.references import References
from rolecall.protocol.task_results import ComputedResult
from rolecall.protocol.tasks import ToolTask
from rolecall.runtime.step_counter import StepCounter
from rolecall.text import clip
from rolecall_workers.context import WorkerContext
from rolecall_workers.roles.role import Role
from rolecall_workers.tools import FOR_EVALS
from rolecall_workers.tools.tool import Tool, built_in
from rolecall_workers.tools.toolbox import run_tool

# Matches everything, and captures only a quote that is never closed.
_CLOSED_QUOTES = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(['"]).*|.""", re.DOTALL)


def run(context: WorkerContext, task: ToolTask, role: Role) -> ComputedResult:
    tool = _tool_of(task, role)
    results = References({each.task: each.result for each in context.assignment.inputs}, task.item)
    arguments = results.in_arguments(task.arguments)
    if tool.id == "run_command" and isinstance(command := task.arguments.get("command"), str):
        arguments["command"] = _as_script(command, results)
    call = Call(id=task.id, name=tool.spec.name, arguments=arguments)
    result = run_tool(context, tool, call)
    StepCounter(context).observed(Observation(call, result.text, result.failed))
    if result.whole:
        result = result.but(text=context.attempt.attachment(result.whole).decode())
    if result.failed and (result.refused or not tool.settings.safe_to_repeat):
        raise ReplanNeeded(clip(str(result), 2000))  # the same call again is not allowed, or not safe
    if result.failed or (result.command and result.command.failed):
        raise TaskFailed(clip(str(result), 2000))
    return ComputedResult(summary=result.text)


def _tool_of(task: ToolTask, role: Role) -> Tool:
    for tool in role.tools:
        if task.tool in (tool.id, tool.id.partition("/")[2], tool.spec.name):
            return tool
    if task.tool in FOR_EVALS:
        return built_in(FOR_EVALS[task.tool])
    names = ", ".join(tool.spec.name for tool in role.tools)
    raise TaskFailed(f"The role {task.role} has no tool {task.tool}. It has {names}.")


def _as_script(command: str, results: References) -> str:
    """Puts each result into a shell variable, so that it is never run, in whatever quotes it stands."""
    assignments: list[str] = []

    def variable(found: re.Match[str]) -> str:
        if found[1] not in results:
            return found[0]
        name = f"result_{len(assignments)}"
        assignments.append(f"{name}={shlex.quote(results.text(found[1]))}")
        open_quote = _CLOSED_QUOTES.sub(lambda part: part[1] or "", command[: found.start()])[:1]
        return {'"': f"${{{name}}}", "'": f"'\"${name}\"'"}.get(open_quote, f'"${name}"')

    script = REFERENCE.sub(variable, command)
    return "\n".join([*assignments, script])
