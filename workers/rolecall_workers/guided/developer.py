"""Pick the file, write it or one function of it, run the tests, and try afresh while they fail."""

import re
from pathlib import PurePosixPath

from rolecall.models.interface import Request
from rolecall.protocol.tasks import CandidateTask
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.narrow_requests import fixed, narrow
from rolecall.text import clip
from rolecall_workers.checks.suite import test_command
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import view
from rolecall_workers.guided.functions import changed_functions, rewrite_function, write_functions

TRIES = 4
FRESH_TEMPERATURE = 1
"""Shown its own failure, a small model mostly writes the same code again. A new sample does better."""


def guide(context: WorkerContext, conversation: Conversation, may_act: bool) -> Request:
    seen, goal = conversation.observations, view.goal_of(context)
    chosen = [
        each.call.arguments["path"] for each in seen if each.call.name == "read_file" and not each.failed
    ]
    candidates = chosen or view.sources(context)
    if may_act and len(candidates) > 1:
        prompt = f"Task: {goal}\n\nThe files: {', '.join(candidates)}\n\nWhich file has to change?"
        return narrow(prompt, "read_file", {"path": {"enum": candidates}}, 60)
    path = candidates[0] if candidates else _new_file(context)
    writes = [each for each in seen if each.call.name in ("write_file", "edit_file")]
    command = test_command(context)
    if may_act and writes and seen[-1] is writes[-1] and not writes[-1].failed and command:
        return narrow(goal, "run_command", {"command": fixed(command)}, 64)
    if may_act and (not writes or (len(writes) < TRIES and (seen[-1].failed or seen[-1].command_failed))):
        temperature = 0 if not writes and _is_first_attempt(context) else FRESH_TEMPERATURE
        failure = seen[-1].text if writes else view.failure_of(context)
        ask_for = write_functions if _is_to_be_made(context, path, failure) else rewrite_function
        return ask_for(context, path, failure, temperature) or _write(context, path, temperature)
    return view.finish_with(_what_changed(context, path))


def _is_first_attempt(context: WorkerContext) -> bool:
    task = context.assignment.task
    return context.assignment.round == 1 and not (isinstance(task, CandidateTask) and task.number > 1)


def _what_changed(context: WorkerContext, path: str) -> str:
    old, new = context.workspace.changes().get(path, (None, None))
    if not new:
        return f"{path} is unchanged."
    names = changed_functions(*(context.workspace.text_of(blob) if blob else "" for blob in (old, new)))
    functions = " and ".join(f"`{name}`" for name in names[:5])
    return f"{'Changed' if old else 'Wrote'} {f'{functions} in ' if names else ''}{path}."


def _is_to_be_made(context: WorkerContext, path: str, failure: str) -> bool:
    """Says whether the user's tests need this file made, in which case no failed try is kept."""
    users = context.workspace.listing(context.history.base)
    is_tested = any(test in users for test in view.failing_test_files(context, failure))
    return path not in context.workspace.listing() or (is_tested and path not in users)


def _write(context: WorkerContext, path: str, temperature: float) -> Request:
    listing, feedback = context.workspace.listing(context.workspace.start), context.assignment.feedback
    failing = view.failing_test_files(context, view.failure_of(context))
    text = context.workspace.text_of(listing[path]) if path in listing else ""
    if failing and feedback and path not in context.workspace.listing(context.history.base):
        text = ""  # its own failed attempt, which it would copy
    prompt = view.shown(path, text)
    prompt += "".join(
        view.shown(test, context.workspace.text_of(listing[test]), view.TEST_CHARACTERS)
        for test in failing
        if test in listing
    )
    prompt += f"Task: {view.goal_of(context)}\n\n"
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


def _new_file(context: WorkerContext) -> str:
    baseline = context.assignment.baseline
    missing = re.search(r"No module named '([\w.]+)'", baseline.output if baseline else "")
    return f"{missing[1].replace('.', '/')}.py" if missing else "solution.py"
