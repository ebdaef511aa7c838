"""Recalls from long-term memory what bears on a task. No task fails because memory is away."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from rolecall.errors import RolecallError
from rolecall.prompts import as_data
from rolecall.protocol.data import Data
from rolecall.protocol.memories import Entry
from rolecall.runtime.context import TaskContext
from rolecall.text import one_line

LONGEST_QUERY = 2000
RECALLED = 5
ATTACHMENT = "recalled"

log = logging.getLogger(__name__)


class Recalled(Data):
    entries: tuple[Entry, ...]


def recall_for(context: TaskContext) -> list[Entry]:
    """Returns the user's standing preferences, and what is known about the job's subject.

    The job's first task asks, and leaves the answer for the rest, which then wait for no embedder.
    """
    if not context.job.memory:
        return []
    if known := context.store.blobs.find_attachment(context.job_id, ATTACHMENT):
        return note_recalled(context, Recalled.model_validate_json(known).entries)
    try:
        recalled = _ask_memory(context)
    except RolecallError as error:
        log.warning("Going on without recall: %s", error)
        context.attempt.note("recall", entries=[], error=str(error))
        return []
    context.attempt.attach(ATTACHMENT, recalled.encode().encode())
    return note_recalled(context, recalled.entries)


def _ask_memory(context: TaskContext) -> Recalled:
    job, task, memory = context.job, context.assignment.task, context.memory()
    subjects = {job.goal, task.instruction} if context.assignment.as_written else {job.goal}
    hits = [hit for text in subjects if text for hit in memory.recall(text[:LONGEST_QUERY], project=job.repo)]
    best = {hit.entry.id: hit.entry for hit in sorted(hits, key=lambda hit: -hit.score)}
    relevant = [entry for entry in best.values() if entry.kind != "preference"]
    return Recalled(entries=(*memory.preferences(job.repo), *relevant[:RECALLED]))


def note_recalled(context: TaskContext, entries: Sequence[Entry]) -> list[Entry]:
    if entries:
        shown = [{"id": entry.id, "kind": entry.kind, "text": one_line(entry.text, 300)} for entry in entries]
        context.attempt.note("recall", entries=shown)
    return list(entries)


def shown_memories(entries: Sequence[Entry]) -> str:
    """Formats the entries for a prompt. They are fenced as data, since they may hold anything."""
    lines = [
        f"[{entry.kind}, {datetime.fromtimestamp(entry.time, UTC):%Y-%m-%d}, source:"
        f" {entry.source}] {entry.text}"
        for entry in entries
    ]
    return as_data("\n\n".join(lines), "memory") if lines else ""
