"""One round of a task, from its assignment to its deliverable."""

from rolecall.errors import TaskFailed
from rolecall.files.overview import overview
from rolecall.prompts import render, shown_inputs, shown_past, today
from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.journal import Opening
from rolecall.protocol.plans import BASELINE, MERGE, VERIFY
from rolecall.runtime.agent import Agent
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.model_calls import ask_for_text
from rolecall.runtime.recall import presented, recall_for
from rolecall.text import one_line
from rolecall_workers.checks import suite
from rolecall_workers.research.sources import document_names
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks.tool import run_compiled
from rolecall_workers.tasks.votes import tally, voting
from rolecall_workers.tools.escalating import assumptions
from rolecall_workers.workspace import Workspace


def do_task(role: Role, attempt: Attempt) -> Deliverable:
    task = attempt.assignment.task
    is_merge = task.id.startswith(MERGE)
    needs_setup = task.id == BASELINE or "run_command" in role.tools
    with Workspace(attempt, runs_commands=needs_setup) as workspace:
        workspace.start_from(attempt.assignment.start, keep_conflicts=is_merge)
        if task.id == BASELINE:
            return suite.baseline(workspace)
        deliverable = _deliverable(role, workspace)
        if is_merge and (marked := workspace.with_conflict_markers()):
            raise TaskFailed(f"Conflict markers are still in {', '.join(marked)}.")
        if not workspace.files:
            return deliverable.but(unchanged=True)
        tree = workspace.tree_of(workspace.commit)
        files = None if tree == workspace.tree_of(workspace.history.base) else workspace.files
        return deliverable.but(files=files, tree=tree, unchanged=tree == workspace.tree_of(workspace.start))


def _deliverable(role: Role, workspace: Workspace) -> Deliverable:
    task = workspace.attempt.assignment.task
    if task.id == VERIFY:
        return suite.verify(workspace)
    if task.tool:
        return run_compiled(role, workspace)
    if task.tally:
        return tally(workspace.attempt.assignment, lambda tied: _work_on(voting(role, tied), workspace))
    return _work_on(voting(role, task.votes_on) if task.votes_on else role, workspace)


def _work_on(role: Role, workspace: Workspace) -> Deliverable:
    attempt = workspace.attempt
    if attempt.assignment.clean_start and not attempt.is_guided:
        attempt.lesson = _lesson(attempt)
    opening = attempt.once(Opening, lambda: _opening(role, workspace))
    agent = Agent(role, workspace, opening)
    deliverable = agent.run().but(lesson=attempt.lesson)
    if attempt.assignment.job.unattended:
        deliverable = deliverable.but(remarks=(*deliverable.remarks, *assumptions(agent.seen)))
    return role.conclude(workspace, deliverable) if role.conclude else deliverable


def _lesson(attempt: Attempt) -> str | None:
    prompt = render("rolecall_workers", "lesson", assignment=attempt.assignment)
    return (
        one_line(ask_for_text(attempt, "You draw lessons from failed work.", prompt, "lesson"), 500) or None
    )


def _opening(role: Role, workspace: Workspace) -> Opening:
    attempt = workspace.attempt
    assignment, recalled = attempt.assignment, recall_for(attempt)
    prompt = render(
        "rolecall_workers",
        "task",
        assignment=assignment,
        files=overview(workspace.listing()),
        test_command=suite.test_command(workspace) if "run_command" in role.tools else None,
        documents=overview(document_names(workspace)),
        past=shown_past(assignment.job.past),
        inputs=shown_inputs(assignment.inputs),
        diff=workspace.diff() if role.reads_diff else "",
        memory=presented(recalled),
        lessons=[lesson for lesson in (*assignment.lessons, attempt.lesson) if lesson][-3:],
        today=today(),
    )
    system = render("rolecall_workers", "system", role=role.prompt, steps=role.max_steps)
    return Opening(system=system, prompt=prompt, recalled=tuple(entry.text for entry in recalled))
