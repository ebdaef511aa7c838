"""The tasks that the scheduler adds to a plan: gates, review panels, runs of the tests and merges."""

from itertools import count

from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.tasks import AnyTask, BaselineTask, MergeTask, ReviewTask, TestTask, VerifyTask
from rolecall_manager.scheduler import candidates, graph, patterns
from rolecall_manager.scheduler.transitions import next_round, put, with_tasks

TEST_INSTRUCTION = "Test that the change does what the goal asks."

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


def add_last(job: JobRecord, task: AnyTask) -> JobRecord:
    return add(job, task.but(needs=tuple(graph.leaves(graph.work(job.tasks)))))


def free_id(job: JobRecord, wanted: str) -> str:
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name not in job.tasks or job.tasks[name].retired)


def with_checks(job: JobRecord, default_role: str) -> JobRecord:
    """Adds what checks a new plan's work. `default_role` runs the tests if no task changes files."""
    # A user's own plan gets no gates unasked.
    needs_gates = job.find("plan") and not (job.submission.plan or sole_change(job))
    duties = job.submission.duties
    if needs_gates and duties.test and _unchecked(job, _without_blind_tester(job), duties.test):
        job = add_last(job, TestTask(id="_test", role=duties.test, instruction=TEST_INSTRUCTION))
    if duties.review:
        if needs_gates and _needs_review(job, duties.review):
            job = _with_review(job, duties.review)
        job = _with_reviews_of_criteria(job, duties.review)
        job = _with_panels(job, duties.review) if job.spec.panel else job
    return with_test_runs(job, default_role)


def sole_change(job: JobRecord) -> TaskRecord | None:
    """Returns the one change of a job that spends by evidence. Its gates are added when they are needed."""
    spec, work = job.spec, graph.work(job.tasks)
    if spec.mode != "auto" or job.submission.plan or not spec.snapshot:
        return None
    changes = [work[name] for name in _changes(job) if not work[name].gate]
    has_own_gates = any(task.gate and not task.definition.added for task in work.values())
    if has_own_gates or graph.unfolds(job.tasks) or len(changes) != 1 or changes[0].definition.optional:
        return None
    return changes[0] if changes[0].kind in ("agent", "choose") else None


def answer_needs(job: JobRecord) -> tuple[str, ...]:
    work = graph.work(job.tasks).values()
    return tuple(task.id for task in work if task.kind != "merge" and not task.feeds_a_choice)


def with_answer_last(job: JobRecord) -> JobRecord:
    """Has the task that writes the answer wait for work that was added after it."""
    if not (answer := job.find("answer")):
        return job
    answer = answer.needing(*answer_needs(job))
    return put(job, next_round(answer) if answer.serial else answer)


def with_baseline(job: JobRecord, role: str) -> JobRecord:
    baseline = BaselineTask(id="_baseline", role=role, instruction="Run the tests before any change.")
    return job if job.find("baseline") else add(job, baseline)


def with_early_baseline(job: JobRecord) -> JobRecord:
    """Runs the tests before the planner is paid: a command may be wrong, or a failure the whole plan."""
    duties = job.submission.duties
    is_early = job.spec.testing.names_commands or patterns.may_be_a_simple_fix(job.spec)
    return with_baseline(job, duties.test or duties.develop) if is_early else job


def with_merge(job: JobRecord, blocked: TaskRecord, conflict: str) -> JobRecord:
    """Puts a merge task between `blocked` and the changes that it could not merge."""
    name = free_id(job, f"_merge-{len(job.tasks)}")
    instruction = f"{conflict} Resolve each conflict so that both changes work, and remove the markers."
    role = job.submission.duties.merge
    job = add(job, MergeTask(id=name, role=role, instruction=instruction, needs=blocked.needs))
    # The merge takes in the blocked task's own earlier changes too, as they may be in the conflict.
    merge = job.tasks[name].but(carry_on_from=blocked.carry_on_from)
    group = candidates.choice_fed_by(blocked, job.tasks) if blocked.feeds_a_choice else None
    members = (job.tasks[each] for each in (group.needs if group else ()))
    waiting = [blocked, *(each for each in members if each.state == "queued" and each.id != blocked.id)]
    return put(
        job,
        merge,
        *(
            each.needing(*each.needs, name).but(state="pending", round=each.round + 1, subtasks={})
            for each in waiting
        ),
    )


def _needs_review(job: JobRecord, role: str) -> bool:
    checks_everything = job.spec.mode == "team" or job.spec.panel
    is_any_unchecked = checks_everything and _unchecked(job, list(graph.work(job.tasks)))
    return bool(is_any_unchecked or _unchecked(job, _changes(job), role))


def _with_review(job: JobRecord, role: str) -> JobRecord:
    return add_last(job, ReviewTask(id="_review", role=role, instruction="Review the work against the goal."))


def _with_reviews_of_criteria(job: JobRecord, role: str) -> JobRecord:
    work = graph.work(job.tasks).values()
    with_criteria = [task.id for task in work if task.definition.accept and not task.feeds_a_choice]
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
    writers = [task.role for task in job.tasks.values() if task.writes and task.kind != "choose"]
    tester, testing = job.submission.duties.test, job.spec.testing
    role = tester if tester and tester in writers else (writers or [default_role])[0]
    if testing.names_commands or (writers and job.spec.snapshot):
        job = with_baseline(job, role)
    if (writers or testing.test) and not job.find("verify"):
        job = add_last(
            job, VerifyTask(id="_verify", role=role, instruction="Run the tests on the final files.")
        )
    return job


def _changes(job: JobRecord) -> list[str]:
    return [name for name, task in graph.work(job.tasks).items() if task.writes and not task.feeds_a_choice]


def _without_blind_tester(job: JobRecord) -> list[str]:
    return [
        name
        for name in _changes(job)
        if all(job.tasks[need].kind != "blind_test" for need in job.tasks[name].needs)
    ]


def _unchecked(job: JobRecord, names: list[str], role: str | None = None) -> list[str]:
    """Returns those of the tasks that have no gate after them, or none of this role."""
    work = graph.work(job.tasks)
    gates = [name for name, task in work.items() if graph.decides(task) and role in (None, task.role)]
    checked = set(graph.ancestors(gates, work))
    return [name for name in names if name not in checked and not work[name].gate]
