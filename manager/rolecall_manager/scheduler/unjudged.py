"""What memory keeps of a job when no model has judged it: the user's explicit wishes, and a real answer."""

import re
from collections.abc import Sequence

from rolecall.citing.sentences import sentences_in
from rolecall.protocol.job_spec import JobSpec
from rolecall.protocol.memories import Lasting
from rolecall.protocol.statements import Statement
from rolecall.protocol.task_results import CurateResult

MAX_KEPT = 10
LONGEST_KEPT = 500
LONGEST_SMALL_TALK_BYTES = 10

_STANDING_ORDER = re.compile(
    r"(?:please )?(?:from now on|going forward|remember(?: that|:))|请?(?:从现在起|从今以后|今后|以后|记住)",
    re.IGNORECASE,
)


def by_rule(job: JobSpec, said: Sequence[Statement]) -> CurateResult:
    orders = [each for each in statements_in(own_words(job, said)) if _STANDING_ORDER.match(each)]
    rest = job.goal
    for order in orders:
        rest = rest.replace(order, "")
    return CurateResult(
        summary="No model judged what to keep.",
        keeps_answer=len(rest.strip().encode()) > LONGEST_SMALL_TALK_BYTES,
        said=tuple(Lasting(text=order, kind="preference") for order in orders[:MAX_KEPT]),
    )


def own_words(job: JobSpec, said: Sequence[Statement]) -> str:
    """Returns what the user has said to the job. An issue or a review may be anyone's words."""
    if job.issue or job.sources or (job.target and job.target.branch):
        return ""
    return "\n\n".join([job.goal, *(each.text for each in said if each.kind != "testing")])


def statements_in(text: str) -> list[str]:
    """Returns the sentences that are no questions, and are short enough to be kept whole."""
    sentences = (
        line[each.start : each.end].strip() for line in text.splitlines() for each in sentences_in(line)
    )
    return [each for each in sentences if len(each) <= LONGEST_KEPT and not each.endswith(("?", "？"))]
