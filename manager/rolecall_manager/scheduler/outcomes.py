"""What a job delivers when it ends, whether or not it succeeded."""

from rolecall.citing.answers import AnswerCheck
from rolecall.citing.marks import renumbered
from rolecall.model_names import is_local
from rolecall.protocol.evidence import Check, Unsupported
from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.roles import BUILT_IN_CARDS
from rolecall.protocol.task_results import (
    CandidateResult,
    VerifyResult,
    WorkResult,
    check_of,
    choice_of,
    cited_by,
    output_of,
)
from rolecall.protocol.tasks import ToolTask
from rolecall.text import one_line
from rolecall_manager.scheduler import graph

MAX_UNSUPPORTED = 200


def with_best_files(job: JobRecord, result: WorkResult) -> JobRecord:
    """Keeps the files that did best in the tests. Among equals, or while none is tested, the latest win."""
    commit, check = result.files.commit, check_of(result)
    is_final = isinstance(result, VerifyResult) and result.verdict == "approve"
    is_empty = job.files is not None and commit is None and job.check is not None
    if isinstance(result, CandidateResult) and job.choices:
        return job
    rivals = choice.candidates if (choice := choice_of(result)) else ()
    if (
        is_final
        or any(job.files == row.commit for row in rivals)
        or (_shortfall(check) <= _shortfall(job.check) and not is_empty)
    ):
        return job.but(files=commit, check=check)
    return job


def concluded(job: JobRecord, now: float) -> JobRecord:
    has_succeeded = (job.outcome or job).state == "succeeded"  # a failed delivery takes nothing from the work
    texts, findings = [], job.findings
    unsupported: list[Unsupported] = []
    for heading, task in _answering(job):
        assert task.latest
        text, cited = task.latest.summary, findings if task.kind == "answer" else cited_by(task.latest)
        if findings and not job.files:  # the answer to a change rests on the tests
            check = AnswerCheck(text, cited, findings, job.spec.goal)
            text, unsupported = check.marked(), [*unsupported, *check.unsupported]
        texts.append(heading + (renumbered(text, cited, findings) if findings else text))
    job = job.but(
        ended=now,
        answer="\n\n".join([*texts, *(f"Missing: {gap}" for gap in missing(job))]) or None,
        unsupported=tuple(unsupported[:MAX_UNSUPPORTED]),
        output=output_of(giver.result) if has_succeeded and (giver := giver_of_output(job)) else None,
    )
    return job.but(verified=has_succeeded and _is_verified(job))


def can_give_output(job: JobRecord) -> bool:
    """Says whether the one task that answers can also give the job's output, which saves a model call."""
    task = job.tasks[job.answer_from[0]]
    is_guided = task.role in BUILT_IN_CARDS and is_local(job.model_of(task))
    is_certain = len(job.answer_from) == 1 and not (task.definition.optional or task.definition.when)
    is_last = not any(
        each.kind in ("agent", "tool", "for_each") and task.id in each.needs for each in job.tasks.values()
    )
    return is_certain and is_last and task.kind == "agent" and not (task.writes or task.result or is_guided)


def giver_of_output(job: JobRecord) -> TaskRecord | None:
    return job.find("answer") or (job.tasks[job.answer_from[0]] if len(job.answer_from) == 1 else None)


def answering_tasks(job: JobRecord) -> list[TaskRecord]:
    named = (job.tasks[name] for name in job.answer_from)
    return [each for task in named for each in graph.members_of(task, job.tasks) or [task]]


def _is_verified(job: JobRecord) -> bool:
    if job.files:
        return job.check is not None and job.check.verified
    return bool(job.findings) and all(finding.verified for finding in job.findings) and not job.unsupported


def _answering(job: JobRecord) -> list[tuple[str, TaskRecord]]:
    """Returns the tasks whose text is the answer, with their headings. A job may fail before those."""
    if texts := [("", task) for task in answering_tasks(job) if task.latest and not task.is_dropped]:
        return texts
    if job.answer_from and all(job.tasks[name].is_unwanted for name in job.answer_from):
        return []
    work = (task for task in graph.work(job.tasks).values() if task.kind != "verify" and task.latest)
    return [(f"{task.id} ({task.role}): ", task) for task in work if graph.delivers(task)]


def missing(job: JobRecord) -> tuple[str, ...]:
    failed = (task for task in job.tasks.values() if task.is_dropped and not task.is_unwanted)
    dropped = [task for task in failed if task.kind != "candidate" and not task.parent]
    return tuple(
        f"the optional task {task.id} ({one_line(_purpose(task))})"
        " was dropped."
        f" {one_line(task.error or '', 200)}"
        for task in dropped
    )


def _purpose(task: TaskRecord) -> str:
    return task.definition.instruction or (
        task.definition.tool if isinstance(task.definition, ToolTask) else ""
    )


def _shortfall(check: Check | None) -> tuple[bool, bool, int]:
    """Ranks how far a change is from passing its tests. Lower is better."""
    if not check or not check.run:
        return True, True, 0
    return False, bool(check.problems), -check.run.passed
