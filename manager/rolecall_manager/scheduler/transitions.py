"""The few changes of state that the scheduler's rules are made of."""

from collections.abc import Iterable

from rolecall.protocol.jobs import JobRecord, JobState, TaskRecord
from rolecall.protocol.tasks import AnyTask
from rolecall_manager.scheduler import graph

MAX_REPLANS = 2


def put(job: JobRecord, *tasks: TaskRecord) -> JobRecord:
    return job.but(tasks=job.tasks | {task.id: task for task in tasks})


def with_tasks(job: JobRecord, *definitions: AnyTask) -> JobRecord:
    """Adds pending tasks. One that takes over an earlier task's id gets a new round, and so a new journal."""
    tasks, first = [], max((task.position for task in job.tasks.values()), default=-1) + 1
    for position, definition in enumerate(definitions, first):
        card, kind = job.submission.roles.get(definition.role), definition.kind
        gate = kind in ("review", "verify") or (kind == "test" and card is not None and card.gate)
        may_write = kind not in ("baseline", "blind_test") and card is not None and card.writes
        writes = kind in ("verify", "choose") or may_write
        task = TaskRecord(definition=definition, position=position, gate=gate, writes=writes)
        if old := job.tasks.get(task.id):
            number = old.round + 1 if old.serial else 1
            task = task.but(position=old.position, serial=old.serial, round=number, lessons=old.lessons)
        tasks.append(task)
    return put(job, *tasks)


def next_round(task: TaskRecord) -> TaskRecord:
    return task.but(
        state="pending",
        round=task.round + 1,
        feedback=(),
        clean_start=False,
        set_aside=False,
        carry_on_from=(),
        question=None,
        answers={},
        subtasks={},
        is_unwanted=False,
    )


def redo(job: JobRecord, tasks: Iterable[TaskRecord]) -> JobRecord:
    """Puts these tasks into the job, and has everything that was built on them run again."""
    tasks = list(tasks)
    outdated = (job.tasks[name] for name in graph.descendants([task.id for task in tasks], job.tasks))
    return put(
        job,
        *(
            next_round(task) if task.serial else task.but(state="pending", is_unwanted=False)
            for task in outdated
        ),
        *tasks,
    )


def without_curation(job: JobRecord) -> JobRecord:
    """Retires the task that fits the job's conclusion into memory, since the conclusion may change."""
    curation = job.find("curate")
    return put(job, curation.but(retired=True, state="skipped")) if curation else job


def may_replan(job: JobRecord) -> bool:
    is_planners = job.submission.plan is None and job.find("plan") is not None
    return is_planners and job.replans < MAX_REPLANS and not job.fallback


def give_up_on(job: JobRecord, task: TaskRecord, reason: str) -> JobRecord:
    """Fails the task for good. The planner revises the rest if it may, and otherwise the job fails."""
    job = put(job, task.but(state="failed"))
    planner = job.find("plan") if graph.is_work(task) else None
    if planner and planner.state == "pending" and planner.feedback:
        return put(job, planner.but(feedback=(*planner.feedback, reason)))
    if planner and may_replan(job):
        return put(job, next_round(planner).but(feedback=(reason,))).but(replans=job.replans + 1)
    return end(job, "failed", reason)


def end(job: JobRecord, state: JobState, error: str | None = None) -> JobRecord:
    unfinished = [task for task in job.tasks.values() if task.state in ("pending", "queued")]
    job = put(job, *(task.but(state="skipped", question=None) for task in unfinished))
    return job.but(state=state, error=error)
