"""Runs a tool call under the journal. The model is told what goes wrong, unless it is our own outage."""

import hashlib
import json
import time
from collections.abc import Iterable

from rolecall.disk import is_full
from rolecall.errors import Feedback, NotPermitted, RedisAway, TaskFailed
from rolecall.images import Image
from rolecall.models.interface import Call, Observation
from rolecall.protocol.journal import ToolIntent, ToolResult
from rolecall.text import clip, one_line, well_formed
from rolecall_workers.context import WorkerContext
from rolecall_workers.tools.changed_files import note_on_step
from rolecall_workers.tools.tool import Tool

SHOWN_CHARACTERS = 12_000
KEPT_CHARACTERS = 2_000_000

_NOT_APPROVED = "Refused: the user has not approved this call. Do not try it again."
_UNKNOWN = "The worker was lost while this ran, so its outcome is unknown. Check before you run it again."


class Toolbox:
    """The tools of one agent."""

    def __init__(self, context: WorkerContext, tools: Iterable[Tool], shows_notes: bool) -> None:
        self._shows_notes = shows_notes
        self._context = context
        self._tools = {tool.spec.name: tool for tool in tools}
        self.specs = [tool.spec for tool in self._tools.values()]

    def run(self, call: Call) -> Observation:
        if not (tool := self._tools.get(call.name)):  # the settings have changed since the reply was recorded
            return Observation(call, f"There is no tool {call.name}.", failed=True)
        result = run_tool(self._context, tool, call)
        text = f"{result}\n{result.note}" if result.note and self._shows_notes else str(result)
        images = tuple(Image(self._context.attempt.attachment(name)) for name in result.images)
        return Observation(call, text, result.failed, bool(result.command and result.command.failed), images)


def run_tool(context: WorkerContext, tool: Tool, call: Call) -> ToolResult:
    attempt, journal = context.attempt, context.journal
    if journal.replay(ToolIntent):
        result = journal.replay(ToolResult)
        if not result and not tool.settings.safe_to_repeat:
            result = journal.record(ToolResult(text=_UNKNOWN, failed=True))
    else:
        is_refused = tool.settings.needs_approval and not _is_approved(context, tool, call)
        attempt.check_in()
        journal.record(ToolIntent(call=call.id))
        # A refusal is stored with its intent, so that no later attempt finds the intent alone and acts.
        result = (
            journal.record(ToolResult(text=_NOT_APPROVED, failed=True, refused=True)) if is_refused else None
        )
        attempt.lease.flush()
    result = result or journal.record(_run_and_log(context, tool, call))
    if ":" in tool.id and not result.failed:  # only the user's own tools have keys
        context.call_keys.succeeded(call.name, call.arguments)
    if result.files:
        context.workspace.commit = result.files
        if context.assignment.task.kind not in (
            "review",
            "choose",
            "blind_test",
        ):  # theirs is no draft of the change
            attempt.lease.pending.draft = result.files
    return result


def _is_approved(context: WorkerContext, tool: Tool, call: Call) -> bool:
    name = call.name if tool.id.endswith(call.name) else tool.id
    question = f"May it run {name} with {json.dumps(call.arguments, ensure_ascii=False)}?"
    return not context.job.unattended and context.ask_user("tool", question) is not None


def _run_and_log(context: WorkerContext, tool: Tool, call: Call) -> ToolResult:
    started, before = time.monotonic(), context.workspace.commit
    result = _run(context, tool, call)
    text, whole = context.redact(well_formed(result.text)), None
    if len(text) > SHOWN_CHARACTERS:
        content = clip(text, KEPT_CHARACTERS).encode()
        whole = f"output-{hashlib.sha256(content).hexdigest()[:12]}"
        context.attempt.attach(whole, content)
        text = f"{clip(text, SHOWN_CHARACTERS)}\n[read_output with name={whole} gives all of it.]"
    subject = one_line(str(next(iter(call.arguments.values()), "")))
    seconds = round(time.monotonic() - started, 3)
    context.attempt.note("tool", tool=call.name, subject=subject, failed=result.failed, seconds=seconds)
    files = context.workspace.commit if context.workspace.commit != before else None
    note = context.redact(note_on_step(context, before, bool(result.command))) if files else ""
    return result.but(text=text, whole=whole, files=files, note=note)


def _run(context: WorkerContext, tool: Tool, call: Call, is_repeat: bool = False) -> ToolResult:
    try:
        output = tool.run(context, call.arguments)
    except TaskFailed:
        raise
    except Feedback as feedback:
        return ToolResult(text=str(feedback), failed=True, refused=isinstance(feedback, NotPermitted))
    except TimeoutError as error:
        if tool.settings.safe_to_repeat and not is_repeat:
            return _run(context, tool, call, is_repeat=True)
        warning = "" if tool.settings.safe_to_repeat else " Its outcome is unknown."
        return ToolResult(text=f"{call.name} timed out: {error}.{warning}", failed=True)
    except PermissionError as error:
        return ToolResult(text=f"Refused: {error}. Do not try it again.", failed=True, refused=True)
    except Exception as error:
        is_outage = is_full(error) or isinstance(error, RedisAway)
        if is_outage and ":" not in tool.id:  # the task waits, and a built-in tool runs again
            raise
        return ToolResult(text=f"{call.name} failed with {type(error).__name__}: {error}", failed=True)
    return ToolResult(text=output) if isinstance(output, str) else output
