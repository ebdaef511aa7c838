"""Asks a model whether each claim follows from its quotation. That is only ever reported."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from rolecall.citing.characters import normalize
from rolecall.errors import JobFailed
from rolecall.models.interface import ModelError
from rolecall.prompts import render
from rolecall.protocol.evidence import Finding
from rolecall.runtime.context import TaskContext


class Judgement(BaseModel):
    follows: list[int] = []
    does_not_follow: list[int]


def judged(context: TaskContext, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """The judge sees only the findings. If it cannot answer, they stay unjudged."""
    open_ones = [each for each in findings if each.verified and not _is_quoted(each)]
    verdicts: dict[int, bool] = {}
    with suppress(JobFailed, ModelError, ValidationError):
        if open_ones:
            prompt = context.redact(render("rolecall_workers", "support", findings=open_ones))
            reply = context.model.ask_for_text(
                "You check that claims follow from evidence.", prompt, "support"
            )
            said = Judgement.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
            verdicts = dict.fromkeys(said.follows, True) | dict.fromkeys(said.does_not_follow, False)
    follows = {each: verdicts.get(number) for number, each in enumerate(open_ones, 1)}
    return tuple(each.but(follows=follows.get(each)) for each in findings)


def _is_quoted(finding: Finding) -> bool:
    claim, quote = (
        normalize(text).casefold().rstrip(".。").split() for text in (finding.claim, finding.quote)
    )
    return claim == quote and not finding.code
