"""The task in which an agent gives its verdict on the work before it."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, field_validator

from rolecall.models.interface import Observation
from rolecall.protocol.evidence import Issue, Verdict
from rolecall.protocol.task_results import ReviewResult
from rolecall.protocol.tasks import ReviewTask
from rolecall.runtime.agent import FINISH, Finish
from rolecall.runtime.arguments import parsed, schema_of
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
    return run_agent(context, role, _WITH_VERDICT)
