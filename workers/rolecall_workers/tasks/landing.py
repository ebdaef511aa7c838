"""The tasks that start from earlier jobs' changes: `refresh` moves one, and `land` combines many."""

from functools import partial

from rolecall.errors import JobFailed
from rolecall.protocol.evidence import Check
from rolecall.protocol.landing import Landed, LeftOut
from rolecall.protocol.task_results import AgentResult, LandResult
from rolecall.protocol.tasks import LandTask, MergeTask, RefreshTask
from rolecall_workers.checks.judging import listed
from rolecall_workers.context import WorkerContext
from rolecall_workers.landing.combining import Combiner, Step
from rolecall_workers.landing.evidence import check_of
from rolecall_workers.landing.examining import SuiteExaminer
from rolecall_workers.landing.explaining import left_out_by, summary_of
from rolecall_workers.landing.runs import Runs
from rolecall_workers.landing.search import search
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks import agent
from rolecall_workers.tools.installing import ask_about_dependencies

_MOVED = (
    "A change for the goal was made on an older version of the project, and has been merged into the present"
    " one. Keep both the change, with its tests, and what the project has gained since."
)
_RESOLVE = (
    " They conflict in {}. Between the markers, the present version comes first and the change second."
    " Resolve each conflict so that both work, and remove the markers."
    " A file with no markers is binary, or was moved or deleted on one side."
)


def refresh(context: WorkerContext, task: RefreshTask, role: Role) -> AgentResult:
    """The role's agent is called only for a conflict, or when the change has been sent back."""
    combiner, workspace = Combiner(context), context.workspace
    *_, change = combiner.changes.values()
    conflicts: tuple[str, ...] = ()
    if not context.assignment.start:  # otherwise it carries on from its own last round
        step = combiner.steps([change.job])[-1]
        step = combiner.as_one_step(change.job) if step.conflicts else step
        if step.tree == combiner.base_tree and not step.conflicts:
            raise JobFailed(f"The repository already has the change of job {change.job}.")
        workspace.commit, conflicts = combiner.commit(step.tree), step.conflicts
    remark = f"The change comes from job {change.job}, and was moved onto the present files."
    if not conflicts and not context.assignment.feedback:
        ask_about_dependencies(context, workspace.commit)
        return AgentResult(summary=change.answer or change.goal, remarks=(remark,))
    instruction = _MOVED + (_RESOLVE.format(", ".join(conflicts[:50])) if conflicts else "")
    merge = MergeTask(id=task.id, role=task.role, instruction=instruction)
    context.assignment = context.assignment.but(task=merge)
    result = agent.merge(context, merge, role)
    resolved = [f"The {task.role} resolved conflicts in {listed(list(conflicts))}."] if conflicts else []
    summary = f"{change.answer}\n\nOn the present files: {result.summary}".strip()
    return result.but(summary=summary, remarks=(remark, *resolved, *result.remarks))


def land(context: WorkerContext, task: LandTask, role: Role) -> LandResult:
    assert context.job.sources
    combiner = Combiner(context)
    changes, runs = combiner.changes, Runs(context, combiner, partial(ask_about_dependencies, context))
    examiner = SuiteExaminer(combiner, runs, repeats_failures=context.settings.test_repeats > 0)
    jobs, causes = search({job: each.builds_on for job, each in changes.items() if each.is_chosen}, examiner)
    steps = combiner.steps(jobs)
    landed, already_there = _commit_each(context, combiner, steps)
    check = check_of(context, steps, combiner, runs, examiner) if landed else Check()
    # A job that was not chosen has landed all the same if a chosen one builds on it.
    unchosen = [each for each in context.job.sources.left_out if all(step.job != each.job for step in steps)]
    left_out = (*left_out_by(causes, changes), *already_there, *unchosen)
    summary = summary_of([changes[each.job] for each in landed], left_out, len(runs))
    return LandResult(summary=summary, landed=tuple(landed), left_out=left_out, check=check)


def _commit_each(
    context: WorkerContext, combiner: Combiner, steps: list[Step]
) -> tuple[list[Landed], list[LeftOut]]:
    """Gives the workspace a commit for each step that changes anything."""
    landed, already_there, tree = [], [], combiner.base_tree
    for step in steps:
        if step.tree == tree:
            cause = "The present files, or the changes before it, already have its change."
            already_there.append(LeftOut(job=step.job, reason="no_change", cause=cause))
        else:
            context.workspace.commit = combiner.commit(step.tree, context.workspace.commit)
            landed.append(Landed(job=step.job, commit=context.workspace.commit))
        tree = step.tree
    return landed, already_there
