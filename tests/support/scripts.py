"""Scripts for the model server, and small projects to run them on."""

import subprocess
import threading
from collections import Counter

from support.model_server import call, say

BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
TESTS = (
    "from calc import add\n\n\ndef test_sum():\n    assert add(2, 3) =="
    " 5\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
)


def finish(summary="Done.", **more):
    return call("finish", summary=summary, **more)


def write(path, content):
    return call("write_file", path=path, content=content)


def revise(problem):
    return finish("Not yet.", verdict="revise", issues=[{"problem": problem}])


def task(name, role, *needs, **more):
    return {"id": name, "role": role, "instruction": f"Do {name}.", "needs": list(needs), **more}


def plan(*tasks, **more):
    return {"tasks": list(tasks), **more}


def chain():
    return [
        task("study", "researcher"),
        task("fix", "developer", "study"),
        task("test", "tester", "fix"),
        task("review", "reviewer", "test"),
    ]


def asked(model, task_id):
    return [request for request in model.requests if request.task == task_id]


def shell(command):
    return call("run_command", command=command)


def script(**replies):
    """Each task's replies in order, across its rounds. After them it finishes, approving if it may.

    A reply may be a function of the request.
    """
    served, lock = Counter(), threading.Lock()

    def respond(request):
        with lock:
            index = served[request.job, request.task]
            served[request.job, request.task] += 1
        steps = (
            replies.get(request.task) or replies.get(request.role)
            if "/" not in request.task
            else replies.get(request.task)
        )
        if index < len(steps or ()):
            return steps[index](request) if callable(steps[index]) else steps[index]
        return default(request)

    return respond


def must_finish(request):
    """Whether the agent has been told that its steps are used up."""
    return "no steps left" in request.last


def default(request):
    if "finish" not in request.tools:
        return say(f"Text for {request.task}.")
    tool = request.body["tools"][-1]
    properties = (tool.get("input_schema") or tool.get("function", tool)["parameters"])["properties"]
    choices = {name: schema["enum"][0] for name, schema in properties.items() if "enum" in schema}
    return finish(f"Summary of {request.task}.", **choices)


def project(folder, files=None, commit=True):
    """A git checkout with a bug and a failing test, unless other files are given."""
    for name, content in ({"calc.py": BROKEN, "test_calc.py": TESTS} if files is None else files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    if commit:
        git(folder, "init", "-q", "-b", "main")
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "Start")
    return folder


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "core.quotepath=false"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True
    ).stdout
