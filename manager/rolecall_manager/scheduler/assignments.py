"""What a task is told: the deliverables that it needs, and never their transcripts."""

from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.jobs import Job, Task
from rolecall.protocol.messages import Assign, Assignment, Input
from rolecall.protocol.plans import CURATE, PLAN
from rolecall_manager.scheduler import adoption, graph, outcomes
from rolecall_manager.scheduler.transitions import may_replan


def assign(job: Job, task: Task) -> Assign:
    judged = graph.judged_by(task, job.tasks) if task.gate else []
    needed = graph.nearest(task, job.tasks, lambda other: not other.is_dropped)
    commits = [other.result.files for other in needed if other.result and other.result.files]
    card = job.submission.roles.get(task.spec.role)
    assignment = Assignment(
        job=job.spec,
        task=task.spec,
        as_written=job.submission.plan is not None and not task.id.startswith("_"),
        round=task.round,
        model=task.spec.model or (card and card.model) or job.spec.model,
        inputs=_inputs([*judged, *needed]),
        start=tuple(dict.fromkeys([*commits, *task.carry_on_from])),
        criteria=tuple(criterion for other in (task, *judged) for criterion in other.spec.accept),
        baseline=job.baseline,
        previous=task.deliverable.summary if task.deliverable else None,
        feedback=task.feedback,
        lessons=task.lessons,
        clean_start=task.clean_start,
        answers=task.answers,
        may_replan=may_replan(job),
        missing=outcomes.missing(job),
    )
    if task.id == PLAN:
        kept = adoption.standing(job)
        rest = [other.spec for other in graph.work(job.tasks).values() if other.id not in kept]
        unfinished = tuple(spec for spec in rest if not spec.id.startswith("_"))
        assignment = assignment.but(
            roles=job.submission.roles, inputs=_inputs(list(kept.values())), unfinished=unfinished
        )
    if task.id == CURATE:
        conclusion = Deliverable(summary=outcomes.answer(job) or "")
        assignment = assignment.but(
            inputs=(Input(task=task.id, role=task.spec.role, deliverable=conclusion),)
        )
    return Assign(receiver=task.spec.role, job=job.id, task=task.id, serial=task.serial, payload=assignment)


def _inputs(tasks: list[Task]) -> tuple[Input, ...]:
    distinct = {task.id: task for task in tasks}.values()
    return tuple(
        Input(task=task.id, role=task.spec.role, deliverable=task.result) for task in distinct if task.result
    )
