"""What each kind of task hands back."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from rolecall.protocol.choices import Choice
from rolecall.protocol.data import Data
from rolecall.protocol.evidence import Check, Finding, Issue, SuiteRun, Verdict
from rolecall.protocol.job_spec import JobSpec
from rolecall.protocol.landing import Landed, LeftOut
from rolecall.protocol.memories import Lasting
from rolecall.protocol.plans import Plan

WRAPPED = "output"


class Files(Data):
    """The files that a task ended with."""

    commit: str | None = None
    """This is None while the files are the same as the job's snapshot."""
    tree: str | None = None
    """Names the content without its history, so that a round which repeats the last is recognised."""
    unchanged: bool = True
    """True if the task left the files as it found them."""


class BaseResult(Data):
    summary: str


class WorkResult(BaseResult):
    """The base of the results of tasks that work on files."""

    files: Files = Field(default_factory=Files)
    remarks: tuple[str, ...] = ()
    """Notes for the job's report on how the work was done."""
    given: tuple[Finding, ...] = ()
    """The findings that it was shown, if its summary cites any. Its own are numbered on from these."""


class ShapedResult(BaseResult):
    data: dict[str, Any] | None = None
    """The output in the shape that the role or the job asks for."""
    is_wrapped: bool = False
    """True if the output is the one value in `data`, as it must be when it is no object itself."""

    @property
    def output(self) -> Any:
        return self.data[WRAPPED] if self.data and self.is_wrapped else self.data


class AgentOutput(WorkResult, ShapedResult):
    """The base of the results that an agent gives by calling `finish`."""

    findings: tuple[Finding, ...] = ()
    lesson: str | None = None


class AgentResult(AgentOutput):
    kind: Literal["agent"] = "agent"


class CandidateResult(AgentOutput):
    kind: Literal["candidate"] = "candidate"
    check: Check
    is_proven: bool = False


class BlindTestResult(AgentOutput):
    kind: Literal["blind_test"] = "blind_test"
    start: str
    """The commit that the tests were added to."""


class ChooseResult(AgentOutput):
    """This is the chosen candidate's output. Its files hold the blind tests that were kept."""

    kind: Literal["choose"] = "choose"
    verdict: Verdict
    check: Check
    choice: Choice


class ReviewResult(AgentOutput):
    kind: Literal["review"] = "review"
    verdict: Verdict
    issues: tuple[Issue, ...] = ()
    failing: SuiteRun | None = None
    """The run in which a test that the reviewer wrote fails. That test is among the result's files."""


class TestResult(AgentOutput):
    kind: Literal["test"] = "test"
    verdict: Verdict
    check: Check


class VerifyResult(WorkResult):
    kind: Literal["verify"] = "verify"
    verdict: Verdict
    check: Check


class ComputedResult(WorkResult):
    """The result of a tool or a tally, which code has worked out."""

    kind: Literal["computed"] = "computed"


class LandResult(WorkResult):
    kind: Literal["land"] = "land"
    landed: tuple[Landed, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    check: Check


class BaselineResult(BaseResult):
    kind: Literal["baseline"] = "baseline"
    run: SuiteRun | None = None


class PlanResult(BaseResult):
    kind: Literal["plan"] = "plan"
    plan: Plan


class AnswerResult(ShapedResult):
    kind: Literal["answer"] = "answer"


class ContinueResult(BaseResult):
    kind: Literal["continue"] = "continue"
    spec: JobSpec
    """The job's spec, with what it takes over filled in."""


class DeliverResult(BaseResult):
    kind: Literal["deliver"] = "deliver"


class CurateResult(BaseResult):
    kind: Literal["curate"] = "curate"
    supersedes: tuple[str, ...] = ()
    """The entries that the job's conclusion contradicts."""
    keeps_answer: bool = True
    said: tuple[Lasting, ...] = ()


CheckedResult = TestResult | VerifyResult | ChooseResult
"""A result whose verdict comes from a run of the tests."""
GateResult = ReviewResult | CheckedResult
AnyResult = Annotated[
    AgentResult
    | CandidateResult
    | BlindTestResult
    | GateResult
    | ComputedResult
    | LandResult
    | BaselineResult
    | PlanResult
    | AnswerResult
    | ContinueResult
    | DeliverResult
    | CurateResult,
    Field(discriminator="kind"),
]


def commit_of(result: BaseResult | None) -> str | None:
    return result.files.commit if isinstance(result, WorkResult) else None


def check_of(result: BaseResult | None) -> Check | None:
    return result.check if isinstance(result, CheckedResult | CandidateResult) else None


def choice_of(result: BaseResult | None) -> Choice | None:
    return result.choice if isinstance(result, ChooseResult) else None


def data_of(result: BaseResult | None) -> dict[str, Any] | None:
    return result.data if isinstance(result, AgentOutput) else None


def output_of(result: BaseResult | None) -> Any:
    return result.output if isinstance(result, ShapedResult) else None


def findings_in(results: Iterable[BaseResult | None]) -> list[Finding]:
    """Returns each finding once, in order."""
    outputs = (result for result in results if isinstance(result, AgentOutput))
    return list(dict.fromkeys(finding for output in outputs for finding in output.findings))


def cited_by(result: BaseResult) -> list[Finding]:
    """Returns the findings that the numbers in a task's summary name, in their order."""
    given = result.given if isinstance(result, WorkResult) else ()
    return [*given, *(result.findings if isinstance(result, AgentOutput) else ())]


def citable_in(results: Sequence[BaseResult]) -> list[Finding]:
    """Returns the findings that a task is shown with these results, in the order that it numbers them."""
    return list(
        dict.fromkeys([*findings_in(results), *(each for result in results for each in cited_by(result))])
    )
