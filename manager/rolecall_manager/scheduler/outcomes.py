"""What a job delivers when it ends, whether or not it succeeded."""

from rolecall.protocol.deliverables import Check, Deliverable
from rolecall.protocol.jobs import Job, Task
from rolecall.protocol.plans import VERIFY
from rolecall.text import one_line
from rolecall_manager.scheduler import graph


def with_best_files(job: Job, task: Task, result: Deliverable) -> Job:
    """Keeps the files that did best in the tests; among equals, or while none is tested, the latest."""
    if not task.writes:
        return job
    is_final = task.id == VERIFY and result.verdict == "approve"
    is_empty = job.files is not None and result.files is None and job.check is not None
    if is_final or (_shortfall(result.check) <= _shortfall(job.check) and not is_empty):
        return job.but(files=result.files, check=result.check)
    return job


def concluded(job: Job, now: float) -> Job:
    return job.but(ended=now, answer=answer(job), verified=job.state == "succeeded" and is_verified(job))


def is_verified(job: Job) -> bool:
    if job.files:
        return job.check is not None and job.check.verified
    return bool(job.findings) and all(finding.verified for finding in job.findings)


def answer(job: Job) -> str | None:
    chosen = [job.tasks[name] for name in job.answer_from if not job.tasks[name].is_dropped]
    texts = [task.deliverable.summary for task in chosen if task.deliverable]
    if not texts:
        done = [task for task in graph.work(job.tasks).values() if task.id != VERIFY and not task.is_dropped]
        texts = [
            f"{task.id} ({task.spec.role}): {task.deliverable.summary}" for task in done if task.deliverable
        ]
    return "\n\n".join([*texts, *(f"Missing: {gap}" for gap in missing(job))]) or None


def missing(job: Job) -> tuple[str, ...]:
    dropped = [task for task in job.tasks.values() if task.is_dropped]
    return tuple(
        f"the optional task {task.id} ({one_line(task.spec.instruction or task.spec.tool or '')})"
        " was dropped."
        f" {one_line(task.error or '', 200)}"
        for task in dropped
    )


def _shortfall(check: Check | None) -> tuple[bool, bool, int]:
    if not check or not check.run:
        return True, True, 0
    return False, bool(check.problems), -check.run.passed
