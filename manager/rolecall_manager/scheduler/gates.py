"""When a gate says "revise", the work that it judges goes back, until its rounds run out."""

from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.task_results import CheckedResult, GateResult, ReviewResult
from rolecall.text import counted, one_line
from rolecall_manager.scheduler import graph
from rolecall_manager.scheduler.transitions import give_up_on, next_round, redo


def objections(job: JobRecord) -> list[tuple[TaskRecord, list[TaskRecord]]]:
    """Returns each gate that says "revise", with the work that it judges.

    A gate with no work before it was asked for an opinion, which holds nothing up.
    """
    pairs = [(task, graph.judged_by(task, job.tasks)) for task in job.tasks.values() if graph.objects(task)]
    choices = [(task, [task]) for task in job.tasks.values() if _has_no_sound_candidate(task, job)]
    return [(gate, work) for gate, work in pairs if work or gate.kind == "verify"] + choices


def with_work_sent_back(job: JobRecord) -> JobRecord:
    raised = objections(job)
    # Work goes back once, with every gate's points, so the gates still looking at it are waited for.
    looking = [task for task in job.tasks.values() if task.gate and task.state == "queued"] if raised else []
    in_view = {work.id for gate in looking for work in graph.judged_by(gate, job.tasks)}
    gates_of: dict[str, list[TaskRecord]] = {}
    for gate, work in raised:
        if in_view.intersection(task.id for task in work):
            continue
        revisable = [task for task in work if task.revisions < job.spec.rounds]
        if not revisable:
            return _out_of_rounds(job, gate, work)
        for task in revisable:
            gates_of.setdefault(task.id, []).append(gate)
    return (
        redo(job, (_revised(job.tasks[name], gates) for name, gates in gates_of.items())) if gates_of else job
    )


def feedback_of(objection: GateResult) -> str:
    if isinstance(objection, ReviewResult):
        points = [objection.summary, *(f"- {issue}" for issue in objection.issues)]
        if run := objection.failing:
            points += [
                "The reviewer's test for this is now among your files.",
                f"$ {run.command}",
                run.output,
            ]
        return "\n".join(points)
    check = objection.check
    outputs = (f"$ {run.command}\n{run.output}" for run in check.failed_runs)
    return "\n".join([*check.problems, *outputs]) or objection.summary


def _has_no_sound_candidate(task: TaskRecord, job: JobRecord) -> bool:
    """A choosing task is its own gate, unless it may take another change too to make the tests pass."""
    if task.kind != "choose" or task.retired or not graph.says_revise(task.result):
        return False
    changes = (each for each in graph.work(job.tasks).values() if each.writes and not each.gate)
    return all(each is task or each.feeds_a_choice for each in changes)


def _revised(task: TaskRecord, gates: list[TaskRecord]) -> TaskRecord:
    """The next round carries on from the files that were judged, unless that has stopped helping."""
    verdicts = [gate.result for gate in gates if isinstance(gate.result, GateResult)]
    failed_tests = (
        task.failed_tests + 1 if any(isinstance(verdict, CheckedResult) for verdict in verdicts) else 0
    )
    clean_start = task.repeated or failed_tests > 1
    judged = dict.fromkeys(verdict.files.commit for verdict in verdicts if verdict.files.commit)
    return next_round(task).but(
        revisions=task.revisions + 1,
        feedback=tuple(feedback_of(verdict) for verdict in verdicts),
        failed_tests=0 if clean_start else failed_tests,
        clean_start=clean_start,
        carry_on_from=tuple(judged) if task.writes and not clean_start else (),
    )


def _out_of_rounds(job: JobRecord, gate: TaskRecord, work: list[TaskRecord]) -> JobRecord:
    assert isinstance(gate.result, GateResult)
    after = f" after {counted(max(task.revisions for task in work), 'revision')}" if work else ""
    if isinstance(gate.result, CheckedResult):
        what = "checks" if any(run.status for run in gate.result.check.checks) else "tests"
        reason = f"The {what} did not pass{after}. {' '.join(gate.result.check.problems)}"
    else:
        reason = f"Task {gate.id} did not approve the work{after}: {one_line(feedback_of(gate.result), 500)}"
    if work and all(task.definition.optional for task in work):
        return with_work_sent_back(redo(job, (task.but(state="skipped", error=reason) for task in work)))
    return give_up_on(job, gate, reason)
