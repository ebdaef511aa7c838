"""`auto` starts a change with one developer, and adds to the team only when the evidence calls for it.

Each addition is made once. Most are optional, so that one which finds the budget spent costs the job nothing.
"""

from rolecall.protocol.choices import USUAL_CANDIDATES
from rolecall.protocol.evidence import Check
from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.task_results import CheckedResult, check_of, choice_of
from rolecall.protocol.tasks import AnyTask, BlindTestTask, ChooseTask, ReviewTask, TaskKind, TestTask
from rolecall_manager.scheduler import added_tasks, candidates, gates, graph
from rolecall_manager.scheduler.transitions import next_round, put, redo, with_tasks


def widened(job: JobRecord) -> JobRecord:
    if job.spec.mode != "auto" or job.submission.plan or job.proposal or job.fallback:
        return job
    for rule in (_with_tester_from_the_start, _with_rivals, _with_tester_after_all, _with_reviewer):
        job = rule(job)
    return job


def _with_tester_from_the_start(job: JobRecord) -> JobRecord:
    """If none of the user's tests fails, none can show that the change works."""
    change, baseline, run = added_tasks.sole_change(job), job.find("baseline"), job.baseline
    if not (change and baseline and baseline.result) or _has(job, "test", "blind_test"):
        return job
    if not (run and run.found_tests):
        return _with_sighted_tester(job)  # with no tests to follow, a blind one could only guess at names
    return job if run.status and not job.spec.testing.tolerate_failing else _with_blind_tester(job, change)


def _with_rivals(job: JobRecord) -> JobRecord:
    """More attempts are made if a change keeps failing, or if it and its blind tester disagree."""
    for gate, work in gates.objections(job):
        keeps_failing = len(work) == 1 and work[0].revisions >= min(1, job.spec.rounds)
        if isinstance(gate.result, CheckedResult) and keeps_failing and _may_have_rivals(job, work[0]):
            job = _with_attempts(job, work[0], is_turned_down=True)
            change = added_tasks.sole_change(job)
            return _with_blind_tester(job, change) if change and not _has(job, "test", "blind_test") else job
    change = added_tasks.sole_change(job)
    choice = choice_of(change.result) if change and not change.revisions else None
    if change and choice and choice.candidates[0].failed and _may_have_rivals(job, change):
        return _with_attempts(job, change, is_turned_down=False)
    return job


def _with_tester_after_all(job: JobRecord) -> JobRecord:
    check = _passed(job)
    if not check or check.verified or _has(job, "test"):
        return job
    is_covered = check.is_green and not (check.unexercised or check.unmeasured)
    return job if is_covered else _with_sighted_tester(job)


def _with_reviewer(job: JobRecord) -> JobRecord:
    check, role = _passed(job), job.submission.duties.review
    if not (check and role) or _has(job, "review") or not (doubts := _doubts(job, check)):
        return job
    instruction = f"Review the work against the goal. You are asked because {' and '.join(doubts)}."
    review = ReviewTask(id="_review", role=role, instruction=instruction, optional=True)
    return added_tasks.with_answer_last(added_tasks.add_last(job, review))


def _doubts(job: JobRecord, check: Check) -> list[str]:
    doubts = {
        "none of the user's own tests shows that it works": all(
            test.owner != "user" for test in check.deciding
        ),
        "no test runs some of the changed lines": check.unexercised,
        "it has side effects": check.side_effects,
        "it took several candidates": any(len(choice.candidates) > 1 for choice in job.choices),
    }
    return [doubt for doubt, holds in doubts.items() if holds]


def _passed(job: JobRecord) -> Check | None:
    """Returns what the final tests said, if they have passed a change that no plan has given gates."""
    verify = job.find("verify")
    check = check_of(verify.result) if verify and job.files and added_tasks.sole_change(job) else None
    return check if check and not check.problems else None


def _has(job: JobRecord, *kinds: TaskKind) -> bool:
    return any(map(job.find, kinds))


def _most(job: JobRecord) -> int:
    return job.spec.candidates or max(USUAL_CANDIDATES, len(job.spec.candidate_models) + 1)


def _may_have_rivals(job: JobRecord, change: TaskRecord) -> bool:
    is_single = change.kind == "choose" and len(candidates.attempts_of(change, job.tasks)) == 1
    is_open = change.state == "finished" and not graph.unfolds(job.tasks)
    return _most(job) > 1 and is_open and (change.kind == "agent" or is_single)


def _with_attempts(job: JobRecord, change: TaskRecord, is_turned_down: bool) -> JobRecord:
    job, choice = _as_group(job, change)
    first = candidates.attempts_of(choice, job.tasks)[0]
    assert isinstance(choice.definition, ChooseTask)
    ids = candidates.attempt_ids(choice.definition.stands_for, 2, _most(job), job.tasks)
    rivals = [
        candidates.attempt(first.definition, name, number, job.submission).but(added=True)
        for number, name in enumerate(ids, 2)
    ]
    return _with_members(put(job, first.but(set_aside=is_turned_down)), choice, *rivals)


def _with_blind_tester(job: JobRecord, change: TaskRecord) -> JobRecord:
    if not (role := job.submission.duties.test):
        return job
    job, choice = _as_group(job, change)
    tester = BlindTestTask(
        id=added_tasks.free_id(job, "_test"),
        role=role,
        instruction=added_tasks.TEST_INSTRUCTION,
        needs=candidates.attempts_of(choice, job.tasks)[0].needs,
        optional=True,
        added=True,
    )
    return _with_members(job, choice, tester)


def _with_sighted_tester(job: JobRecord) -> JobRecord:
    verify, role = job.find("verify"), job.submission.duties.test
    if not (verify and role):
        return job
    name = added_tasks.free_id(job, "_test")
    job = added_tasks.add(
        job, TestTask(id=name, role=role, instruction=added_tasks.TEST_INSTRUCTION, needs=verify.needs)
    )
    return added_tasks.with_answer_last(redo(put(job, verify.needing(name)), [job.tasks[name]]))


def _as_group(job: JobRecord, change: TaskRecord) -> tuple[JobRecord, TaskRecord]:
    """Makes the task the first candidate, and puts one that chooses between it and all that needs it."""
    if change.kind == "choose":
        return job, change
    name = added_tasks.free_id(job, f"_choose-{change.id}")
    first = candidates.attempt(change.definition, change.id, 1, job.submission)

    def renamed(ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name if each == change.id else each for each in ids)

    later = (task.needing(*renamed(task.needs)) for task in job.tasks.values() if change.id in task.needs)
    job = put(job, *later, change.but(definition=first)).but(answer_from=renamed(job.answer_from))
    job = with_tasks(job, candidates.chooser(change.definition, name, [first], job.submission))
    choice = job.tasks[name].but(revisions=change.revisions)
    return put(job, choice), choice


def _with_members(job: JobRecord, choice: TaskRecord, *new: AnyTask) -> JobRecord:
    assert isinstance(choice.definition, ChooseTask)
    members = [*(job.tasks[name].definition for name in choice.needs), *new]
    role = candidates.attempts_of(choice, job.tasks)[0].role
    change = choice.definition.but(id=choice.definition.stands_for, role=role)
    choice = choice.but(definition=candidates.chooser(change, choice.id, members, job.submission))
    job = redo(with_tasks(job, *new), [next_round(choice) if choice.serial else choice])
    return added_tasks.with_answer_last(job)
