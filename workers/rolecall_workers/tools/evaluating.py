"""The steps that `rolecall eval` puts in its plans. No agent is offered them."""

import base64
from importlib.util import find_spec

import msgpack

from rolecall.errors import JobFailed, NotPermitted
from rolecall.models.interface import Request, UserMessage
from rolecall.runtime.narrow_requests import SYSTEM
from rolecall_workers.checks import protection
from rolecall_workers.checks.suite import test_command
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import policy_for


def plain_call(context: WorkerContext) -> str:
    """Puts the task's instruction to the model once, with no tools, sampled as an agent's first try is."""
    _check_plan(context)
    request = Request(SYSTEM, (UserMessage(context.assignment.task.instruction),))
    return context.model.ask_unrecorded(policy_for(context).plain_request(request)).text


def mini_swe_agent(context: WorkerContext) -> str:
    """Has mini-swe-agent work on the job's goal."""
    _check_plan(context)
    if not find_spec("minisweagent"):
        raise JobFailed(
            "mini-swe-agent is not installed on the developer's worker."
            ' Run `pip install --no-deps "mini-swe-agent>=2.4,<3"` in Rolecall\'s environment.'
        )
    from rolecall_workers.tools.mini_swe_agent import run

    return run(context)


def put_change(context: WorkerContext, packed: str) -> str:
    """Makes another job's change, less its tests: they are not what it is graded by.

    `packed` is base64 of msgpack: for each path a git mode and the content, or nil to delete it.
    """
    _check_plan(context)
    repository, command = context.history.repository, test_command(context) or ""

    changes = {
        path: repository.write(*file) if file else None
        for path, file in msgpack.unpackb(base64.b64decode(packed)).items()
        if not protection.is_test(path, command)
    }
    context.workspace.commit = context.workspace.amended(changes)
    return "The change is in place."


def _check_plan(context: WorkerContext) -> None:
    if not context.assignment.as_written:
        raise NotPermitted("Refused: this tool is not for a planner's plan.")
