"""What the user says to a job is never lost: work that has missed a correction is done again.

Each task that is sent back notes how much had been said by then, so a correction sends it back only once.
"""

from collections.abc import Iterable, Sequence

from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.statements import Statement, has_key, has_room
from rolecall.protocol.task_results import commit_of
from rolecall_manager.scheduler import graph
from rolecall_manager.scheduler.transitions import next_round, put, redo, without_curation

_ACTING = ("agent", "candidate", "review", "refresh")
"""These kinds act on what they hear, by doing the work or by sending it back."""
_CALLING_A_MODEL = (*_ACTING, "test", "blind_test", "merge", "vote")


def told(job: JobRecord, statement: Statement) -> JobRecord:
    if has_key(job.said, statement.key) or not has_room(job.said, statement.text):
        return job
    return with_statement(job, statement)


def with_statement(job: JobRecord, statement: Statement) -> JobRecord:
    return job.but(said=(*job.said, statement), fallback={} if statement.is_correction else job.fallback)


def missed_by(job: JobRecord, task: TaskRecord, heard: int) -> list[Statement]:
    """Returns the corrections that came too late for a task which has just reported, and that it must get."""
    if task.kind not in (*_ACTING, "plan"):
        return []
    return [statement for statement in job.said[max(heard, task.told) :] if statement.is_correction]


def with_report_noted(job: JobRecord, task: TaskRecord, heard: int) -> JobRecord:
    """Notes how much of what the user said the task has acted on."""
    if task.kind not in _CALLING_A_MODEL:
        return job
    if task.kind == "candidate":  # one that ended before a correction gives way to those that heard it
        job = put(job, job.tasks[task.id].but(told=len(job.said)))
    if task.kind == "blind_test":
        return put(job, job.tasks[task.id].but(told=max(task.told, heard)))
    return job.but(heard=max(job.heard, task.told, heard if task.kind in _ACTING else 0))


def with_unheard_sent_back(job: JobRecord) -> JobRecord:
    """Gives the last work each correction that no agent has acted on, once no agent is left to hear it."""
    if not (unheard := job.unheard):
        return job
    if any(task.kind in _CALLING_A_MODEL and not graph.is_settled(task) for task in job.tasks.values()):
        return job
    targets = [task for task in last_work(job) if task.told < len(job.said)]
    return sent_back(job, targets, unheard) if targets else job


def sent_back(job: JobRecord, tasks: Sequence[TaskRecord], corrections: Sequence[Statement]) -> JobRecord:
    """Has these tasks carry on from their own files, and all that was built on them run again."""
    later = graph.descendants([task.id for task in tasks], job.tasks)
    first = (task for task in tasks if task.id not in later)
    return redo(without_curation(job), (corrected(job, task, corrections) for task in first))


def another_round(job: JobRecord, task: TaskRecord, missed: Sequence[Statement]) -> JobRecord:
    """Repeats a task that has reported without hearing a correction. Nothing has been built on it yet."""
    if task.kind == "plan":  # to a planner, feedback means that its earlier plan has failed
        return put(job, next_round(task).but(feedback=task.feedback, told=len(job.said)))
    return put(job, corrected(job, task, missed))


def corrected(job: JobRecord, task: TaskRecord, corrections: Sequence[Statement]) -> TaskRecord:
    own_files = commit_of(task.latest) if task.writes or task.parent else None
    return next_round(task).but(
        error=None,
        feedback=tuple(statement.as_feedback for statement in corrections),
        carry_on_from=(own_files,) if own_files else (),
        told=len(job.said),
    )


def last_work(job: JobRecord) -> list[TaskRecord]:
    """Returns the tasks that get a correction meant for the whole job, once its work is done."""
    work = graph.work(job.tasks)
    ends = [work[name] for name in graph.leaves(work)]
    return _distinct(maker for task in ends for maker in _makers(task, job)) or [
        task for task in work.values() if task.kind in _CALLING_A_MODEL and not task.is_dropped
    ]


def hearers_for(job: JobRecord, task: TaskRecord) -> list[TaskRecord]:
    """Returns the tasks that get feedback meant for this one. If it calls no model, they come before it."""
    return [task] if task.kind in _CALLING_A_MODEL else _makers(task, job) or last_work(job)


def _makers(task: TaskRecord, job: JobRecord) -> list[TaskRecord]:
    """Returns the task if an agent made something in it, or else the nearest such tasks before it."""

    def makes(other: TaskRecord) -> bool:
        is_making = other.kind in ("agent", "choose", "test", "merge", "refresh")
        return is_making and not (other.gate or other.is_dropped)

    if makes(task):
        return [task]
    runs_tests = task.kind in ("test", "verify")
    writers = (
        graph.nearest(task, job.tasks, lambda other: makes(other) and other.writes) if runs_tests else []
    )
    return writers or graph.nearest(task, job.tasks, makes)


def _distinct(tasks: Iterable[TaskRecord]) -> list[TaskRecord]:
    return list({task.id: task for task in tasks}.values())
