"""Writes a few cases for a Python function that the goal names, each as a test of its own."""

import json
import re
from pathlib import PurePosixPath

from rolecall.models.interface import Request
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.narrow_requests import fixed, narrow
from rolecall.text import clip
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import view
from rolecall_workers.guided.functions import cases_for

CASES = 3
TEST_FILES_READ = 20


def guide(context: WorkerContext, conversation: Conversation, may_act: bool) -> Request:
    if seen := conversation.observations:
        return view.finish_with(seen[-1].text)
    return (may_act and _write(context)) or view.finish_with("The goal names no function that it can test.")


def _write(context: WorkerContext) -> Request | None:
    goal, listing, baseline = view.goal_of(context), context.workspace.listing(), context.assignment.baseline
    modules = [path for path in view.sources(context) if re.fullmatch(r"[\w/]+\.py", path)]
    if len(modules) != 1 or (baseline and baseline.runner != "pytest"):
        return None
    path, stem = modules[0], PurePosixPath(modules[0]).stem
    own_tests = [each for each in listing if view.is_test(each) and re.search(r"(^|/)test_\w+\.py$", each)]
    own_tests = sorted(own_tests, key=lambda each: stem not in each)[:TEST_FILES_READ]
    tests = "".join(context.workspace.text_of(listing[each]) for each in own_tests)
    imports = re.findall(rf"^from ((?:\w+\.)*{stem}) import (.*)", tests, re.MULTILINE)
    code = context.workspace.text_of(listing[path]) if path in listing else ""
    signatures = {name: line for line, name in re.findall(r"^(def ([A-Za-z]\w*).*)", code, re.MULTILINE)}
    known = [*signatures, *re.findall(r"\w+", " ".join(names for _, names in imports))]
    # pytest would take an imported name that starts with "test" for a test.
    names = [name for name in known if re.search(rf"\b{name}\b", goal) and not name.startswith("test")]
    if not names:
        return None
    name, module = names[0], imports[0][0] if imports else path.removesuffix(".py").replace("/", ".")
    example = clip(cases_for(tests, name), view.TEST_CHARACTERS)
    shown = f"One test of it is:\n{example}" if example else f"It is:\n{signatures.get(name, name)}"
    prompt = f"Task: {goal}\n\n{shown}\n\nWrite three more tests, with other short and simple inputs."
    case = rf'"    assert {name}(" [^\n#=]{{0,120}} ") == " [^\n#]{{1,120}} "\n"'
    heads = (json.dumps(f"\n\ndef test_{name.lower()}_case_{number}():\n") for number in range(1, CASES + 1))
    grammar = " ".join([json.dumps(f"from {module} import {name}\n"), *(f"{head} {case}" for head in heads)])
    file = PurePosixPath(own_tests[0] if own_tests else "test").with_name(f"test_{name.lower()}_cases.py")
    arguments = {"path": fixed(str(file)), "content": {"type": "string", "grammar": grammar}}
    return narrow(prompt, "write_file", arguments, 400)
