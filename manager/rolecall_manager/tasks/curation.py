"""After a job, a model says what is worth keeping and which memories that contradicts, and sums up old ones.

It is shown only the entries of the job's own user, and is paid out of the job's budget.
"""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, OnErrorOmit, ValidationError, WrapValidator
from pydantic_core import PydanticUseDefault

from rolecall.citing.characters import normalize
from rolecall.citing.figures import missing_figures
from rolecall.errors import MemoryAway
from rolecall.memory.words import terms
from rolecall.prompts import render
from rolecall.protocol.journal import JournalEntry
from rolecall.protocol.memories import Entry, Kind, Lasting
from rolecall.protocol.task_results import CurateResult
from rolecall.protocol.tasks import CurateTask
from rolecall.runtime.context import TaskContext
from rolecall.runtime.recall import wait_for_earlier_jobs
from rolecall.text import clip, one_line
from rolecall_manager.scheduler.unjudged import LONGEST_KEPT, MAX_KEPT, by_rule, own_words

DAY = 86_400
ROLL_UP_AFTER_DAYS = 30
GROUPS_A_DAY = 3
WORDS_SHOWN = 8000


class MemoriesToJudge(JournalEntry):
    """These are recorded so that a second attempt asks about the same entries."""

    tag = "memories_to_judge"
    said: tuple[Entry, ...] = ()
    learned: tuple[Entry, ...] = ()
    stale: tuple[tuple[Entry, ...], ...] = ()

    @property
    def known(self) -> tuple[Entry, ...]:
        return (*self.said, *self.learned)

    def among(self, allowed: Sequence[Entry], numbers: Sequence[int]) -> list[Entry]:
        return [each for number, each in enumerate(self.known, 1) if number in numbers and each in allowed]


def _or_default(value: object, validate: Callable[[object], object]) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise PydanticUseDefault from None


T = TypeVar("T")
OnErrorDefault = Annotated[T, WrapValidator(_or_default)]
"""One slip of the model's, such as null for a list, must not lose the rest of its judgement."""


class Kept(BaseModel):
    text: str
    kind: OnErrorDefault[Literal["fact", "preference"]] = "fact"
    quote: OnErrorDefault[str] = ""
    replaces: OnErrorDefault[list[int]] = []

    def rests_on(self, words: str) -> bool:
        """The answer, or a page behind it, must not be able to put words into the user's mouth."""
        quote, said = (
            " ".join(re.findall(r"\w+", normalize(text).casefold()))
            for text in (self.quote or self.text, words)
        )
        is_quoted = quote in said and not set(terms(quote)).isdisjoint(terms(self.text))
        return is_quoted and len(self.text) <= LONGEST_KEPT and not missing_figures(self.text, words)

    def as_lasting(self, found: MemoriesToJudge) -> Lasting:
        old = found.among(found.said, self.replaces)
        is_general = any(not each.project and each.kind == self.kind for each in old)
        ids = tuple(each.id for each in old)
        return Lasting(text=self.text.strip(), kind=self.kind, is_general=is_general, supersedes=ids)


class Judgement(BaseModel):
    keep: OnErrorDefault[list[OnErrorOmit[Kept]]] = []
    keep_conclusion: OnErrorDefault[bool] = True
    conclusion_replaces: OnErrorDefault[list[int]] = []


def run(context: TaskContext, task: CurateTask) -> CurateResult:
    words = context.redact(clip(own_words(context.job, context.assignment.said), WORDS_SHOWN))
    found = context.journal.once(MemoriesToJudge, lambda: _memories_to_judge(context, task, words))
    result = by_rule(context.job, context.assignment.said)
    if (words or found.learned) and (judgement := _judged(context, task, words, found)):
        said = [each.as_lasting(found) for each in judgement.keep if each.rests_on(words)]
        result = CurateResult(
            summary="A model judged what to keep.",
            said=tuple(said[:MAX_KEPT]),
            keeps_answer=judgement.keep_conclusion,
            supersedes=tuple(each.id for each in found.among(found.learned, judgement.conclusion_replaces)),
        )
    for group in found.stale:
        if summary := one_line(_ask(context, render("rolecall_manager", "roll_up", entries=group)), 2000):
            with context.memory() as memory:
                memory.roll_up(group, summary)
    return result


def _judged(context: TaskContext, task: CurateTask, words: str, found: MemoriesToJudge) -> Judgement | None:
    reply = _ask(context, render("rolecall_manager", "curation", task=task, words=words, known=found.known))
    try:
        judgement = Judgement.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
    except ValidationError:
        return None
    return judgement if judgement.model_fields_set else None


def _memories_to_judge(context: TaskContext, task: CurateTask, words: str) -> MemoriesToJudge:
    wait_for_earlier_jobs(context, with_previous_turn=True)
    job, connection = context.job, context.store.connection

    def neighbours(text: str, kind: Kind) -> tuple[Entry, ...]:
        entry = Entry(text=text, kind=kind, project=job.repo, user=job.user, time=connection.now())
        return tuple(other for other in memory.neighbours(entry) if other.job != context.job_id)

    try:
        with context.memory() as memory:
            is_due = connection.take_turn(f"roll-up:{job.user}" if job.user else "roll-up", DAY)
            before = connection.now() - ROLL_UP_AFTER_DAYS * DAY
            stale = memory.stale_groups(before, job.user) if is_due else []
            conclusion = task.conclusion if task.is_verified else None
            return MemoriesToJudge(
                said=neighbours(words, "fact") if words else (),
                learned=neighbours(conclusion, "conclusion") if conclusion else (),
                stale=tuple(map(tuple, stale[:GROUPS_A_DAY])),
            )
    except MemoryAway:  # what the user said is still kept, and waits in Redis
        return MemoriesToJudge()


def _ask(context: TaskContext, prompt: str) -> str:
    return context.model.ask_for_text("You keep a team's memory in order.", prompt, "memory").strip()
