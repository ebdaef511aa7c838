"""Pick the file, write it or one function of it, run the tests, and try afresh while they fail."""

import re
from pathlib import PurePosixPath

from rolecall.models.interface import Observation, Request
from rolecall.runtime.arguments import FINISH
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.narrow_requests import fixed, narrow, sentence
from rolecall.text import clip
from rolecall_workers.checks.suite import test_command
from rolecall_workers.guided import view
from rolecall_workers.guided.functions import rewrite_function, write_functions
from rolecall_workers.workspace import Workspace

TRIES = 4
FRESH_TEMPERATURE = 1
"""Shown its own failure, a small model mostly writes the same code again. A new sample does better."""


def guide(workspace: Workspace, conversation: Conversation, may_act: bool) -> Request:
    seen, goal = conversation.observations, view.goal_of(workspace)
    chosen = [
        each.call.arguments["path"] for each in seen if each.call.name == "read_file" and not each.failed
    ]
    candidates = chosen or view.sources(workspace)
    if may_act and len(candidates) > 1:
        prompt = f"Task: {goal}\n\nThe files: {', '.join(candidates)}\n\nWhich file has to change?"
        return narrow(prompt, "read_file", {"path": {"enum": candidates}}, 60)
    path = candidates[0] if candidates else _new_file(workspace)
    writes = [each for each in seen if each.call.name in ("write_file", "edit_file")]
    command = test_command(workspace)
    if may_act and writes and seen[-1] is writes[-1] and not writes[-1].failed and command:
        return narrow(goal, "run_command", {"command": fixed(command)}, 64)
    if may_act and (not writes or (len(writes) < TRIES and _went_wrong(seen[-1]))):
        temperature = FRESH_TEMPERATURE if writes or workspace.attempt.assignment.round > 1 else 0
        failure = seen[-1].text if writes else view.failure_of(workspace)
        ask_for = write_functions if _is_owed(workspace, path, failure) else rewrite_function
        return ask_for(workspace, path, failure, temperature) or _write(workspace, path, temperature)
    blob = workspace.listing().get(path)
    code = view.shown(path, workspace.text_of(blob) if blob else "", 600)
    return narrow(
        f"{code}Summarise in one short sentence what this code does.", FINISH, {"summary": sentence(200)}, 100
    )


def _is_owed(workspace: Workspace, path: str, failure: str) -> bool:
    """Whether the file is still to be made for the user's tests. Then no part of a failed try is kept."""
    users = workspace.listing(workspace.history.base)
    is_tested = any(test in users for test in view.failing_test_files(workspace, failure))
    return path not in workspace.listing() or (is_tested and path not in users)


def _write(workspace: Workspace, path: str, temperature: float) -> Request:
    listing, feedback = workspace.listing(workspace.start), workspace.attempt.assignment.feedback
    failing = view.failing_test_files(workspace, view.failure_of(workspace))
    text = workspace.text_of(listing[path]) if path in listing else ""
    if failing and feedback and path not in workspace.listing(workspace.history.base):
        text = ""  # its own failed attempt, which it would copy
    prompt = view.shown(path, text)
    prompt += "".join(
        view.shown(test, workspace.text_of(listing[test]), view.TEST_CHARACTERS)
        for test in failing
        if test in listing
    )
    prompt += f"Task: {view.goal_of(workspace)}\n\n"
    prompt += "".join(f"Put this right: {clip(point, 400)}\n\n" for point in feedback if not failing)
    if len(text) > view.FILE_CHARACTERS:
        arguments = {"path": fixed(path), "old": {"type": "string"}, "new": {"type": "string"}}
        return narrow(
            f"{prompt}Give the old text to replace in {path}, and the new text.",
            "edit_file",
            arguments,
            600,
            temperature,
        )
    language = view.LANGUAGES.get(PurePosixPath(path).suffix)
    prompt += f"Write the {'corrected, ' if text else ''}complete {path}"
    prompt += f" in {language}. Only the code: no comments, examples or tests." if language else "."
    arguments = {"path": fixed(path), "content": {"type": "string"}}
    return narrow(prompt, "write_file", arguments, 400 + len(text) // 2, temperature)


def _new_file(workspace: Workspace) -> str:
    baseline = workspace.attempt.assignment.baseline
    missing = re.search(r"No module named '([\w.]+)'", baseline.output if baseline else "")
    return f"{missing[1].replace('.', '/')}.py" if missing else "solution.py"


def _went_wrong(last: Observation) -> bool:
    return last.failed or (last.call.name == "run_command" and not last.text.startswith("Exit status 0."))
