"""Recalls from long-term memory what bears on a task. No task fails because memory is away."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache, partial

from rolecall.errors import MemoryAway
from rolecall.prompts import render
from rolecall.protocol.data import Data
from rolecall.protocol.memories import Entry
from rolecall.runtime.context import TaskContext
from rolecall.store.memories import Curation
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
    except MemoryAway as error:
        log.warning("Going on without recall: %s", error)
        context.attempt.note("recall", entries=[], error=str(error))
        return []
    context.attempt.attach(ATTACHMENT, recalled.encode().encode())
    return note_recalled(context, recalled.entries)


def _ask_memory(context: TaskContext) -> Recalled:
    job, task = context.job, context.assignment.task
    wait_for_earlier_jobs(context, with_previous_turn=False)  # the prompt has that turn word for word
    if context.settings.embedder == "local":
        _say_if_downloading(context)
    subjects = {job.goal, task.instruction} if context.assignment.as_written else {job.goal}
    with context.memory() as memory, ThreadPoolExecutor(1) as beside:
        asked = beside.submit(memory.standing, job.repo, job.user)
        hits = [
            hit
            for text in filter(None, subjects)
            for hit in memory.recall(text[:LONGEST_QUERY], project=job.repo, user=job.user)
        ]
        standing = asked.result()
    best = {hit.entry.id: hit.entry for hit in sorted(hits, key=lambda hit: -hit.score)}
    relevant = [entry for entry in best.values() if entry not in standing]
    return Recalled(entries=(*standing, *relevant[:RECALLED]))


def _say_if_downloading(context: TaskContext) -> None:
    from rolecall.memory.encoders.multilingual import DOWNLOAD_NOTICE, is_downloaded

    if not is_downloaded():
        context.attempt.note("wait", reason=DOWNLOAD_NOTICE)
        context.attempt.checkpoint()


def wait_for_earlier_jobs(context: TaskContext, with_previous_turn: bool) -> None:
    """Waits until memory has what was learned from this user's jobs that ended before this one was sent."""
    store, job = context.store, context.job
    created = cache(partial(store.jobs.created, context.job_id))

    def is_earlier(curation: Curation) -> bool:
        if curation.job in (job.after, context.job_id):
            return with_previous_turn and curation.job == job.after
        return curation.user == (job.user or "") and curation.began <= created()

    store.memories.wait_for(is_earlier, context.attempt.sleep)


def note_recalled(context: TaskContext, entries: Sequence[Entry]) -> list[Entry]:
    if entries:
        shown = [{"id": entry.id, "kind": entry.kind, "text": one_line(entry.text, 300)} for entry in entries]
        context.attempt.note("recall", entries=shown)
    return list(entries)


def shown_memories(entries: Sequence[Entry]) -> str:
    """Formats the entries for a prompt. They are fenced as data, since they may hold anything."""
    shared, own = (
        [_line(entry) for entry in entries if bool(entry.user) is has_user] for has_user in (False, True)
    )
    return render("rolecall", "memory", shared=shared, own=own) if entries else ""


def _line(entry: Entry) -> str:
    kind = "wish" if entry.user and entry.kind == "preference" else entry.kind
    return (
        f"[{kind}, {datetime.fromtimestamp(entry.time, UTC):%Y-%m-%d}, source: {entry.source}] {entry.text}"
    )
