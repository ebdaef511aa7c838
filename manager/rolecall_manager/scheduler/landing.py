"""The jobs of `refresh` and `land`, which start from earlier jobs' changes and need no plan."""

from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.landing import Sources
from rolecall.protocol.task_results import LandResult
from rolecall.protocol.tasks import LandTask, RefreshTask, VerifyTask
from rolecall_manager.scheduler import added_tasks
from rolecall_manager.scheduler.transitions import end, next_round, put


def started(job: JobRecord, sources: Sources) -> JobRecord:
    role, name = job.submission.duties.merge, sources.action
    job = added_tasks.with_baseline(job, role).but(answer_from=(name,))
    if sources.action == "land":
        instruction = "Combine the changes that pass together."
        return added_tasks.add(job, LandTask(id=name, role=role, instruction=instruction))
    instruction = f"Move the change of job {sources.jobs[0]} onto the present files."
    job = added_tasks.add(job, RefreshTask(id=name, role=role, instruction=instruction))
    instruction = "Run the tests on the final files."
    return added_tasks.add(job, VerifyTask(id="_verify", role=role, instruction=instruction, needs=(name,)))


def landed(job: JobRecord, task: TaskRecord, result: LandResult) -> JobRecord:
    """The task's own runs are the job's evidence, so no other task verifies its files."""
    job = job.but(files=result.files.commit, check=result.check if result.landed else None)
    if result.landed and not result.check.problems:
        return job
    error = " ".join(result.check.problems) or "No change could be landed."
    # A retry searches afresh, and does not replay the runs that led here.
    return end(put(job, next_round(task).but(state="failed", error=error)), "failed", error)
