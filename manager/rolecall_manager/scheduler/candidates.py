"""A change with candidates is a group of tasks: the attempts, any blind testers, and one that chooses.

Only the choosing task is seen from outside the group, so the other rules treat it as the change itself.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import count

from rolecall.protocol.choices import Candidate
from rolecall.protocol.job_spec import Submission
from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.plans import Plan, TaskSpec
from rolecall.protocol.task_results import choice_of, commit_of
from rolecall.protocol.tasks import AgentTask, AnyTask, BaseTask, CandidateTask, ChooseTask, ForEachTask
from rolecall.text import one_line
from rolecall_manager.scheduler import graph
from rolecall_manager.scheduler.transitions import next_round, put


def grouped(plan: Plan, tasks: Sequence[AnyTask], job: JobRecord) -> tuple[list[AnyTask], dict[str, str]]:
    """Returns the plan's tasks with their groups, and the id that now stands for each change."""
    submission, specs = job.submission, {spec.id: spec for spec in plan.tasks}
    judged = {spec.id: plan.changes_judged_by(spec, submission.roles)[0] for spec in plan.tasks if spec.blind}
    sizes = {spec.id: _size(spec, submission) for spec in plan.tasks}
    renamed = {change: f"_choose-{change}" for change in judged.values() if not sizes[change]}
    inside = {change: {change, *plan.before(specs[change])} for change in judged.values()}

    def rewired(task: str, needs: Sequence[str]) -> Iterator[str]:
        """A task that needs a blind tester needs the change that it judges, unless it comes before that."""
        pending, seen = list(needs), set()
        for need in pending:
            if need not in judged:
                yield renamed.get(need, need)
            elif need not in seen:
                seen.add(need)
                pending += [*specs[need].needs, *([] if task in inside[judged[need]] else [judged[need]])]

    by_id = {
        task.id: task.but(needs=tuple(dict.fromkeys(rewired(task.id, task.needs)))) if judged else task
        for task in tasks
    }
    taken = {*specs, *(name for name, task in graph.work(job.tasks).items() if not task.feeds_a_choice)}
    expanded: list[AnyTask] = []
    for name, task in by_id.items():
        testers = [by_id[tester].but(needs=task.needs) for tester, change in judged.items() if change == name]
        if testers or (sizes[name] and isinstance(task, AgentTask)):
            ids = attempt_ids(name, 1, sizes[name], taken) if sizes[name] else [name]
            attempts = [attempt(task, each, number, submission) for number, each in enumerate(ids, 1)]
            members = [*attempts, *testers]
            expanded += [*members, chooser(task, renamed.get(name, name), members, submission)]
        elif isinstance(task, ForEachTask):
            expanded.append(task.but(template=task.template.but(needs=task.needs)))
        elif name not in judged:
            expanded.append(task)
    return expanded, renamed


def attempt_ids(change: str, first: int, last: int, taken: Collection[str]) -> list[str]:
    free = (name for number in count(first) if (name := f"{change}.{number}") not in taken)
    return [next(free) for _ in range(first, last + 1)]


def attempt(change: BaseTask, name: str, number: int, submission: Submission) -> CandidateTask:
    models = (change.model, *submission.spec.candidate_models)
    own = {"id": name, "number": number, "model": models[(number - 1) % len(models)], "optional": True}
    return CandidateTask(**change.model_dump(include=set(BaseTask.model_fields)) | own)


def chooser(change: BaseTask, name: str, members: Sequence[BaseTask], submission: Submission) -> ChooseTask:
    """It runs on a reviewer's worker if there may be a disagreement to judge."""
    has_rivals = sum(isinstance(member, CandidateTask) for member in members) > 1
    judge = submission.duties.review if has_rivals else None
    return ChooseTask(
        **change.model_dump(include={"instruction", "accept", "optional", "added"}),
        id=name,
        stands_for=change.id,
        role=judge or change.role,
        judges=judge is not None,
        needs=tuple(member.id for member in members),
    )


def attempts_of(choice: TaskRecord, tasks: graph.Tasks) -> list[TaskRecord]:
    return [tasks[name] for name in choice.needs if tasks[name].kind != "blind_test"]


def contenders_of(choice: TaskRecord, tasks: graph.Tasks) -> list[TaskRecord]:
    return [task for task in attempts_of(choice, tasks) if not (task.is_dropped or task.set_aside)]


def choice_fed_by(task: TaskRecord, tasks: graph.Tasks) -> TaskRecord | None:
    return next((each for each in tasks.values() if each.kind == "choose" and task.id in each.needs), None)


def is_last_attempt(task: TaskRecord, tasks: graph.Tasks) -> bool:
    """Says whether the change would have no candidate left without this one."""
    choice = choice_fed_by(task, tasks) if task.kind == "candidate" else None
    return bool(choice and all(each.id == task.id for each in contenders_of(choice, tasks)))


def line_up(job: JobRecord, choice: TaskRecord) -> tuple[Candidate, ...]:
    """Lists the candidates. Only those that have had the latest feedback are in the running."""
    attempts, before = attempts_of(choice, job.tasks), choice_of(choice.latest)
    earlier = {row.task: row for row in before.candidates} if before else {}

    def heard(task: TaskRecord) -> int:
        return sum(statement.is_correction for statement in job.said[: task.told])

    most_heard = max(map(heard, contenders_of(choice, job.tasks)), default=0)

    def row(task: TaskRecord) -> Candidate:
        bare = Candidate(task=task.id, model=job.model_of(task), commit=commit_of(task.result))
        if not task.result:
            return bare.but(left_out=f"Its task failed. {one_line(task.error or '', 300)}")
        if task.set_aside or heard(task) < most_heard:
            return earlier.get(task.id, bare).but(left_out="Another candidate has had later feedback.")
        return bare

    return tuple(map(row, attempts))


def blind_tests_among(job: JobRecord, task: TaskRecord) -> tuple[str, str] | None:
    """Returns a chosen candidate's commit without the blind tests and with them, if it goes on from that."""
    choice = choice_fed_by(task, job.tasks) if task.carry_on_from else None
    result = choice.latest if choice else None
    rows = made.candidates if (made := choice_of(result)) and made.chosen == task.id else ()
    own, handed_on = next((row.commit for row in rows if row.task == task.id), None), commit_of(result)
    return (own, handed_on) if own and handed_on and own != handed_on else None


def with_feedback_passed_on(job: JobRecord) -> JobRecord:
    """Gives what was sent back to a choosing task to its chosen candidate, or to all if it has none yet."""
    for task in job.tasks.values():
        if task.kind == "choose" and task.state == "pending" and task.feedback and not task.error:
            attempts = contenders_of(task, job.tasks)
            choice = choice_of(task.latest)
            hearers = [each for each in attempts if choice and each.id == choice.chosen] or attempts
            job = put(
                job,
                *(each.but(set_aside=True) for each in attempts if each not in hearers),
                *(_with_feedback_of(task, each, is_alone=len(hearers) == 1) for each in hearers),
                task.but(feedback=(), carry_on_from=(), clean_start=False),
            )
    return job


def with_blind_tests_up_to_date(job: JobRecord) -> JobRecord:
    """Has a blind tester start again if it has missed a correction, and its tests are yet to be used."""
    choices = (task for task in graph.work(job.tasks).values() if task.kind == "choose")
    members = (job.tasks[name] for choice in choices if choice.state == "pending" for name in choice.needs)
    outdated = (
        task
        for task in members
        if task.kind == "blind_test"
        and task.result
        and any(said.is_correction for said in job.said[task.told :])
    )
    return put(job, *(next_round(task).but(told=len(job.said)) for task in outdated))


def without_orphans(job: JobRecord) -> JobRecord:
    """Retires the members of groups whose choosing task a new plan has replaced."""
    needed = {need for task in graph.work(job.tasks).values() for need in task.needs}
    orphans = (task for task in graph.work(job.tasks).values() if task.feeds_a_choice)
    return put(job, *(task.needing().but(retired=True) for task in orphans if task.id not in needed))


def _with_feedback_of(choice: TaskRecord, task: TaskRecord, is_alone: bool) -> TaskRecord:
    own = () if choice.clean_start else tuple(filter(None, [commit_of(task.latest)]))
    return next_round(task).but(
        error=None,
        feedback=choice.feedback,
        clean_start=choice.clean_start,
        carry_on_from=(choice.carry_on_from if is_alone else ()) or own,
        told=max(task.told, choice.told),
    )


def _size(spec: TaskSpec, submission: Submission) -> int:
    """Returns how many candidates the task starts with, or 0 if it is a plain task."""
    most, models = submission.spec.candidates, len(submission.spec.candidate_models)
    if spec.when or spec.for_each:
        return 0
    if spec.candidates:
        return min(spec.candidates, most or spec.candidates)
    most = most or models + 1
    is_widened_later = submission.spec.mode == "auto" and not submission.plan
    return most if most > 1 and spec.makes_a_change(submission.roles) and not is_widened_later else 0
