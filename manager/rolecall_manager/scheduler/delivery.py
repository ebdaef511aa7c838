"""With `--pr`, a job whose work is over stays open for one more task, which delivers its change."""

from rolecall.protocol.jobs import JobRecord, WorkOutcome
from rolecall.protocol.tasks import DeliverTask
from rolecall_manager.scheduler import added_tasks
from rolecall_manager.scheduler.transitions import end, put


def is_due(job: JobRecord) -> bool:
    """Failed work becomes a draft, but is never added to a pull request that is under review."""
    is_follow_up = job.spec.target is not None and job.spec.target.branch is not None
    is_wanted = job.state == "succeeded" or (job.state == "failed" and not is_follow_up)
    return job.spec.pr and job.files is not None and job.outcome is None and is_wanted


def begun(job: JobRecord) -> JobRecord:
    job = job.but(outcome=WorkOutcome(state=job.state, error=job.error), error=None, ended=None)
    return moved_on(added_tasks.add(job, DeliverTask(id="_deliver", instruction="Open the pull request.")))


def moved_on(job: JobRecord) -> JobRecord:
    task = job.find("deliver")
    assert task and job.outcome
    if task.state == "finished":
        return end(job, job.outcome.state, job.outcome.error)
    if task.state == "pending" and not task.question:
        job = put(job, task.but(state="queued", serial=task.serial + 1))
    return job.but(state="waiting" if task.question else "running")


def undone(job: JobRecord) -> JobRecord:
    """Prepares a job for more work, after which it is delivered again."""
    task = job.find("deliver")
    return put(job, task.but(retired=True, state="skipped", question=None)).but(outcome=None) if task else job
