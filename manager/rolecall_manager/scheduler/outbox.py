"""The messages to send are derived from what changed, so that the state and the messages cannot disagree."""

from rolecall.protocol.jobs import ENDED, JobRecord, TaskRecord
from rolecall.protocol.messages import End, Ending, Incoming, Outgoing, Pause, Reason, Withdraw
from rolecall_manager.scheduler.assignments import assign


def messages_for(before: JobRecord, after: JobRecord, cause: Incoming) -> list[Outgoing]:
    messages: list[Outgoing] = []
    for task in after.tasks.values():
        old = before.tasks.get(task.id)
        if task is old:
            continue
        if old and old.state == "queued" and task.id != cause.task:
            messages.append(_withdraw(after, old))
        if task.state == "queued":
            messages.append(assign(after, task))
        if task.question and not (old and old.question):
            messages.append(Pause(job=after.id, task=task.id, payload=Reason(reason=task.question.text)))
    if after.state in ENDED:
        ending = Ending(state=after.state, verified=after.verified, error=after.error)
        messages.append(End(job=after.id, payload=ending))
    elif after.proposal and before.state != "waiting":
        messages.append(Pause(job=after.id, payload=Reason(reason="The plan waits for approval.")))
    return messages


def _withdraw(job: JobRecord, task: TaskRecord) -> Withdraw:
    reason = Reason(reason="The job has ended." if job.ended else "The work before it is revised.")
    return Withdraw(receiver=task.role, job=job.id, task=task.id, serial=task.serial, payload=reason)
