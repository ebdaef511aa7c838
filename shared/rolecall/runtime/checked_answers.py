"""Sends an answer back once if its findings do not bear it out. The scheduler marks what is still wrong."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rolecall.citing.answers import AnswerCheck
from rolecall.citing.marks import marks_in
from rolecall.errors import Feedback
from rolecall.models.interface import Observation
from rolecall.protocol.journal import JournalEntry
from rolecall.protocol.task_results import WorkResult, citable_in, cited_by
from rolecall.runtime.agent import Finish, R
from rolecall.runtime.context import TaskContext

PROBLEMS_SHOWN = 20

_SENT_BACK = (
    "The findings do not bear out these sentences. Correct the figure or the citation, show the figures"
    " that a result is worked out from, or drop the sentence. Then give the whole answer again."
)


class AnswerSentBack(JournalEntry):
    """It is recorded so that a journal without it, as from an earlier release, replays as it was written."""

    tag = "answer_sent_back"
    message: str


def with_answer_check(context: TaskContext, finish: Finish[R], is_checked: Callable[[], bool]) -> Finish[R]:
    """Returns the same `finish`, which also notes the findings that its text cites."""
    given = citable_in([each.result for each in context.assignment.inputs])
    has_gone_back, journal = False, context.journal

    def checked(result: R) -> R:
        nonlocal has_gone_back
        if journal.comes_next(AnswerSentBack) and (entry := journal.replay(AnswerSentBack)):
            has_gone_back = True
            raise Feedback(entry.message)
        cited = [*given, *cited_by(result)]
        may_go_back = cited and not (has_gone_back or journal.is_replaying) and is_checked()
        if may_go_back and (wrong := AnswerCheck(result.summary, cited, goal=context.job.goal).unsupported):
            has_gone_back = True
            lines = (f"- {each.sentence}\n  {each.problem}" for each in wrong[:PROBLEMS_SHOWN])
            raise Feedback(journal.record(AnswerSentBack(message="\n".join([_SENT_BACK, *lines]))).message)
        is_citing = isinstance(result, WorkResult) and given and marks_in(result.summary)
        return result.but(given=tuple(given)) if is_citing else result

    def accept(arguments: dict[str, Any], seen: Sequence[Observation]) -> R:
        return checked(finish.accept(arguments, seen))

    from_text = finish.from_text
    return replace(finish, accept=accept, from_text=from_text and (lambda text: checked(from_text(text))))
