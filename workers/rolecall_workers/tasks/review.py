"""The task in which an agent gives its verdict on the work before it."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, field_validator

from rolecall.models.interface import Observation
from rolecall.protocol.evidence import Issue, SuiteRun, Verdict
from rolecall.protocol.task_results import ReviewResult
from rolecall.protocol.tasks import ReviewTask
from rolecall.runtime.agent import FINISH, Finish
from rolecall.runtime.arguments import parsed, schema_of
from rolecall_workers.checks.added_tests import AddedTests, keep_only_tests
from rolecall_workers.checks.running import run_suite
from rolecall_workers.checks.suite import test_command
from rolecall_workers.context import WorkerContext
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks.agent import run_agent

MAX_ISSUES = 3


class Point(BaseModel):
    problem: str
    path: str | None = None
    line: int | None = None


class Review(BaseModel):
    summary: str
    verdict: Verdict
    issues: list[Point] = []

    @field_validator("verdict", mode="before")
    @classmethod
    def _in_any_case(cls, verdict: Any) -> Any:
        return verdict.strip().lower() if isinstance(verdict, str) else verdict


def _accept(arguments: dict[str, Any], _: Sequence[Observation]) -> ReviewResult:
    review = parsed(Review, FINISH, arguments)
    issues = tuple(Issue(**dict(point)) for point in review.issues[:MAX_ISSUES])
    return ReviewResult(summary=review.summary, verdict=review.verdict, issues=issues)


_DESCRIPTION = f"Give your verdict, with at most {MAX_ISSUES} issues, the worst first."
_WITH_VERDICT = Finish(_DESCRIPTION, schema_of(Review), _accept, wanted="a verdict")


def run(context: WorkerContext, task: ReviewTask, role: Role) -> ReviewResult:
    workspace = context.workspace
    judges_a_change = workspace.has_changes
    result = run_agent(context, role, _WITH_VERDICT)
    if not role.works_on_a_copy:
        return result
    sends_back = result.verdict == "revise" and judges_a_change and not task.advisory
    if sends_back and (failing := _run_of_its_failing_tests(context)):
        return result.but(failing=failing)
    workspace.commit = workspace.start
    return result


def _run_of_its_failing_tests(context: WorkerContext) -> SuiteRun | None:
    """The reviewer's word that a test fails does not count, so code runs it."""
    workspace = context.workspace
    keep_only_tests(context)
    if workspace.commit == workspace.start or not (command := test_command(context)):
        return None
    result = run_suite(context, command, workspace.commit)
    outcomes = AddedTests(context, workspace.start, workspace.commit).outcomes_in(
        result, passes_without=False
    )
    return result.run if "failed" in outcomes.values() else None
