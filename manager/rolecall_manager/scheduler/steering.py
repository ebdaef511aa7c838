"""What people do to a job: decide on its plan or a task's question, and retry it."""

from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.messages import Decide, RetryOptions
from rolecall.protocol.statements import Statement
from rolecall_manager.scheduler import adoption, candidates, corrections, graph, retesting
from rolecall_manager.scheduler.transitions import end, next_round, put, redo, without_curation


def decided(job: JobRecord, message: Decide) -> JobRecord:
    decision, task = message.payload, job.tasks.get(message.task or "")
    if task and task.question and task.serial == message.serial:
        if decision.approved and task.question.kind == "question":
            said = Statement(kind="answer", text=decision.text, task=task.id, question=task.question.text)
            job = corrections.with_statement(job, said)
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
    testing = order.testing if order.testing != job.spec.testing else None
    job = _without_replanning(job) if testing else job
    job = put(job, *(_reopened(task, job) for task in job.tasks.values()))
    job = job.with_spec(job.spec.but(budget=order.budget))
    job = job.but(
        state="running",
        replans=0,
        fallback={},
        answer=None,
        output=None,
        unsupported=(),
        verified=False,
        error=None,
        ended=None,
    )
    job = without_curation(job)
    under_way = [task.id for task in graph.work(job.tasks).values() if _is_under_way(task)]
    job = retesting.with_testing(job, testing) if testing else job
    feedback = Statement(kind="feedback", text=order.feedback, key=order.key) if order.feedback else None
    job = corrections.with_statement(job, feedback) if feedback else job
    if not job.tasks:
        return adoption.started(job)
    planner = job.find("plan")
    if planner and feedback and not order.from_task and (job.proposal or not planner.result):
        return put(job, corrections.corrected(job, planner, [feedback])).but(proposal=None)
    named = graph.work(job.tasks).get(order.from_task or "")
    if feedback:
        targets = corrections.hearers_for(job, named) if named else [job.tasks[name] for name in under_way]
        job = corrections.sent_back(job, targets or corrections.last_work(job), [feedback])
    if not named or job.tasks[named.id] is not named:
        return job
    again = [named, *([] if feedback else graph.members_of(named, job.tasks))]
    return redo(job, (next_round(task).but(error=None) for task in again))


def _reopened(task: TaskRecord, job: JobRecord) -> TaskRecord:
    choice = candidates.choice_fed_by(task, job.tasks) if task.feeds_a_choice else None
    is_still_wanted = choice and not (choice.state in ("finished", "failed") or choice.is_dropped)
    if task.retired or (task.is_dropped and not is_still_wanted):
        return task
    # A gate that failed with no error of its own ran out of rounds. Its objection can be heard again.
    stands = task.state == "finished" or (task.state == "failed" and task.error is None)
    return task.but(state="finished" if stands else "pending", revisions=0, failures=0, error=None)


def _is_under_way(task: TaskRecord) -> bool:
    is_agents = task.kind in ("agent", "candidate", "merge", "refresh")
    return task.state == "pending" and task.serial > 0 and is_agents


def _without_replanning(job: JobRecord) -> JobRecord:
    """A plan that failed under the old way of testing gets another try before it is revised."""
    planner = job.find("plan")
    has_failed = any(task.state == "failed" for task in graph.work(job.tasks).values())
    return put(job, planner.but(state="finished")) if planner and planner.latest and has_failed else job
