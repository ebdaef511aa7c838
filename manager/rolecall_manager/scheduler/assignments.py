"""What a task is told. It gets the results of the tasks that it needs, and never their transcripts."""

from collections.abc import Iterable

from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.messages import Assign, Assignment, Input
from rolecall.protocol.task_results import commit_of
from rolecall_manager.scheduler import adoption, candidates, delegation, graph, outcomes
from rolecall_manager.scheduler.transitions import may_replan


def assign(job: JobRecord, task: TaskRecord) -> Assign:
    judged = graph.judged_by(task, job.tasks) if task.gate else []
    needed = graph.nearest(task, job.tasks, graph.delivers)
    commits = filter(None, (commit_of(other.result) for other in needed))
    assignment = Assignment(
        job=job.spec,
        task=task.definition,
        as_written=job.submission.plan is not None and not task.definition.added,
        may_be_the_answer=_may_be_the_answer(job, task),
        round=task.round,
        model=job.model_of(task),
        inputs=_inputs(_shown_to(job, task, [*judged, *needed])),
        start=tuple(dict.fromkeys([*commits, *task.carry_on_from])),
        criteria=tuple(dict.fromkeys(each for other in (task, *judged) for each in other.definition.accept)),
        baseline=job.baseline,
        previous=task.latest.summary if task.latest else None,
        feedback=task.feedback,
        lessons=task.lessons,
        clean_start=task.clean_start,
        answers=task.answers,
        delegated=delegation.results_for(job, task),
        gives_output=job.spec.output is not None and outcomes.giver_of_output(job) is job.tasks[task.id],
        may_replan=may_replan(job) and not task.parent,
        missing=outcomes.missing(job),
        said=job.said,
    )
    if task.kind == "plan":
        assignment = _for_the_planner(job, assignment)
    if task.kind == "candidate":
        assignment = assignment.but(
            task=task.definition.but(blind_tests=candidates.blind_tests_among(job, task))
        )
    if task.kind == "choose":
        assignment = _for_the_chooser(job, task, assignment)
    return Assign(receiver=task.role, job=job.id, task=task.id, serial=task.serial, payload=assignment)


def _shown_to(job: JobRecord, task: TaskRecord, needed: list[TaskRecord]) -> list[TaskRecord]:
    if task.kind == "tool":  # it names what it needs, and a `for_each` is one list to it
        return [
            *(each for each in needed if each.id.rpartition(".")[0] not in task.needs),
            *map(job.tasks.__getitem__, task.needs),
        ]
    if task.kind == "answer":  # it numbers all findings in the order that the report does
        subtasks = (each for each in job.tasks.values() if each.parent and not each.retired)
        return sorted([*needed, *subtasks], key=lambda each: each.position)
    return needed


def _may_be_the_answer(job: JobRecord, task: TaskRecord) -> bool:
    tallies = (job.tasks[name] for name in job.answer_from if job.tasks[name].kind == "tally")
    return any(each.id == task.id for each in outcomes.answering_tasks(job)) or (
        task.kind == "agent" and any(task.id in each.needs for each in tallies)
    )


def _for_the_planner(job: JobRecord, assignment: Assignment) -> Assignment:
    kept = adoption.open_to_a_new_plan(job)
    rest = [
        task for task in graph.work(job.tasks).values() if task.id not in kept and not task.feeds_a_choice
    ]
    planning = assignment.task.but(
        roles=job.submission.roles,
        duties=job.submission.duties,
        kept={name: task.needs for name, task in kept.items() if task.result},
        unfinished=tuple(task.definition for task in rest if not task.definition.added),
    )
    return assignment.but(task=planning, inputs=_inputs(kept.values()))


def _for_the_chooser(job: JobRecord, task: TaskRecord, assignment: Assignment) -> Assignment:
    """Its candidates' files are rivals, so none is merged into its start."""
    choosing = task.definition.but(candidates=candidates.line_up(job, task))
    members = _inputs(job.tasks[name] for name in task.needs)
    return assignment.but(task=choosing, inputs=members, start=(), may_replan=False)


def _inputs(tasks: Iterable[TaskRecord]) -> tuple[Input, ...]:
    return tuple(
        Input(task=graph.name_in_plan(task), role=task.role, result=task.result, added=task.definition.added)
        for task in {task.id: task for task in tasks}.values()
        if task.result
    )
