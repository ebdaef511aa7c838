"""An agent hands subtasks to other roles. Its task waits without a worker, and then resumes its journal.

A subtask is no part of the plan: it reaches the job only through the agent that asked for it.
"""

from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.messages import Delegated, Delegation
from rolecall.protocol.tasks import AgentTask
from rolecall_manager.scheduler import added_tasks, graph
from rolecall_manager.scheduler.transitions import put, with_tasks

MAX_DEPTH = 3
MAX_SUBTASKS = 100


def with_subtasks(job: JobRecord, parent: TaskRecord, asked: Delegation) -> JobRecord:
    if refusal := _refusal(job, parent, asked):
        return put(job, parent.but(state="pending", answers=parent.answers | {asked.place: refusal}))
    names, writes = [], False
    for subtask in asked.subtasks:
        number = 1 + sum(task.parent == parent.id for task in job.tasks.values())
        names.append(name := added_tasks.free_id(job, f"{parent.id}.{number}"))
        job = with_tasks(job, AgentTask(id=name, parent=parent.id, optional=True, **dict(subtask)))
        writes |= job.tasks[name].writes
        start = (asked.start,) if asked.start else ()
        job = put(job, job.tasks[name].but(writes=False, carry_on_from=start))
    job = put(job, parent.but(state="pending", subtasks=parent.subtasks | {asked.place: tuple(names)}))
    return _with_change_tested(job, parent) if writes else job


def awaited_by(task: TaskRecord) -> list[str]:
    return [name for names in task.subtasks.values() for name in names]


def results_for(job: JobRecord, task: TaskRecord) -> dict[int, tuple[Delegated, ...]]:
    def outcome(subtask: TaskRecord) -> Delegated:
        return Delegated(task=subtask.id, role=subtask.role, result=subtask.result, error=subtask.error)

    return {
        place: tuple(outcome(job.tasks[name]) for name in names) for place, names in task.subtasks.items()
    }


def without_orphans(job: JobRecord) -> JobRecord:
    """Retires the subtasks of a round that is over. A subtask always stands after its parent."""
    for task in (task for task in job.tasks.values() if task.parent and not task.retired):
        parent = job.tasks.get(task.parent or "")
        if not parent or parent.retired or task.id not in awaited_by(parent):
            state = task.state if graph.is_settled(task) else "skipped"
            job = put(job, task.but(retired=True, state=state, question=None))
    return job


def _refusal(job: JobRecord, parent: TaskRecord, asked: Delegation) -> str | None:
    left = MAX_SUBTASKS - sum(task.parent is not None for task in job.tasks.values())
    if len(line := _line_of(job, parent)) > MAX_DEPTH:
        return f"Subtasks can be nested {MAX_DEPTH} deep, and this one is. Do the work yourself."
    if len(asked.subtasks) > left:
        return f"A job can have {MAX_SUBTASKS} subtasks, and this one has room for {left} more."
    for role in (subtask.role for subtask in asked.subtasks):
        if not (card := job.submission.roles.get(role)):
            return f"The role {role} is not in this job's team."
        if card.writes and (line[-1].gate or line[-1].kind not in ("agent", "candidate")):
            return f"The role {role} changes files, which this task must not have done for it."
    return None


def _with_change_tested(job: JobRecord, parent: TaskRecord) -> JobRecord:
    """The subtasks' changes become those of the plan's task that they come from."""
    task = _line_of(job, parent)[-1]
    if task.writes:
        return job
    job = added_tasks.with_test_runs(put(job, task.but(writes=True)), task.role)
    return added_tasks.with_answer_last(job)


def _line_of(job: JobRecord, task: TaskRecord) -> list[TaskRecord]:
    """Returns the task, its parent, and so on up to a task of the plan."""
    line = [job.tasks[task.id]]
    while parent := line[-1].parent:
        line.append(job.tasks[parent])
    return line
