from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, field_validator

from rolecall.models.interface import Observation
from rolecall.protocol.deliverables import Deliverable, Issue, Verdict
from rolecall.runtime.arguments import FINISH
from rolecall_workers.guided.reviewer import guide
from rolecall_workers.roles.role import Ending, Role, finish_spec
from rolecall_workers.tools import READING
from rolecall_workers.tools.tool import parsed
from rolecall_workers.workspace import Workspace

MAX_POINTS = 3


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


def deliver(workspace: Workspace, arguments: dict[str, Any], seen: Sequence[Observation]) -> Deliverable:
    review = parsed(Review, FINISH, arguments)
    issues = tuple(Issue(**dict(point)) for point in review.issues[:MAX_POINTS])
    return Deliverable(summary=review.summary, verdict=review.verdict, issues=issues)


VERDICT = Ending(
    finish_spec(Review, f"Give your verdict, with at most {MAX_POINTS} issues, the worst first."),
    deliver,
    owed="a verdict",
)

ROLE = Role(
    prompt=(
        "You are the reviewer on a team. Judge the work before you by this checklist:\n"
        "1. It does all that the goal asks, and meets each acceptance criterion.\n"
        "2. It is correct: edge cases and errors in code; support for each claim in prose.\n"
        "3. It is safe, and changes nothing that it need not.\n"
        "4. Its tests would fail if it were wrong, and none was weakened or special-cased.\n"
        "Say `revise` only for a fault that you can point to, with its file and line where it has one."
        " Taste is no reason to send work back."
    ),
    tool_names=READING,
    ending=VERDICT,
    guide=guide,
    reads_diff=True,
)
