"""Taking on a plan: its own tasks, and around them those that check the work and write the answer."""

from rolecall.protocol.jobs import Job, JobSpec, Task
from rolecall.protocol.plans import AFTER, ANSWER, BASELINE, MERGE, PLAN, VERIFY, Plan, TaskSpec
from rolecall.protocol.roles import DEVELOPER, MANAGER, REVIEWER, TESTER
from rolecall_manager.scheduler import graph, patterns
from rolecall_manager.scheduler.transitions import again, put


def opened(job: Job) -> Job:
    if job.spec.after and not job.spec.past:
        return with_own_task(job, AFTER, "Take up from the earlier job.")
    if plan := job.submission.plan or patterns.plan_of_mode(job.spec):
        return proposed(job, plan)
    if _names_commands(job.spec):  # so that a wrong one is found before the planner is paid
        job = _with_baseline(job, TESTER)
    return with_own_task(job, PLAN, "Plan the job.")


def proposed(job: Job, plan: Plan) -> Job:
    return adopted(job, plan).but(proposal=plan if job.spec.approve else None)


def adopted(job: Job, plan: Plan) -> Job:
    """In place of what is unfinished of any earlier plan."""
    job = _cleared(job)
    kept = graph.work(job.tasks)
    job = _with_tasks(job, *(spec for spec in plan.tasks if spec.id not in kept))
    if PLAN in job.tasks and not job.submission.plan:
        job = _with_gates(job)
    job = _with_reviews_of_criteria(job)
    if job.spec.panel:
        job = _with_panels(job)
    job = _with_test_runs(job, plan)
    is_whole = len(plan.tasks) == 1 and not kept
    answer_from = plan.answer or (plan.tasks[0].id if is_whole else ANSWER,)
    if answer_from == (ANSWER,):
        job = with_own_task(job, ANSWER, "Write the answer.", *graph.work(job.tasks))
    return job.but(answer_from=answer_from, plans=job.plans + 1)


def standing(job: Job) -> dict[str, Task]:
    """What a new plan keeps: finished work that no gate has turned down, on foundations that stand."""
    work = graph.work(job.tasks)
    fallen = [
        name
        for name, task in work.items()
        if not graph.is_settled(task) or graph.objects(task) or (task.gate and name.startswith("_"))
    ]
    refusals = [task for task in work.values() if task.gate and task.deliverable and task.id in fallen]
    fallen += [
        judged.id
        for gate in refusals
        if gate.state != "pending" and gate.deliverable and gate.deliverable.verdict == "revise"
        for judged in graph.judged_by(gate, job.tasks)
    ]
    gone = {*fallen, *graph.descendants(fallen, work)}
    return {name: task for name, task in work.items() if name not in gone}


def with_merge(job: Job, blocked: Task, conflict: str) -> Job:
    """Puts a developer's task between `blocked` and the changes that it could not merge."""
    name = f"{MERGE}-{_next_position(job)}"
    instruction = f"{conflict} Resolve each conflict so that both changes work, and remove the markers."
    job = _with_tasks(
        job, TaskSpec(id=name, role=DEVELOPER, instruction=instruction, needs=blocked.spec.needs)
    )
    # The merge takes in the blocked task's own earlier changes too, as they may be in the conflict.
    merge = job.tasks[name].but(carry_on_from=blocked.carry_on_from)
    spec = blocked.spec.but(needs=(*blocked.spec.needs, name))
    return put(job, merge, blocked.but(spec=spec, state="pending", round=blocked.round + 1))


def with_own_task(job: Job, name: str, instruction: str, *needs: str) -> Job:
    return _with_tasks(job, TaskSpec(id=name, role=MANAGER, instruction=instruction, needs=needs))


def _cleared(job: Job) -> Job:
    kept, tasks = standing(job), {}
    for name, task in job.tasks.items():
        if name in kept or task.retired or name in (AFTER, PLAN, BASELINE):
            tasks[name] = task
        elif task.serial:  # its rounds have journals, whose names must not be used again
            state = "skipped" if task.state == "pending" else task.state
            tasks[name] = task.but(retired=True, state=state, question=None, spec=task.spec.but(needs=()))
    return job.but(tasks=tasks)


def _with_tasks(job: Job, *specs: TaskSpec) -> Job:
    tasks, position = [], _next_position(job)
    for place, spec in enumerate(specs, position):
        card = job.submission.roles.get(spec.role)
        gate, writes = (card.gate and not spec.tool, card.writes) if card else (False, False)
        if spec.id in (BASELINE, VERIFY):
            gate = writes = spec.id == VERIFY
        task = Task(spec=spec, position=place, gate=gate, writes=writes)
        if old := job.tasks.get(spec.id):
            task = task.but(
                position=old.position,
                serial=old.serial,
                round=again(old).round if old.serial else 1,
                lessons=old.lessons,
            )
        tasks.append(task)
    return put(job, *tasks)


def _with_gates(job: Job) -> Job:
    """A planner may forget to have the work checked. A user's own plan is left as written."""
    work = graph.work(job.tasks)
    changes = [name for name, task in work.items() if task.writes and not task.gate]
    if _unchecked(job, changes, TESTER):
        job = _after_everything(job, "_test", TESTER, "Test that the change does what the goal asks.")
    needs_gate = job.spec.mode == "team" or job.spec.panel
    if _unchecked(job, changes, REVIEWER) or (needs_gate and _unchecked(job, list(work))):
        job = _after_everything(job, "_review", REVIEWER, "Review the work against the goal.")
    return job


def _with_reviews_of_criteria(job: Job) -> Job:
    with_criteria = [name for name, task in graph.work(job.tasks).items() if task.spec.accept]
    instruction = "Review the work against its acceptance criteria."
    reviews = [
        TaskSpec(id=f"_review-of-{name}", role=REVIEWER, instruction=instruction, needs=(name,))
        for name in _unchecked(job, with_criteria)
    ]
    return _with_tasks(job, *reviews)


def _with_panels(job: Job) -> Job:
    def reviews() -> list[Task]:
        tasks = graph.work(job.tasks).values()
        return [
            task for task in tasks if task.spec.role == REVIEWER and task.gate and task.state == "pending"
        ]

    if not reviews():
        job = _after_everything(job, "_review", REVIEWER, "Review the work against the goal.")
    for review in reviews():
        *panel, arbiter = patterns.panel_for(review.spec)
        job = put(_with_tasks(job, *panel), review.but(spec=arbiter))
    return job


def _with_test_runs(job: Job, plan: Plan) -> Job:
    """They go on a queue that the plan uses anyway, so that they need no other kind of worker."""
    # Retired tasks count, or a planner could make failing tests go away by planning no change.
    writers = [task.spec.role for task in job.tasks.values() if task.writes]
    role = TESTER if TESTER in writers else (writers or [plan.tasks[0].role])[0]
    if _names_commands(job.spec) or (writers and job.spec.snapshot):
        job = _with_baseline(job, role)
    if writers or job.spec.testing.test:
        job = _after_everything(job, VERIFY, role, "Run the tests on the final files.")
    return job


def _unchecked(job: Job, names: list[str], role: str | None = None) -> list[str]:
    """Those of the tasks that have no gate after them, or none of this role."""
    work = graph.work(job.tasks)
    gates = [
        name
        for name, task in work.items()
        if task.gate and not task.spec.advisory and role in (None, task.spec.role)
    ]
    checked = set(graph.ancestors(gates, work))
    return [name for name in names if name not in checked and not work[name].gate]


def _with_baseline(job: Job, role: str) -> Job:
    baseline = TaskSpec(id=BASELINE, role=role, instruction="Run the tests before any change.")
    return job if BASELINE in job.tasks else _with_tasks(job, baseline)


def _after_everything(job: Job, name: str, role: str, instruction: str) -> Job:
    needs = tuple(graph.leaves(graph.work(job.tasks)))
    return _with_tasks(job, TaskSpec(id=name, role=role, instruction=instruction, needs=needs))


def _next_position(job: Job) -> int:
    return max((task.position for task in job.tasks.values()), default=-1) + 1


def _names_commands(spec: JobSpec) -> bool:
    return bool(spec.testing.test or spec.testing.setup)
