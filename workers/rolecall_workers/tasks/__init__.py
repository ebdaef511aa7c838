"""The handlers of the kinds of task that workers run. A new kind is a function, and a line in `HANDLERS`."""

from collections.abc import Callable
from typing import Any

from rolecall.protocol.task_results import AnyResult, WorkResult
from rolecall.protocol.tasks import TaskKind
from rolecall.runtime.attempt import Attempt
from rolecall.services import Services
from rolecall_workers.context import WorkerContext
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks import agent, landing, review, testing, tool, votes

HANDLERS: dict[TaskKind, Callable[[WorkerContext, Any, Role], AnyResult]] = {
    "agent": agent.run,
    "merge": agent.merge,
    "review": review.run,
    "test": testing.test,
    "baseline": testing.baseline,
    "verify": testing.verify,
    "refresh": landing.refresh,
    "land": landing.land,
    "tool": tool.run,
    "vote": votes.vote,
    "tally": votes.tally,
}


def run_task(role: Role, services: Services, attempt: Attempt) -> AnyResult:
    """Runs one round of a task on the merged files of the tasks that it needs."""
    task = attempt.message.payload.task
    context = WorkerContext(attempt, services, runs_commands=role.runs_commands or task.kind == "baseline")
    with context.workspace as workspace:
        workspace.start_from(context.assignment.start, keep_conflicts=task.kind == "merge")
        result = HANDLERS[task.kind](context, task, role)
        return result.but(files=workspace.files()) if isinstance(result, WorkResult) else result
