"""The two steps that `rolecall eval` puts in its plans. No agent is offered them."""

import base64
from dataclasses import replace

import msgpack

from rolecall.errors import Feedback
from rolecall.files.git import word
from rolecall.files.repository import Blob
from rolecall.models.interface import Request, UserMessage
from rolecall.runtime.model_calls import ask_unrecorded
from rolecall.runtime.narrow_requests import SYSTEM
from rolecall_workers.checks import protection
from rolecall_workers.checks.suite import test_command
from rolecall_workers.workspace import Workspace

GUIDED_REPLY_TOKENS = 1024


def plain_call(workspace: Workspace) -> str:
    """Puts the task's instruction to the model once, with no tools, sampled as an agent's first try is."""
    _check_plan(workspace)
    attempt = workspace.attempt
    request = Request(SYSTEM, (UserMessage(attempt.assignment.task.instruction),))
    if attempt.is_guided:
        request = replace(request, max_tokens=GUIDED_REPLY_TOKENS, temperature=0)
    return ask_unrecorded(attempt, request).text


def put_change(workspace: Workspace, packed: str) -> str:
    """Makes another job's change, less its tests: they are not what it is graded by.

    `packed` is base64 of msgpack: for each path a git mode and the content, or nil to delete it.
    """
    _check_plan(workspace)
    repository, command = workspace.history.repository, test_command(workspace) or ""

    def stored(mode: str, content: bytes) -> Blob:
        return Blob(mode, word(repository.git("hash-object", "-w", "--stdin", feed=content)))

    changes = {
        path: stored(*file) if file else None
        for path, file in msgpack.unpackb(base64.b64decode(packed)).items()
        if not protection.is_test(path, command)
    }
    workspace.commit = workspace.amended(changes)
    return "The change is in place."


def _check_plan(workspace: Workspace) -> None:
    if not workspace.attempt.assignment.as_written:
        raise Feedback("Refused: this tool is not for a planner's plan.")
