from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from rolecall.config import RoleSettings
from rolecall.errors import Feedback
from rolecall.models.interface import Observation
from rolecall.protocol.deliverables import Deliverable, Finding
from rolecall.runtime.arguments import FINISH
from rolecall_workers.guided.researcher import guide, with_finding
from rolecall_workers.research.sources import Sources
from rolecall_workers.roles.role import SUMMARY, Ending, Role, finish_spec
from rolecall_workers.tools import READING, RESEARCH
from rolecall_workers.tools.tool import parsed
from rolecall_workers.workspace import Workspace

MAX_FINDINGS = 100

_SENT_BACK = "Some findings did not pass the check."
_NO_WEB_SEARCH = "The research was done without web search, which is not configured."


class Claim(BaseModel):
    claim: str
    source: str = Field(description="The URL or path, as it was shown to you.")
    quote: str = Field(description="Copied word for word from the source. It holds the claim's figures.")
    confidence: float = Field(ge=0, le=1)


class Research(BaseModel):
    summary: str
    findings: list[Claim] = Field(default=[], max_length=MAX_FINDINGS)


def deliver(workspace: Workspace, arguments: dict[str, Any], seen: Sequence[Observation]) -> Deliverable:
    """Findings that fail the check go back once. After that they are delivered as unverified."""
    research, sources = parsed(Research, FINISH, with_finding(arguments)), Sources(workspace)
    findings = tuple(sources.check(Finding(**dict(claim))) for claim in research.findings)
    faults = [f"{number}. {finding.problem}" for number, finding in enumerate(findings, 1) if finding.problem]
    if faults and not any(each.call.name == FINISH and each.text.startswith(_SENT_BACK) for each in seen):
        raise Feedback("\n".join([f"{_SENT_BACK} Correct or drop them, and finish again.", *faults]))
    return Deliverable(summary=research.summary, findings=findings)


def conclude(workspace: Workspace, deliverable: Deliverable) -> Deliverable:
    if workspace.attempt.services.settings.web_search:
        return deliverable
    return deliverable.but(remarks=(*deliverable.remarks, _NO_WEB_SEARCH))


def citing(role: Role, own: RoleSettings) -> Role:
    """A role that is given research tools gives checked findings too, unless it ends in some other way."""
    has_own_findings = "findings" in (own.output or {}).get("properties", ())
    if (
        role.ending is not SUMMARY
        or own.gate
        or has_own_findings
        or set(RESEARCH).isdisjoint(own.tools or ())
    ):
        return role
    return replace(role, ending=FINDINGS, conclude=role.conclude or conclude)


FINDINGS = Ending(finish_spec(Research, "End the task with your answer and the findings behind it."), deliver)

ROLE = Role(
    prompt=(
        "You are the researcher on a team. Find out what the task asks from the sources at hand, and not"
        " from what you assume. Back each claim with a quotation: the team's code looks for it in the"
        " source. Say what you could not find. Write in the language of the goal."
    ),
    tool_names=(*READING, *RESEARCH),
    ending=FINDINGS,
    guide=guide,
    conclude=conclude,
)
