"""A passing change goes back once for its side effects. If that round comes to nothing, the change stands."""

from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.task_results import check_of, commit_of
from rolecall_manager.scheduler import graph
from rolecall_manager.scheduler.transitions import next_round, put, redo

_FEEDBACK = (
    "The tests pass, but the change also does the following, which may not be meant."
    " Undo what the goal does not ask for. If the goal does ask for it, say so and finish."
)


def questioned(job: JobRecord) -> JobRecord:
    verify = job.find("verify")
    check = check_of(verify.result) if verify else None
    if not (verify and check) or check.problems:
        return job
    if job.questioned or not check.side_effects:
        return job.but(fallback={}) if job.fallback else job
    feedback = "\n".join([_FEEDBACK, *(f"- {effect}" for effect in check.side_effects)])
    files = tuple(filter(None, [commit_of(verify.result)]))
    makers = [
        next_round(task).but(revisions=task.revisions + 1, feedback=(feedback,), carry_on_from=files)
        for task in graph.judged_by(verify, job.tasks)
        if task.kind in ("agent", "choose") and task.revisions < job.spec.rounds
    ]
    results = {name: task.result for name, task in graph.work(job.tasks).items() if task.result}
    return redo(job.but(questioned=True, fallback=results if makers else {}), makers)


def as_before(job: JobRecord) -> JobRecord:
    """Returns to the results that the job had when its change was questioned."""
    restored = (
        job.tasks[name].but(state="finished", latest=result, error=None, feedback=(), question=None)
        for name, result in job.fallback.items()
    )
    job = put(job, *restored).but(fallback={})
    verify = job.find("verify")
    assert verify
    return job.but(files=commit_of(verify.latest), check=check_of(verify.latest))
