"""The scheduler: (job, message, time) gives (job, messages to send). No I/O and no model.

A message changes the state of one task, or of the job. `_move_on` then does whatever has become
possible: it sends back work that a gate objects to, and assigns each task whose needs are met.
Every way round the loop raises a counter that has a cap, so every job ends.
"""

from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.jobs import ENDED, Job, JobSpec, JobState, Task
from rolecall.protocol.messages import (
    Abort,
    Ask,
    Cancel,
    Decide,
    Fail,
    Failure,
    Incoming,
    Outgoing,
    Report,
    Retry,
    Submit,
)
from rolecall.protocol.plans import AFTER, BASELINE, CURATE, MERGE, PLAN
from rolecall.protocol.roles import MANAGER
from rolecall_manager.scheduler import adoption, gates, graph, outcomes, steering
from rolecall_manager.scheduler.outbox import messages_for
from rolecall_manager.scheduler.transitions import again, end, give_up_on, put

MAX_RETRIES = 1
MAX_MERGES = 20
LESSONS_KEPT = 3


def advance(job: Job, message: Incoming, now: float) -> tuple[Job, list[Outgoing]]:
    """A late or repeated message gives back the very same job, and nothing to send."""
    changed = _receive(job, message)
    if changed is job:
        return job, []
    if changed.state not in ENDED:
        changed = _move_on(changed)
    if changed.state in ENDED:
        changed = outcomes.concluded(changed, now)
    return changed, messages_for(job, changed, message)


def _receive(job: Job, message: Incoming) -> Job:
    task = job.tasks.get(message.task or "")
    awaited = task if task and task.state == "queued" and task.serial == message.serial else None
    match message:
        case Retry() if job.ended == message.payload.ended:
            return steering.retried(job, message.payload)
        case _ if job.state in ENDED:
            return job
        case Submit() if not job.tasks:
            return adoption.opened(job)
        case Cancel():
            return end(job, "cancelled", message.payload.reason)
        case Abort():
            return end(job, "failed", message.payload.reason)
        case Decide():
            return steering.decided(job, message)
        case Report() if awaited:
            return _finish(job, awaited, message.payload)
        case Fail() if awaited:
            return _fail(job, awaited, message.payload)
        case Ask() if awaited:
            return put(job, awaited.but(state="pending", question=message.payload))
    return job


def _finish(job: Job, task: Task, result: Deliverable) -> Job:
    task = _taught(task, result.lesson).but(repeated=_repeats(task, result))
    job = put(job, task.but(state="finished", deliverable=result, error=None))
    if task.id == AFTER:
        return adoption.opened(job.with_spec(JobSpec.model_validate(result.data)))
    if task.id == PLAN and result.plan:
        return adoption.proposed(job, result.plan)
    return outcomes.with_best_files(job, task, result)


def _fail(job: Job, task: Task, failure: Failure) -> Job:
    if failure.kind == "conflict" and sum(name.startswith(MERGE) for name in job.tasks) < MAX_MERGES:
        return adoption.with_merge(job, task, failure.error)
    task = _taught(task, failure.lesson).but(failures=task.failures + 1, error=failure.error)
    if task.id == CURATE:
        return put(job, task.but(state="skipped"))
    if failure.kind == "fatal":  # in the same round, so that a retry goes on from the journal
        return end(put(job, task.but(state="failed")), "failed", failure.error)
    feedback = (*task.feedback, failure.error)
    if task.spec.role == MANAGER:
        failed = again(task).but(state="failed", feedback=task.feedback)
        return end(put(job, failed), "failed", " ".join(feedback))
    task = again(task).but(feedback=feedback, clean_start=True)
    if failure.kind == "task" and task.failures <= MAX_RETRIES:
        return put(job, task)
    if task.spec.optional:
        return put(job, task.but(state="skipped"))
    return give_up_on(job, task, f"Task {task.id} failed. {failure.error}")


def _move_on(job: Job) -> Job:
    if not _is_planning(job):
        job = gates.heard(job)
    if job.state in ENDED:
        return job
    if all(graph.is_settled(task) for task in job.tasks.values()) and not job.proposal:
        curation = job.tasks.get(CURATE)
        if (curation and not curation.retired) or not (job.spec.memory and outcomes.is_verified(job)):
            return end(job, "succeeded")
        job = adoption.with_own_task(job, CURATE, "Fit the conclusion into memory.")
    job = put(job, *(task.but(state="queued", serial=task.serial + 1) for task in _ready(job)))
    return job.but(state=_state(job))


def _ready(job: Job) -> list[Task]:
    if job.proposal:
        return []
    if (baseline := job.tasks.get(BASELINE)) and not graph.is_settled(baseline):
        return [baseline] if baseline.state == "pending" else []
    if _is_planning(job):  # the planner revises a plan that stands still
        return [] if any(task.state == "queued" for task in job.tasks.values()) else [job.tasks[PLAN]]
    passed = {name for name, task in job.tasks.items() if graph.is_settled(task)}
    passed -= {gate.id for gate, _ in gates.objections(job)}
    waiting = (task for task in job.tasks.values() if task.state == "pending" and not task.question)
    return [task for task in waiting if passed.issuperset(task.spec.needs)]


def _state(job: Job) -> JobState:
    if _is_planning(job):
        return "planning"
    return "waiting" if job.proposal or any(task.question for task in job.tasks.values()) else "running"


def _is_planning(job: Job) -> bool:
    return PLAN in job.tasks and job.tasks[PLAN].state != "finished"


def _repeats(task: Task, result: Deliverable) -> bool:
    if not task.deliverable:
        return False
    if task.writes:
        return result.unchanged or result.tree == task.deliverable.tree
    return result.summary == task.deliverable.summary


def _taught(task: Task, lesson: str | None) -> Task:
    return task.but(lessons=(*task.lessons, lesson)[-LESSONS_KEPT:]) if lesson else task
