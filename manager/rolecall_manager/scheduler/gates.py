"""What comes of a gate's "revise": the work goes back, until its rounds run out."""

from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.jobs import Job, Task
from rolecall.protocol.plans import VERIFY
from rolecall.text import counted, one_line
from rolecall_manager.scheduler import graph
from rolecall_manager.scheduler.transitions import again, give_up_on, redo


def objections(job: Job) -> list[tuple[Task, list[Task]]]:
    """Each gate that says "revise", with the work that it judges.

    A gate with no work before it was asked for an opinion, which holds nothing up.
    """
    pairs = [(task, graph.judged_by(task, job.tasks)) for task in job.tasks.values() if graph.objects(task)]
    return [(gate, work) for gate, work in pairs if work or gate.id == VERIFY]


def heard(job: Job) -> Job:
    raised = objections(job)
    # Work goes back once, with every gate's points, so the gates still looking at it are waited for.
    looking = [task for task in job.tasks.values() if task.gate and task.state == "queued"] if raised else []
    in_view = {work.id for gate in looking for work in graph.judged_by(gate, job.tasks)}
    gates_of: dict[str, list[Task]] = {}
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


def feedback_of(objection: Deliverable) -> str:
    if (check := objection.check) and check.run:
        return "\n".join([*check.problems, f"$ {check.run.command}", check.run.output])
    return "\n".join([objection.summary, *(f"- {issue}" for issue in objection.issues)])


def _revised(task: Task, gates: list[Task]) -> Task:
    """Carries on from the files that were judged, unless that has stopped helping."""
    verdicts = [gate.result for gate in gates if gate.result]
    failed_tests = task.failed_tests + 1 if any(verdict.check for verdict in verdicts) else 0
    clean_start = task.repeated or failed_tests > 1
    judged = dict.fromkeys(verdict.files for verdict in verdicts if verdict.files)
    return again(task).but(
        revisions=task.revisions + 1,
        feedback=tuple(feedback_of(verdict) for verdict in verdicts),
        failed_tests=0 if clean_start else failed_tests,
        clean_start=clean_start,
        carry_on_from=tuple(judged) if task.writes and not clean_start else (),
    )


def _out_of_rounds(job: Job, gate: Task, work: list[Task]) -> Job:
    assert gate.result
    after = f" after {counted(max(task.revisions for task in work), 'revision')}" if work else ""
    if check := gate.result.check:
        reason = f"The tests did not pass{after}. {' '.join(check.problems)}"
    else:
        reason = f"Task {gate.id} did not approve the work{after}: {one_line(feedback_of(gate.result), 500)}"
    if work and all(task.spec.optional for task in work):
        return heard(redo(job, (task.but(state="skipped", error=reason) for task in work)))
    return give_up_on(job, gate, reason)
