"""Before a verified conclusion is stored: which older entries it contradicts, and which old ones roll up.

A model is asked only when there is something to judge, and is paid for out of the job's budget.
"""

import re

from rolecall.prompts import render
from rolecall.protocol.data import Data
from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.memories import Entry
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.model_calls import ask_for_text
from rolecall.text import one_line
from rolecall_manager.scheduler.memories import conclusion_text

DAY = 86_400
ROLL_UP_AFTER_DAYS = 30
GROUPS_A_DAY = 3


class Candidates(Data):
    """A journal entry, so that a second attempt asks about the same entries."""

    neighbours: tuple[Entry, ...] = ()
    stale: tuple[tuple[Entry, ...], ...] = ()


def curate(attempt: Attempt) -> Deliverable:
    assignment = attempt.assignment
    if attempt.is_guided:  # a small model would judge no better than a coin
        return Deliverable(summary="Memory was left as it is.")
    text = conclusion_text(assignment.job.goal, assignment.inputs[0].deliverable.summary, checked=True)
    found = attempt.once(Candidates, lambda: _candidates(attempt, text))
    contradicted = []
    if found.neighbours:
        reply = _ask(attempt, render("rolecall_manager", "contradictions", new=text, old=found.neighbours))
        # Only a bare list counts: a number inside a sentence may be anything.
        numbers = re.findall(r"\d+", reply) if re.fullmatch(r"[\d\s,.\[\]]+", reply) else []
        contradicted = [
            entry.id for number, entry in enumerate(found.neighbours, 1) if str(number) in numbers
        ]
    for group in found.stale:
        if summary := one_line(_ask(attempt, render("rolecall_manager", "roll_up", entries=group)), 2000):
            attempt.services.memory(hurried=True).roll_up(group, summary)
    said = f"{len(contradicted)} superseded, {sum(map(len, found.stale))} rolled up."
    return Deliverable(summary=said, data={"supersedes": contradicted})


def _candidates(attempt: Attempt, text: str) -> Candidates:
    memory, now = attempt.services.memory(hurried=True), attempt.services.store.connection.now()
    entry = Entry(text=text, kind="conclusion", project=attempt.assignment.job.repo, time=now)
    neighbours = tuple(other for other in memory.neighbours(entry) if other.text != text)
    is_due = attempt.services.store.connection.take_turn("roll-up", DAY)
    groups = memory.stale_groups(now - ROLL_UP_AFTER_DAYS * DAY)[:GROUPS_A_DAY] if is_due else []
    return Candidates(neighbours=neighbours, stale=tuple(map(tuple, groups)))


def _ask(attempt: Attempt, prompt: str) -> str:
    return ask_for_text(attempt, "You keep a team's memory in order.", prompt, "memory").strip()
