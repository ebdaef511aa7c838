"""The handlers of the kinds of task that workers run. A new kind is a function, and a line in `HANDLERS`."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from rolecall.protocol.task_results import AnyResult, WorkResult
from rolecall.protocol.tasks import TaskKind
from rolecall.runtime.attempt import Attempt
from rolecall.services import Services
from rolecall_workers.context import WorkerContext
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks import agent, candidates, landing, review, testing, tool, votes

HANDLERS: dict[TaskKind, Callable[[WorkerContext, Any, Role], AnyResult]] = {
    "agent": agent.run,
    "candidate": candidates.attempt,
    "blind_test": candidates.blind_test,
    "choose": candidates.choose,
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
    runs_commands = role.runs_commands or task.kind in ("baseline", "candidate", "choose")
    context = WorkerContext(attempt, services, runs_commands)
    with closing(context.history), context.workspace as workspace:
        workspace.start_from(context.assignment.start, keep_conflicts=task.kind == "merge")
        result = HANDLERS[task.kind](context, task, role)
        if role.works_on_a_copy and task.kind in ("agent", "vote", "tally", "tool"):
            workspace.commit = workspace.start
        return result.but(files=workspace.files()) if isinstance(result, WorkResult) else result
