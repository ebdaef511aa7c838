"""Before a verified conclusion is stored, finds the memories that it contradicts and sums up old ones.

A model is asked only when there is something to judge, and is paid for out of the job's budget.
"""

import re

from rolecall.prompts import render
from rolecall.protocol.journal import JournalEntry
from rolecall.protocol.memories import Entry
from rolecall.protocol.task_results import CurateResult
from rolecall.protocol.tasks import CurateTask
from rolecall.runtime.context import TaskContext
from rolecall.text import one_line
from rolecall_manager.scheduler.memories import conclusion_text

DAY = 86_400
ROLL_UP_AFTER_DAYS = 30
GROUPS_A_DAY = 3


class MemoriesToJudge(JournalEntry):
    """These are recorded so that a second attempt asks about the same entries."""

    tag = "curation"
    neighbours: tuple[Entry, ...] = ()
    stale: tuple[tuple[Entry, ...], ...] = ()


def run(context: TaskContext, task: CurateTask) -> CurateResult:
    text = conclusion_text(context.job.goal, task.conclusion, checked=True)
    found = context.journal.once(MemoriesToJudge, lambda: _memories_to_judge(context, text))
    contradicted = []
    if found.neighbours:
        reply = _ask(context, render("rolecall_manager", "contradictions", new=text, old=found.neighbours))
        # Only a bare list counts: a number inside a sentence may be anything.
        numbers = re.findall(r"\d+", reply) if re.fullmatch(r"[\d\s,.\[\]]+", reply) else []
        contradicted = [
            entry.id for number, entry in enumerate(found.neighbours, 1) if str(number) in numbers
        ]
    for group in found.stale:
        if summary := one_line(_ask(context, render("rolecall_manager", "roll_up", entries=group)), 2000):
            context.memory().roll_up(group, summary)
    said = f"{len(contradicted)} superseded, {sum(map(len, found.stale))} rolled up."
    return CurateResult(summary=said, supersedes=tuple(contradicted))


def _memories_to_judge(context: TaskContext, text: str) -> MemoriesToJudge:
    memory, now = context.memory(), context.store.connection.now()
    entry = Entry(text=text, kind="conclusion", project=context.job.repo, time=now)
    neighbours = tuple(other for other in memory.neighbours(entry) if other.text != text)
    is_due = context.store.connection.take_turn("roll-up", DAY)
    groups = memory.stale_groups(now - ROLL_UP_AFTER_DAYS * DAY)[:GROUPS_A_DAY] if is_due else []
    return MemoriesToJudge(neighbours=neighbours, stale=tuple(map(tuple, groups)))


def _ask(context: TaskContext, prompt: str) -> str:
    return context.model.ask_for_text("You keep a team's memory in order.", prompt, "memory").strip()
