"""The tasks of a change with candidates: an attempt, a blind tester's tests, and the choice."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from rolecall.errors import JobFailed, TaskFailed
from rolecall.models.interface import Observation
from rolecall.prompts import render
from rolecall.protocol.choices import Candidate, Choice, DroppedTest
from rolecall.protocol.evidence import Check
from rolecall.protocol.task_results import (
    AgentOutput,
    AgentResult,
    BlindTestResult,
    CandidateResult,
    ChooseResult,
)
from rolecall.protocol.tasks import BlindTestTask, CandidateTask, ChooseTask
from rolecall.runtime.agent import FINISH, Finish
from rolecall.runtime.arguments import parsed, schema_of
from rolecall.text import clip, one_line
from rolecall_workers.checks import suite
from rolecall_workers.checks.added_tests import AddedTests, keep_only_tests
from rolecall_workers.checks.judging import listed
from rolecall_workers.choosing.comparison import Comparison, blind_tests_of, compare, screened
from rolecall_workers.choosing.ranking import finalists, ranked, reason_for
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import policy_for
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks import agent

TEST_CHARACTERS = 1500


class Ruling(BaseModel):
    summary: str
    choice: str | None = None


def attempt(context: WorkerContext, task: CandidateTask, role: Role) -> CandidateResult:
    """Each attempt is tested in its own task, so that the suites of all of them run at once."""
    if task.blind_tests:  # they are added again afterwards, and must not fail it meanwhile
        workspace = context.workspace
        workspace.start = workspace.commit = AddedTests(context, *task.blind_tests).taken_from(
            workspace.commit
        )
    result = agent.run(context, task, role)
    check, is_proven = screened(context)
    return CandidateResult(**_output(result), check=check, is_proven=is_proven)


def blind_test(context: WorkerContext, task: BlindTestTask, role: Role) -> BlindTestResult:
    result = agent.run(context, task, role)
    if undone := keep_only_tests(context):
        remark = f"The blind tester also changed {listed(undone)}. Only tests are taken from it."
        result = result.but(remarks=(*result.remarks, remark))
    return BlindTestResult(**_output(result), start=context.workspace.start)


def choose(context: WorkerContext, task: ChooseTask, role: Role) -> ChooseResult:
    if all(row.left_out for row in task.candidates):
        raise TaskFailed("No candidate is left to choose from.")
    blind = blind_tests_of(context)
    comparison = context.journal.once(Comparison, lambda: compare(context, task.candidates, blind))
    ranking = ranked(comparison.candidates)
    chosen, reason, ruling = ranking[0], reason_for(ranking), None
    is_open = comparison.disagreements and task.judges and policy_for(context).judges_behaviour
    if is_open and (judged := _judged(context, role, comparison, finalists(ranking), blind)):
        (chosen, ruling), reason = judged, "the reviewer judged its behaviour closest to the goal"
    check, dropped = _with_blind_tests(context, comparison, chosen, blind)
    choice = Choice(
        task=task.stands_for,
        chosen=chosen.task,
        reason=reason,
        candidates=comparison.candidates,
        blind_tests=comparison.blind_tests,
        dropped=tuple(dropped),
        disagreements=comparison.disagreements,
        ruling=ruling,
    )
    [result] = (each.result for each in context.assignment.inputs if each.task == chosen.task)
    return ChooseResult(**_output(result), verdict=check.verdict, check=check, choice=choice)


def _output(result: BaseModel) -> dict[str, Any]:
    return {name: value for name, value in result if name in AgentOutput.model_fields}


def _judged(
    context: WorkerContext,
    role: Role,
    comparison: Comparison,
    rivals: Sequence[Candidate],
    blind: Sequence[AddedTests],
) -> tuple[Candidate, str] | None:
    """Returns the reviewer's choice and reasoning. There may be none, as when the budget is spent."""
    by_task, workspace, diffs = {row.task: row for row in rivals}, context.workspace, {}
    for row in reversed(rivals):
        workspace.start = workspace.commit = row.commit or context.history.base
        diffs[row.task] = workspace.diff()
    code = {each.subject: _code_of(each.subject, blind) for each in comparison.disagreements}
    brief = render(
        "rolecall_workers",
        "ruling",
        disagreements=comparison.disagreements,
        code=code,
        diffs=diffs,
        best=rivals[0].task,
    )

    def accept(arguments: dict[str, Any], _: Sequence[Observation]) -> AgentResult:
        ruling = parsed(Ruling, FINISH, arguments)
        return AgentResult(summary=ruling.summary, data={"choice": ruling.choice})

    schema = schema_of(Ruling)
    schema["properties"]["choice"] = {"type": "string", "enum": list(by_task)}
    finish = Finish("Name the candidate that behaves as the goal asks, if it decides.", schema, accept)
    try:
        result = agent.run_agent(context, role.without_output(), finish, brief=brief)
    except (TaskFailed, JobFailed) as error:
        context.attempt.note("skipped", source="The reviewer's ruling", reason=str(error))
        return None
    finally:
        workspace.start = context.history.base
    chosen = by_task.get((result.data or {})["choice"])
    return (chosen, one_line(result.summary, 1000)) if chosen else None


def _with_blind_tests(
    context: WorkerContext, comparison: Comparison, chosen: Candidate, blind: Sequence[AddedTests]
) -> tuple[Check, list[DroppedTest]]:
    """Leaves the chosen files in the workspace, with those blind tests that they pass."""
    workspace, check = context.workspace, comparison.checks[chosen.task]
    workspace.commit = alone = chosen.commit or context.history.base
    if not chosen.is_sound:  # before it is sent back, a flaky test must be ruled out
        check = suite.screen(context, context.settings.test_repeats)
    tried = [row for row in comparison.candidates if row.task in comparison.outcomes]

    def dropped(name: str, reason: str) -> DroppedTest:
        if tried and all(name in row.failed for row in tried):
            reason = "every sound candidate fails it"
        elif name in chosen.failed:
            reason = "the chosen candidate fails it"
        return DroppedTest(name=name, reason=reason, code=clip(_code_of(name, blind), TEST_CHARACTERS))

    outcomes = comparison.outcomes.get(chosen.task)
    reason = (
        "no candidate passes the project's tests" if outcomes is None else "the test command does not run it"
    )
    if outcomes:
        failing = [name for name, status in outcomes.items() if status == "failed"]
        for tests in blind:
            workspace.commit = tests.merged_into(workspace.commit, failing)
        merged = check if workspace.commit == alone else suite.screen(context)
        if merged.problems in ((), check.problems):
            cut = {_code_of(name, blind) for name in failing} - {""}
            lost = (
                name
                for name in comparison.blind_tests
                if name in chosen.failed or _code_of(name, blind) in cut
            )
            return merged, [dropped(name, "another case of the same test fails") for name in lost]
        reason = (
            f"the files do not pass with the blind tests among them ({one_line(merged.problems[0], 200)})"
        )
    workspace.commit = alone
    names = comparison.blind_tests or [path for tests in blind for path in tests.files]
    return check, [dropped(name, reason) for name in names]


def _code_of(test: str, blind: Sequence[AddedTests]) -> str:
    return next(filter(None, (tests.code_of(test) for tests in blind)), "")
