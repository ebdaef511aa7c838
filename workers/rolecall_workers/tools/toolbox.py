"""Running one tool call under the journal. Whatever goes wrong becomes something that the model is told."""

import hashlib
import json
import time

from rolecall.errors import Feedback, TaskFailed
from rolecall.models.interface import Call
from rolecall.protocol.journal import Intent, ToolResult
from rolecall.runtime.attempt import Attempt
from rolecall.text import clip, one_line, well_formed
from rolecall_workers.tools.tool import Tool
from rolecall_workers.workspace import Workspace

SHOWN_CHARACTERS = 12_000
KEPT_CHARACTERS = 2_000_000

_REFUSED = "Refused: the user has not approved this call. Do not try it again."
_UNKNOWN = "The worker was lost while this ran, so its outcome is unknown. Check before you run it again."


def act(workspace: Workspace, tool: Tool, call: Call) -> ToolResult:
    attempt = workspace.attempt
    if attempt.replay(Intent):
        result = attempt.replay(ToolResult)
        if not result and not tool.repeatable:
            result = attempt.record(ToolResult(text=_UNKNOWN, failed=True))
    else:
        is_refused = tool.needs_approval and not _is_approved(attempt, call)
        attempt.check_in()
        attempt.record(Intent(call=call.id))
        # A refusal is stored with its intent, so that no later attempt finds the intent alone and acts.
        result = attempt.record(ToolResult(text=_REFUSED, failed=True)) if is_refused else None
        attempt.lease.flush()
    result = result or attempt.record(_logged_run(workspace, tool, call))
    if result.files:
        workspace.commit = attempt.lease.pending.draft = result.files
    return result


def _logged_run(workspace: Workspace, tool: Tool, call: Call) -> ToolResult:
    started = time.monotonic()
    result = _run(workspace, tool, call)
    subject = one_line(str(next(iter(call.arguments.values()), "")))
    seconds = round(time.monotonic() - started, 3)
    workspace.attempt.note("tool", tool=call.name, subject=subject, failed=result.failed, seconds=seconds)
    return result


def _is_approved(attempt: Attempt, call: Call) -> bool:
    question = f"May it run {call.name} with {json.dumps(call.arguments, ensure_ascii=False)}?"
    return not attempt.assignment.job.unattended and attempt.put_to_user("tool", question) is not None


def _run(workspace: Workspace, tool: Tool, call: Call) -> ToolResult:
    before, failed = workspace.commit, True
    try:
        text, failed = _again_after_timeout(workspace, tool, call), False
    except TaskFailed:
        raise
    except Feedback as feedback:
        text = str(feedback)
    except TimeoutError as error:
        text = f"{call.name} timed out: {error}." + ("" if tool.repeatable else " Its outcome is unknown.")
    except PermissionError as error:
        text = f"Refused: {error}. Do not try it again."
    except Exception as error:
        text = f"{call.name} failed with {type(error).__name__}: {error}"
    text, whole = workspace.attempt.services.redact(well_formed(text)), None
    if len(text) > SHOWN_CHARACTERS:
        content = clip(text, KEPT_CHARACTERS).encode()
        whole = f"output-{hashlib.sha256(content).hexdigest()[:12]}"
        workspace.attempt.attach(whole, content)
        text = f"{clip(text, SHOWN_CHARACTERS)}\n[read_output with name={whole} gives all of it.]"
    files = workspace.commit if workspace.commit != before else None
    return ToolResult(text=text, failed=failed, files=files, whole=whole)


def _again_after_timeout(workspace: Workspace, tool: Tool, call: Call) -> str:
    try:
        return tool.run(workspace, call.arguments)
    except TimeoutError:
        if not tool.repeatable:
            raise
        return tool.run(workspace, call.arguments)
