"""The few moves that every rule of the scheduler is made of."""

from collections.abc import Iterable

from rolecall.protocol.jobs import Job, JobState, Task
from rolecall.protocol.plans import PLAN
from rolecall_manager.scheduler import graph

MAX_REPLANS = 2


def put(job: Job, *tasks: Task) -> Job:
    return job.but(tasks=job.tasks | {task.id: task for task in tasks})


def again(task: Task) -> Task:
    """Ready for a new round, with a new journal."""
    return task.but(
        state="pending",
        round=task.round + 1,
        feedback=(),
        clean_start=False,
        carry_on_from=(),
        question=None,
        answers={},
    )


def redo(job: Job, tasks: Iterable[Task]) -> Job:
    """Puts these tasks in, and has everything that was built on them run again."""
    tasks = list(tasks)
    outdated = (job.tasks[name] for name in graph.descendants([task.id for task in tasks], job.tasks))
    return put(job, *(again(task) if task.serial else task.but(state="pending") for task in outdated), *tasks)


def may_replan(job: Job) -> bool:
    return PLAN in job.tasks and job.submission.plan is None and job.replans < MAX_REPLANS


def give_up_on(job: Job, task: Task, reason: str) -> Job:
    """The task has failed for good. The planner revises the rest if it may, and otherwise the job fails."""
    job = put(job, task.but(state="failed"))
    planner = job.tasks.get(PLAN)
    if planner and planner.state == "pending" and planner.feedback:
        return put(job, planner.but(feedback=(*planner.feedback, reason)))
    if planner and may_replan(job) and graph.is_work(task):
        return put(job, again(planner).but(feedback=(reason,))).but(replans=job.replans + 1)
    return end(job, "failed", reason)


def end(job: Job, state: JobState, error: str | None = None) -> Job:
    unfinished = [task for task in job.tasks.values() if task.state in ("pending", "queued")]
    return put(job, *(task.but(state="skipped", question=None) for task in unfinished)).but(
        state=state, error=error
    )
