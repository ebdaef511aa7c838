"""A task that names a tool and its arguments runs with no model call."""

import json
import re
import shlex
from typing import Any

from rolecall.errors import ReplanNeeded, TaskFailed
from rolecall.models.interface import Call, Observation
from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.plans import REFERENCE
from rolecall.runtime.step_counter import StepCounter
from rolecall.text import clip
from rolecall_workers.roles.role import Role
from rolecall_workers.tools.toolbox import act
from rolecall_workers.workspace import Workspace

Results = dict[str, Deliverable]

# Matches everything, and captures only a quote that is never closed.
_CLOSED_QUOTES = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(['"]).*|.""", re.DOTALL)


def run_compiled(role: Role, workspace: Workspace) -> Deliverable:
    attempt = workspace.attempt
    task = attempt.assignment.task
    if not (tool := role.tools.get(task.tool or "")):
        raise TaskFailed(f"The role {task.role} has no tool {task.tool}. It has {', '.join(role.tools)}.")
    results = {each.task: each.deliverable for each in attempt.assignment.inputs}
    is_command = task.tool == "run_command"
    arguments = _filled(task.arguments, results)
    if is_command and isinstance(command := task.arguments.get("command"), str):
        arguments["command"] = _as_script(command, results)
    call = Call(id=task.id, name=tool.spec.name, arguments=arguments)
    result = act(workspace, tool, call)
    StepCounter(attempt).observed(Observation(call, result.text, result.failed))
    text = attempt.attachment(result.whole).decode() if result.whole else result.text
    status, _, output = text.partition("\n")
    if result.failed and (not tool.repeatable or text.startswith("Refused")):
        raise ReplanNeeded(clip(text, 2000))  # running the very same call again is not safe, or not allowed
    if result.failed or (is_command and status != "Exit status 0."):
        raise TaskFailed(clip(text, 2000))
    return Deliverable(summary=output if is_command else text)


def _filled(value: Any, results: Results) -> Any:
    """A string that is one reference and nothing else becomes the value itself, of whatever type."""
    if isinstance(value, dict):
        return {name: _filled(item, results) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, results) for item in value]
    if not isinstance(value, str):
        return value
    if (whole := REFERENCE.fullmatch(value)) and _is_known(whole[1], results):
        return _looked_up(whole[1], results)
    return REFERENCE.sub(
        lambda found: _text(found[1], results) if _is_known(found[1], results) else found[0], value
    )


def _as_script(command: str, results: Results) -> str:
    """Each result goes into a shell variable, whose value is never run, in whatever quotes it stands."""
    assignments: list[str] = []

    def variable(found: re.Match[str]) -> str:
        if not _is_known(found[1], results):
            return found[0]
        name = f"result_{len(assignments)}"
        assignments.append(f"{name}={shlex.quote(_text(found[1], results))}")
        open_quote = _CLOSED_QUOTES.sub(lambda part: part[1] or "", command[: found.start()])[:1]
        return {'"': f"${{{name}}}", "'": f"'\"${name}\"'"}.get(open_quote, f'"${name}"')

    script = REFERENCE.sub(variable, command)
    return "\n".join([*assignments, script])


def _is_known(reference: str, results: Results) -> bool:
    return reference in results or reference.partition(".")[0] in results


def _text(reference: str, results: Results) -> str:
    value = _looked_up(reference, results)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _looked_up(reference: str, results: Results) -> Any:
    if reference in results:
        return results[reference].summary
    name, *fields = reference.split(".")
    try:
        value: Any = results[name].data or json.loads(results[name].summary)
        for field in fields:
            value = value[int(field)] if isinstance(value, list) else value[field]
    except (ValueError, LookupError, TypeError):
        raise TaskFailed(f"The result of task {name} has no field {'.'.join(fields)}.") from None
    return value
