"""Run the tests that there are. Where none bears on the change, write a few from the goal alone."""

import json
import re
from pathlib import PurePosixPath

from rolecall.models.interface import Request
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.narrow_requests import fixed, narrow
from rolecall_workers.checks.suite import test_command
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import view
from rolecall_workers.guided.developer import FRESH_TEMPERATURE


def guide(context: WorkerContext, conversation: Conversation, may_act: bool) -> Request:
    done = [each.call.name for each in conversation.observations]
    last = conversation.observations[-1].text if done else ""
    has_failed = any(each.failed or each.command_failed for each in conversation.observations[-1:])
    command, module = test_command(context), _module_to_test(context)
    if may_act and module and "write_file" not in done:
        path = f"test_{PurePosixPath(module).stem}.py"
        path = (
            path.replace(".py", "_goal.py")
            if path in context.workspace.listing(context.history.base)
            else path
        )
        # Tests from an earlier round that still fail may be what is wrong, so they are written anew.
        if path not in context.workspace.listing() or has_failed:
            return _write(context, module, path)
    if may_act and command and done[-1:] != ["run_command"]:
        return narrow(command, "run_command", {"command": fixed(command)}, 64)
    ending = last.splitlines()[-1][:200] if "run_command" in done else "There are no tests."
    return view.finish_with(ending)


def _module_to_test(context: WorkerContext) -> str | None:
    baseline = context.assignment.baseline
    if baseline and (baseline.failed or baseline.runner != "pytest"):
        return None
    changed = [
        path for path, (_, new) in context.workspace.changes().items() if new and not view.is_test(path)
    ]
    return next((path for path in changed if re.fullmatch(r"[\w/]+\.py", path)), None)


def _write(context: WorkerContext, module: str, path: str) -> Request:
    """It sees the signatures and not the code, so that it cannot take its expected values from the code."""
    goal, code = view.goal_of(context), context.workspace.text_of(context.workspace.listing()[module])
    public = {
        name: line
        for line, name in re.findall(r"^((?:def|class) ([A-Za-z]\w*).*)$", code, re.MULTILINE)
        if not name.startswith("test")
    }
    names = [name for name in public if re.search(rf"\b{name}\b", goal)] or list(public)[:1] or ["*"]
    signatures = "\n".join(public.get(name, "") for name in names)
    head = (
        f"from {module.removesuffix('.py').replace('/', '.')} import {', '.join(names)}\n\n\ndef"
        f" test_{names[0].strip('*').lower()}():\n"
    )
    # It miscounts on long inputs. After a test that failed, it is held to one case that it can work out.
    is_first = context.assignment.round == 1
    cases, size = (2, "short and simple cases") if is_first else (1, "one very small and easy case")
    called = " | ".join(json.dumps(f"{name}(") for name in names)
    asserts = rf'("    assert " ({called}) [^\n#=]{{0,120}} ") == " [^\n#]{{1,120}} "\n"){{{cases}}}'
    steps = r'("    " [a-z] [^\n]{1,150} "\n"){1,8} "    assert " [^\n]{1,150} "\n"'
    content = {
        "type": "string",
        "grammar": f"{json.dumps(head)} {asserts if signatures.startswith('def') else steps}",
    }
    prompt = (
        f"Task: {goal}\n\nIt has been written as:\n{signatures}\n\n"
        f"Write a pytest test for it, with {size}. Use the task's examples if it has any."
    )
    temperature = FRESH_TEMPERATURE if context.assignment.round > 2 else 0
    return narrow(prompt, "write_file", {"path": fixed(path), "content": content}, 400, temperature)
