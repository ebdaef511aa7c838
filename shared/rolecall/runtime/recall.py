"""What long-term memory has for a task. No task fails for want of it."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from rolecall.errors import RolecallError
from rolecall.prompts import as_data
from rolecall.protocol.data import Data
from rolecall.protocol.memories import Entry
from rolecall.runtime.attempt import Attempt
from rolecall.text import one_line

LONGEST_QUERY = 2000
RECALLED = 5
ATTACHMENT = "recalled"

log = logging.getLogger(__name__)


class Recalled(Data):
    entries: tuple[Entry, ...]


def recall_for(attempt: Attempt) -> list[Entry]:
    """The user's standing preferences, and what is known about the job's subject.

    The job's first task asks, and leaves the answer for the rest, which then wait for no embedder.
    """
    if not attempt.assignment.job.memory:
        return []
    if known := attempt.services.store.blobs.find_attachment(attempt.message.job, ATTACHMENT):
        return noted(attempt, Recalled.model_validate_json(known).entries)
    try:
        recalled = _ask_memory(attempt)
    except RolecallError as error:
        log.warning("Going on without recall: %s", error)
        attempt.note("recall", entries=[], error=str(error))
        return []
    attempt.attach(ATTACHMENT, recalled.encode().encode())
    return noted(attempt, recalled.entries)


def _ask_memory(attempt: Attempt) -> Recalled:
    job, task, memory = attempt.assignment.job, attempt.assignment.task, attempt.services.memory(hurried=True)
    subjects = {job.goal, task.instruction} if attempt.assignment.as_written else {job.goal}
    hits = [hit for text in subjects if text for hit in memory.recall(text[:LONGEST_QUERY], project=job.repo)]
    best = {hit.entry.id: hit.entry for hit in sorted(hits, key=lambda hit: -hit.score)}
    relevant = [entry for entry in best.values() if entry.kind != "preference"]
    return Recalled(entries=(*memory.preferences(job.repo), *relevant[:RECALLED]))


def noted(attempt: Attempt, entries: Sequence[Entry]) -> list[Entry]:
    if entries:
        shown = [{"id": entry.id, "kind": entry.kind, "text": one_line(entry.text, 300)} for entry in entries]
        attempt.note("recall", entries=shown)
    return list(entries)


def presented(entries: Sequence[Entry]) -> str:
    """As data, since an entry may hold anything that an earlier job read."""
    lines = [
        f"[{entry.kind}, {datetime.fromtimestamp(entry.time, UTC):%Y-%m-%d}, source:"
        f" {entry.source}] {entry.text}"
        for entry in entries
    ]
    return as_data("\n\n".join(lines), "memory") if lines else ""
