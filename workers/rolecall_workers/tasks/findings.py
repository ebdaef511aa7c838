"""How an agent finishes with findings. Code looks for each quotation in its source."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from rolecall.errors import Feedback
from rolecall.models.interface import Observation
from rolecall.protocol.evidence import Finding
from rolecall.protocol.task_results import AgentResult
from rolecall.runtime.agent import FINISH, Finish
from rolecall.runtime.arguments import parsed, schema_of
from rolecall_workers.context import WorkerContext
from rolecall_workers.research.sources import Sources

MAX_FINDINGS = 100
MAX_CODE_CHARACTERS = 20_000

_SENT_BACK = "Some findings did not pass the check."


class Claim(BaseModel):
    claim: str
    source: str = Field(description="The URL or path, as it was shown to you.")
    quote: str = Field(description="Copied word for word from the source. It holds the claim's figures.")
    confidence: float = Field(ge=0, le=1)
    code: str | None = Field(
        default=None,
        max_length=MAX_CODE_CHARACTERS,
        description="For a computed figure: the whole script, which is run again and must print the quote.",
    )


class Research(BaseModel):
    summary: str
    findings: list[Claim] = Field(default=[], max_length=MAX_FINDINGS)


_SCHEMA = schema_of(Research)


def finish_with_findings(context: WorkerContext) -> Finish[AgentResult]:
    """Findings that fail the check go back once. After that they are delivered as unverified."""

    def accept(arguments: dict[str, Any], seen: Sequence[Observation]) -> AgentResult:
        research, sources = parsed(Research, FINISH, arguments), Sources(context)
        findings = tuple(sources.check(Finding(**dict(claim))) for claim in research.findings)
        faults = [f"{number}. {each.problem}" for number, each in enumerate(findings, 1) if each.problem]
        if faults and not any(each.call.name == FINISH and each.text.startswith(_SENT_BACK) for each in seen):
            raise Feedback("\n".join([f"{_SENT_BACK} Correct or drop them, and finish again.", *faults]))
        return AgentResult(summary=research.summary, findings=findings)

    description = "End the task with your answer and the findings behind it."
    return Finish(description, _SCHEMA, accept, from_text=lambda text: AgentResult(summary=text))
