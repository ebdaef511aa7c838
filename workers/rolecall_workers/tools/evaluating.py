"""The two steps that `rolecall eval` puts in its plans. No agent is offered them."""

import base64

import msgpack

from rolecall.attempts.calls import ask_unrecorded
from rolecall.attempts.narrowing import SYSTEM
from rolecall.errors import Feedback
from rolecall.files.git import word
from rolecall.files.repository import Blob
from rolecall.models.interface import REPLY_TOKENS, Request, Said
from rolecall.models.prices import context_window_of
from rolecall_workers.checks import protection
from rolecall_workers.checks.suite import test_command
from rolecall_workers.workspace import Workspace

GUIDED_REPLY_TOKENS = 1024


def plain_call(workspace: Workspace) -> str:
    """Puts the task's instruction to the model once, with no tools, sampled as an agent's first try is."""
    _check_plan(workspace)
    attempt = workspace.attempt
    assignment = attempt.assignment
    usual, temperature = (GUIDED_REPLY_TOKENS, 0) if attempt.is_guided else (REPLY_TOKENS, None)
    settings = attempt.services.settings
    # The prompt may take the other three quarters, and some servers refuse a request that could overflow.
    room = (context_window_of(assignment.model, settings) or 10**9) // 4
    longest = settings.of_model(assignment.model).max_output_tokens or min(usual, room)
    turns = (Said(assignment.task.instruction),)
    return ask_unrecorded(attempt, Request(SYSTEM, turns, max_tokens=longest, temperature=temperature)).text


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
