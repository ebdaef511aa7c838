"""The tasks that the scheduler adds to a plan: gates, review panels, runs of the tests and merges."""

from itertools import count

from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.tasks import AnyTask, BaselineTask, MergeTask, ReviewTask, TestTask, VerifyTask
from rolecall_manager.scheduler import graph
from rolecall_manager.scheduler.transitions import put, with_tasks

_CONCERNS = {
    "security": "what an attacker or bad input could do, and what could leak",
    "performance": "time and memory at realistic sizes",
    "style": "clarity, naming and fit with what is around it",
}
_ARBITER = (
    "You are the arbiter of a review panel. Merge its points into one verdict. Where points conflict,"
    f" they rank in this order: {', '.join(_CONCERNS)}."
)


def add(job: JobRecord, task: AnyTask) -> JobRecord:
    """Adds a task of the scheduler's own, under another id if its id is taken."""
    return with_tasks(job, task.but(id=free_id(job, task.id), added=True))


def free_id(job: JobRecord, wanted: str) -> str:
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name not in job.tasks or job.tasks[name].retired)


def with_checks(job: JobRecord, default_role: str) -> JobRecord:
    """Adds what checks a new plan's work. `default_role` runs the tests if no task changes files."""
    is_planners = job.find("plan") and not job.submission.plan  # a user's own plan gets no gates unasked
    duties = job.submission.duties
    if is_planners and duties.test and _unchecked(job, _changes(job), duties.test):
        instruction = "Test that the change does what the goal asks."
        job = _add_last(job, TestTask(id="_test", role=duties.test, instruction=instruction))
    if duties.review:
        if is_planners and _needs_review(job, duties.review):
            job = _with_review(job, duties.review)
        job = _with_reviews_of_criteria(job, duties.review)
        job = _with_panels(job, duties.review) if job.spec.panel else job
    return with_test_runs(job, default_role)


def with_baseline(job: JobRecord, role: str) -> JobRecord:
    baseline = BaselineTask(id="_baseline", role=role, instruction="Run the tests before any change.")
    return job if job.find("baseline") else add(job, baseline)


def with_early_baseline(job: JobRecord) -> JobRecord:
    """Has the user's own commands tried first, so that a wrong one is found before the planner is paid."""
    duties, testing = job.submission.duties, job.spec.testing
    return with_baseline(job, duties.test or duties.develop) if testing.names_commands else job


def with_merge(job: JobRecord, blocked: TaskRecord, conflict: str) -> JobRecord:
    """Puts a merge task between `blocked` and the changes that it could not merge."""
    name = free_id(job, f"_merge-{len(job.tasks)}")
    instruction = f"{conflict} Resolve each conflict so that both changes work, and remove the markers."
    role = job.submission.duties.merge
    job = add(job, MergeTask(id=name, role=role, instruction=instruction, needs=blocked.needs))
    # The merge takes in the blocked task's own earlier changes too, as they may be in the conflict.
    merge = job.tasks[name].but(carry_on_from=blocked.carry_on_from)
    return put(
        job, merge, blocked.needing(*blocked.needs, name).but(state="pending", round=blocked.round + 1)
    )


def _needs_review(job: JobRecord, role: str) -> bool:
    checks_everything = job.spec.mode == "team" or job.spec.panel
    is_any_unchecked = checks_everything and _unchecked(job, list(graph.work(job.tasks)))
    return bool(is_any_unchecked or _unchecked(job, _changes(job), role))


def _with_review(job: JobRecord, role: str) -> JobRecord:
    return _add_last(
        job, ReviewTask(id="_review", role=role, instruction="Review the work against the goal.")
    )


def _with_reviews_of_criteria(job: JobRecord, role: str) -> JobRecord:
    with_criteria = [name for name, task in graph.work(job.tasks).items() if task.definition.accept]
    instruction = "Review the work against its acceptance criteria."
    for name in _unchecked(job, with_criteria):
        job = add(job, ReviewTask(id=f"_review-of-{name}", role=role, instruction=instruction, needs=(name,)))
    return job


def _with_panels(job: JobRecord, role: str) -> JobRecord:
    """Puts three reviewers before each review, which becomes their arbiter."""

    def reviews() -> list[TaskRecord]:
        tasks = graph.work(job.tasks).values()
        return [task for task in tasks if (task.kind, task.role, task.state) == ("review", role, "pending")]

    job = job if reviews() else _with_review(job, role)
    for review in reviews():
        panel = []
        for concern, meaning in _CONCERNS.items():
            panel.append(free_id(job, f"_{review.id.lstrip('_')}-{concern}"))
            instruction = f"{review.definition.instruction} Judge {concern} alone: {meaning}."
            job = add(job, review.definition.but(id=panel[-1], instruction=instruction, advisory=True))
        arbiter = review.definition.but(instruction=_ARBITER, needs=(*review.needs, *panel))
        job = put(job, review.but(definition=arbiter))
    return job


def with_test_runs(job: JobRecord, default_role: str) -> JobRecord:
    """The runs go to a role that the plan uses anyway, so that they need no other kind of worker."""
    # Retired tasks count, or a planner could make failing tests go away by planning no change.
    writers = [task.role for task in job.tasks.values() if task.writes]
    tester, testing = job.submission.duties.test, job.spec.testing
    role = tester if tester and tester in writers else (writers or [default_role])[0]
    if testing.names_commands or (writers and job.spec.snapshot):
        job = with_baseline(job, role)
    if (writers or testing.test) and not job.find("verify"):
        job = _add_last(
            job, VerifyTask(id="_verify", role=role, instruction="Run the tests on the final files.")
        )
    return job


def _changes(job: JobRecord) -> list[str]:
    return [name for name, task in graph.work(job.tasks).items() if task.writes]


def _unchecked(job: JobRecord, names: list[str], role: str | None = None) -> list[str]:
    """Returns those of the tasks that have no gate after them, or none of this role."""
    work = graph.work(job.tasks)
    gates = [name for name, task in work.items() if graph.decides(task) and role in (None, task.role)]
    checked = set(graph.ancestors(gates, work))
    return [name for name in names if name not in checked and not work[name].gate]


def _add_last(job: JobRecord, task: AnyTask) -> JobRecord:
    return add(job, task.but(needs=tuple(graph.leaves(graph.work(job.tasks)))))
