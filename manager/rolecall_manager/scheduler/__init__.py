"""The scheduler, a pure function from (job, message, time) to (job, messages to send).

A message changes the state of one task, or of the job. `_move_on` then does whatever has become
possible: it sends back work that a gate objects to, and assigns each task whose needs are met.
Every way round the loop raises a counter that has a cap, so every job ends.
"""

from rolecall.protocol.jobs import ENDED, JobRecord, JobState, TaskRecord
from rolecall.protocol.messages import (
    Abort,
    Ask,
    Cancel,
    Decide,
    Delegate,
    Fail,
    Failure,
    Incoming,
    Outgoing,
    Report,
    Retry,
    Submit,
    Tell,
)
from rolecall.protocol.roles import MANAGER
from rolecall.protocol.task_results import (
    AgentOutput,
    AnyResult,
    ContinueResult,
    LandResult,
    PlanResult,
    WorkResult,
)
from rolecall_manager.scheduler import (
    added_tasks,
    adoption,
    candidates,
    corrections,
    delegation,
    delivery,
    gates,
    graph,
    landing,
    memories,
    outcomes,
    side_effects,
    steering,
    unfolding,
    widening,
)
from rolecall_manager.scheduler.outbox import messages_for
from rolecall_manager.scheduler.transitions import end, give_up_on, next_round, put

MAX_RETRIES = 1
MAX_MERGES = 20
LESSONS_KEPT = 3


def advance(job: JobRecord, message: Incoming, now: float) -> tuple[JobRecord, list[Outgoing]]:
    """Applies one message. A late or repeated one returns the very same job, and nothing to send."""
    changed = _receive(job, message)
    if changed is job:
        return job, []
    if job.state in ENDED and changed.state in ENDED:  # only its curation has come back
        return changed, []
    if changed.state not in ENDED and changed.tasks:  # a job that has not started may be told things too
        changed = delivery.moved_on(changed) if changed.outcome else _move_on(changed)
    if changed.state == "failed" and changed.fallback and isinstance(message, Report | Fail):
        changed = _move_on(side_effects.as_before(job))
    if changed.state in ENDED:
        changed = outcomes.concluded(changed, now)
        changed = delivery.begun(changed) if delivery.is_due(changed) else memories.with_curation(changed)
    return changed, messages_for(job, changed, message)


def _receive(job: JobRecord, message: Incoming) -> JobRecord:
    task = job.tasks.get(message.task or "")
    awaited = task if task and task.state == "queued" and task.serial == message.serial else None
    match message:
        case Retry() if job.ended == message.payload.ended:
            return steering.retried(delivery.undone(job), message.payload)
        case Report() | Fail() if awaited and job.state in ENDED:
            return memories.curated(job, awaited, message)
        case _ if job.state in ENDED:
            return job
        case Submit() if not job.tasks:
            return adoption.started(job)
        case Cancel():
            return end(job, "cancelled", message.payload.reason)
        case Abort():
            return end(job, "failed", message.payload.reason)
        case Decide():
            return steering.decided(job, message)
        case Tell() if not job.outcome:  # with an outcome, only the delivery is left
            return corrections.told(job, message.payload)
        case Report() if awaited:
            return _finish(job, awaited, message.payload, message.heard)
        case Fail() if awaited:
            return _fail(job, awaited, message.payload)
        case Ask() if awaited:
            return put(job, awaited.but(state="pending", question=message.payload))
        case Delegate() if awaited:
            return delegation.with_subtasks(job, awaited, message.payload)
    return job


def _finish(job: JobRecord, task: TaskRecord, result: AnyResult, heard: int) -> JobRecord:
    task = _with_lesson(task, result.lesson if isinstance(result, AgentOutput) else None)
    job = put(job, task.but(state="finished", latest=result, repeated=_repeats(task, result), error=None))
    if missed := corrections.missed_by(job, task, heard):
        return corrections.another_round(job, job.tasks[task.id], missed)
    job = corrections.with_report_noted(job, task, heard)
    match result:
        case ContinueResult():
            return adoption.started(job.with_spec(result.spec))
        case PlanResult():
            return adoption.proposed(job, result.plan)
        case LandResult():
            return landing.landed(job, job.tasks[task.id], result)
        case WorkResult() if task.writes:
            return outcomes.with_best_files(job, result)
    return job


def _fail(job: JobRecord, task: TaskRecord, failure: Failure) -> JobRecord:
    if failure.kind == "conflict" and sum(each.kind == "merge" for each in job.tasks.values()) < MAX_MERGES:
        return added_tasks.with_merge(job, task, failure.error)
    task = _with_lesson(task, failure.lesson).but(failures=task.failures + 1, error=failure.error)
    is_last = candidates.is_last_attempt(task, job.tasks)
    is_extra = task.definition.optional and (task.definition.added or task.feeds_a_choice) and not is_last
    if task.kind == "curate" or (is_extra and failure.kind == "fatal"):
        return put(job, task.but(state="skipped"))
    if failure.kind == "fatal":  # the round stays the same, so that a retry goes on from its journal
        return end(put(job, task.but(state="failed")), "failed", failure.error)
    feedback = (*task.feedback, failure.error)
    if task.role == MANAGER:
        failed = next_round(task).but(state="failed", feedback=task.feedback)
        return end(put(job, failed), "failed", " ".join(feedback))
    start = task.carry_on_from if task.parent else ()  # a subtask always starts from its parent's files
    task = next_round(task).but(feedback=feedback, clean_start=True, carry_on_from=start)
    if failure.kind == "task" and task.failures <= MAX_RETRIES:
        return put(job, task)
    if task.definition.optional and not is_last:
        return put(job, task.but(state="skipped"))
    if is_last and (choice := candidates.choice_fed_by(task, job.tasks)) and choice.definition.optional:
        return put(job, task.but(state="skipped"), choice.but(state="skipped", error=failure.error))
    named = (
        "" if task.kind == "baseline" else f"Task {task.id} failed. "
    )  # its errors name the user's command
    return give_up_on(job, task, named + failure.error)


def _move_on(job: JobRecord) -> JobRecord:
    if not _open_plan_task(job):
        job = gates.with_work_sent_back(widening.widened(side_effects.questioned(job)))
    if job.state in ENDED:
        return job
    if not (_open_plan_task(job) or job.proposal):
        job = corrections.with_unheard_sent_back(candidates.with_feedback_passed_on(job))
    job = candidates.with_blind_tests_up_to_date(candidates.with_feedback_passed_on(job))
    if not (_open_plan_task(job) or job.proposal):
        job = unfolding.unfolded(job, _passed)
    if job.state in ENDED:
        return job
    job = delegation.without_orphans(job)
    if all(graph.is_settled(task) for task in job.tasks.values()) and not job.proposal:
        return end(job, "succeeded")
    job = put(job, *(task.but(state="queued", serial=task.serial + 1) for task in _ready(job)))
    if not (job.proposal or any(task.state == "queued" or task.question for task in job.tasks.values())):
        # No message would ever come for this job. The rules should not allow it, and it must not hang.
        stuck = ", ".join(task.id for task in job.tasks.values() if not graph.is_settled(task))
        return end(job, "failed", f"Rolecall cannot start any of the tasks that are left: {stuck}.")
    return job.but(state=_state(job))


def _ready(job: JobRecord) -> list[TaskRecord]:
    if job.proposal:
        return []
    if (baseline := job.find("baseline")) and not graph.is_settled(baseline):
        return [baseline] if baseline.state == "pending" else []
    if planner := _open_plan_task(job):  # it revises a plan only once nothing else runs
        return [] if any(task.state == "queued" for task in job.tasks.values()) else [planner]
    passed = _passed(job)
    waiting = (task for task in job.tasks.values() if task.state == "pending" and not task.question)
    return [
        task
        for task in waiting
        if passed.issuperset((*task.needs, *delegation.awaited_by(task))) and task.kind != "for_each"
    ]


def _passed(job: JobRecord) -> set[str]:
    settled = {name for name, task in job.tasks.items() if graph.is_settled(task)}
    return settled - {gate.id for gate, _ in gates.objections(job)}


def _state(job: JobRecord) -> JobState:
    if _open_plan_task(job):
        return "planning"
    return "waiting" if job.proposal or any(task.question for task in job.tasks.values()) else "running"


def _open_plan_task(job: JobRecord) -> TaskRecord | None:
    planner = job.find("plan")
    return planner if planner and planner.state != "finished" else None


def _repeats(task: TaskRecord, result: AnyResult) -> bool:
    if task.writes and isinstance(result, WorkResult) and isinstance(task.latest, WorkResult):
        return result.files.unchanged or result.files.tree == task.latest.files.tree
    return task.latest is not None and result.summary == task.latest.summary


def _with_lesson(task: TaskRecord, lesson: str | None) -> TaskRecord:
    return task.but(lessons=(*task.lessons, lesson)[-LESSONS_KEPT:]) if lesson else task
