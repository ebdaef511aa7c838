"""The handlers of the kinds of task that a manager runs itself. None runs any of the user's code."""

from collections.abc import Callable
from typing import Any

from rolecall.protocol.task_results import AnyResult
from rolecall.protocol.tasks import TaskKind
from rolecall.runtime.context import TaskContext
from rolecall_manager.tasks import answer, continuation, curation, delivery, guided, plan

Handler = Callable[[TaskContext, Any], AnyResult]

HANDLERS: dict[TaskKind, Handler] = {
    "plan": plan.run,
    "answer": answer.run,
    "continue": continuation.run,
    "curate": curation.run,
    "deliver": delivery.run,
}
GUIDED_HANDLERS: dict[TaskKind, Handler] = {
    **HANDLERS,
    "plan": guided.plan,
    "answer": guided.answer,
    "curate": guided.curate,
}


def run_task(context: TaskContext) -> AnyResult:
    task = context.assignment.task
    is_guided = context.settings.is_guided(context.model.name) and not context.assignment.gives_output
    handlers = GUIDED_HANDLERS if is_guided else HANDLERS
    return handlers[task.kind](context, task)
