"""Starting a job, and adopting a plan in place of what is unfinished of an earlier one."""

from typing import Any

from rolecall.protocol.job_spec import Submission
from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.plans import Plan, TaskSpec
from rolecall.protocol.task_results import commit_of
from rolecall.protocol.tasks import (
    AgentTask,
    AnswerTask,
    AnyTask,
    BaseTask,
    BlindTestTask,
    ContinueTask,
    ForEachTask,
    PlanTask,
    ReviewTask,
    TallyTask,
    TestTask,
    ToolTask,
    VoteTask,
)
from rolecall_manager.scheduler import added_tasks, candidates, graph, landing, outcomes, patterns
from rolecall_manager.scheduler.transitions import end, put, redo, with_tasks


def started(job: JobRecord) -> JobRecord:
    if job.spec.sources:
        return landing.started(job, job.spec.sources)
    if job.spec.after and not job.spec.past:
        return added_tasks.add(job, ContinueTask(id="_after", instruction="Take up from the earlier job."))
    if job.spec.role and job.spec.role not in job.submission.roles and not job.submission.plan:
        return end(
            job,
            "failed",
            f"The earlier job's role {job.spec.role} is not in the team. Name a role or a mode.",
        )
    duties = job.submission.duties
    if plan := job.submission.plan or patterns.plan_of_mode(job.spec, duties):
        return proposed(job, plan)
    job = added_tasks.with_early_baseline(job)
    return added_tasks.add(job, PlanTask(id="plan", instruction="Plan the job."))


def proposed(job: JobRecord, plan: Plan) -> JobRecord:
    return adopted(job, plan).but(proposal=plan if job.spec.approve else None)


def adopted(job: JobRecord, plan: Plan) -> JobRecord:
    job = _without_outdated_tasks(job)
    kept = graph.work(job.tasks)
    planned, renamed = candidates.grouped(plan, [_task_for(spec, job.submission) for spec in plan.tasks], job)
    job = with_tasks(job, *(task for task in planned if not _is_done(task, kept.get(task.id))))
    # A finished task that is planned again with a change runs again, and so does all that was built on it.
    replaced = [old for old in kept.values() if job.tasks[old.id] is not old]
    job = redo(job, (job.tasks[old.id].but(carry_on_from=_own_files(old)) for old in replaced))
    for old in (old for old in replaced if job.tasks[old.id].kind == "choose"):
        attempts = candidates.attempts_of(job.tasks[old.id], job.tasks)
        job = put(job, *(each.but(carry_on_from=_own_files(old)) for each in attempts))
    job = added_tasks.with_checks(candidates.without_orphans(job), default_role=plan.tasks[0].role)
    named = plan.answer or (() if kept else _obvious_answer(plan, job.submission))
    job = job.but(answer_from=tuple(renamed.get(name, name) for name in named), plans=job.plans + 1)
    if job.answer_from and (not job.spec.output or outcomes.can_give_output(job)):
        return job
    name, needs = added_tasks.free_id(job, "answer"), added_tasks.answer_needs(job)
    job = added_tasks.add(job, AnswerTask(id=name, instruction="Write the answer.", needs=needs))
    return job.but(answer_from=job.answer_from or (name,))


def kept_by_a_new_plan(job: JobRecord) -> dict[str, TaskRecord]:
    """Returns the finished work that no gate has turned down, and that rests only on such work."""
    work = graph.work(job.tasks)
    lost = [
        name
        for name, task in work.items()
        if not graph.is_settled(task) or graph.objects(task) or (task.gate and task.definition.added)
    ]
    lost += [
        judged.id
        for gate in (work[name] for name in lost)
        if gate.gate and gate.state != "pending" and graph.says_revise(gate.latest)
        for judged in graph.judged_by(gate, job.tasks)
    ]
    gone = {*lost, *graph.descendants(lost, work)}
    # Candidates and blind testers go with the task that chooses among them.
    gone |= {need for name in gone for need in work[name].needs if work[need].feeds_a_choice}
    return {name: task for name, task in work.items() if name not in gone}


def open_to_a_new_plan(job: JobRecord) -> dict[str, TaskRecord]:
    """Returns the kept tasks that a new plan may name in its needs."""
    return {name: task for name, task in kept_by_a_new_plan(job).items() if not task.feeds_a_choice}


def _obvious_answer(plan: Plan, submission: Submission) -> tuple[str, ...]:
    """Returns the task whose own text is the answer, if a model could only restate it."""
    makers = [task.id for task in plan.tasks if not submission.roles[task.role].gate]
    if submission.spec.mode == "auto" and not submission.plan and len(makers) == 1:
        return tuple(makers)
    return (plan.tasks[0].id,) if len(plan.tasks) == 1 else ()


def _task_for(spec: TaskSpec, submission: Submission) -> AnyTask:
    """Decides the kind of a plan's task."""
    shared: dict[str, Any] = {name: value for name, value in spec if name in BaseTask.model_fields}
    if spec.for_each:
        template = _task_for(spec.but(for_each=None), submission)
        assert isinstance(template, AgentTask | ToolTask)  # any other plan is refused
        return ForEachTask(**shared, items=spec.for_each, template=template)
    if spec.tool:
        return ToolTask(**shared, tool=spec.tool, arguments=spec.arguments)
    if spec.tally:
        return TallyTask(**shared)
    if spec.votes_on:
        return VoteTask(**shared, choices=spec.votes_on)
    if spec.blind:
        return BlindTestTask(**shared | {"optional": True})
    if submission.duties.runs_tests(spec.role):
        return TestTask(**shared, advisory=spec.advisory)
    if submission.roles[spec.role].gate:
        return ReviewTask(**shared, advisory=spec.advisory)
    return AgentTask(**shared)


def _is_done(planned: AnyTask, kept: TaskRecord | None) -> bool:
    """Says whether the plan only repeats a task that is finished."""
    if not kept or not set(planned.needs) <= set(kept.needs):
        return False
    return planned.but(needs=kept.needs) == kept.definition


def _own_files(task: TaskRecord) -> tuple[str, ...]:
    commit = commit_of(task.result)
    return (commit,) if commit and task.writes else ()


def _without_outdated_tasks(job: JobRecord) -> JobRecord:
    kept, tasks = kept_by_a_new_plan(job), {}
    for name, task in job.tasks.items():
        if name in kept or task.retired or task.kind in ("continue", "plan", "baseline"):
            tasks[name] = task
        elif task.serial:  # its rounds have journals, whose names must not be used again
            state = "skipped" if task.state == "pending" else task.state
            tasks[name] = task.needing().but(retired=True, state=state, question=None)
    # A finished task has no more use for its subtasks, which are retired or gone by now.
    return job.but(
        tasks={name: task.but(subtasks={}) if task.subtasks else task for name, task in tasks.items()}
    )
