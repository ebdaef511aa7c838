"""What people do to a job: decide on its plan or a task's question, and retry it."""

from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.messages import Decide, RetryOptions
from rolecall.protocol.task_results import commit_of
from rolecall_manager.scheduler import adoption, graph
from rolecall_manager.scheduler.transitions import end, next_round, put, redo


def decided(job: JobRecord, message: Decide) -> JobRecord:
    decision, task = message.payload, job.tasks.get(message.task or "")
    if task and task.question and task.serial == message.serial:
        answer = {task.question.place: decision.text if decision.approved else None}
        return put(job, task.but(question=None, answers=task.answers | answer))
    if message.task or not job.proposal or job.plans != message.serial:
        return job
    if not decision.approved:
        return end(job, "cancelled", "The user rejected the plan.")
    if decision.plan:  # now the user's own, and so never replanned
        job = adoption.adopted(job.but(submission=job.submission.but(plan=decision.plan)), decision.plan)
    return job.but(proposal=None)


def retried(job: JobRecord, order: RetryOptions) -> JobRecord:
    """Reopens a job. What was finished stays, and what was broken off goes on from its journal."""
    job = put(job, *map(_reopened, job.tasks.values())).with_spec(job.spec.but(budget=order.budget))
    job = job.but(state="running", replans=0, answer=None, verified=False, error=None, ended=None)
    if not job.tasks:
        return adoption.started(job)
    planner = job.find("plan")
    if planner and order.feedback and not order.from_task and (job.proposal or not planner.result):
        return put(job, _with_feedback(planner, order.feedback)).but(proposal=None)
    named = job.tasks.get(order.from_task or "")
    targets = [named] if named and graph.is_work(named) else _last_work(job) if order.feedback else []
    if curation := job.find("curate"):
        job = put(job, curation.but(retired=True, state="skipped"))
    return redo(job, (_with_feedback(task, order.feedback) for task in targets))


def _reopened(task: TaskRecord) -> TaskRecord:
    if task.retired or task.is_dropped:
        return task
    # A gate that failed with no error of its own ran out of rounds. Its objection can be heard again.
    stands = task.state == "finished" or (task.state == "failed" and task.error is None)
    return task.but(state="finished" if stands else "pending", revisions=0, failures=0, error=None)


def _last_work(job: JobRecord) -> list[TaskRecord]:
    """Returns the tasks that get feedback meant for the whole job: those under way, or else the last done."""
    work = graph.work(job.tasks)
    under_way = [task for task in work.values() if task.state == "pending" and task.serial and not task.gate]
    ends = [work[name] for name in graph.leaves(work)]
    last = {each.id: each for task in ends for each in (graph.judged_by(task, work) if task.gate else [task])}
    return under_way or list(last.values())


def _with_feedback(task: TaskRecord, feedback: str | None) -> TaskRecord:
    own_files = commit_of(task.latest) if task.writes else None
    if not feedback:
        return next_round(task).but(error=None)
    return next_round(task).but(
        error=None, feedback=(f"From the user: {feedback}",), carry_on_from=(own_files,) if own_files else ()
    )
