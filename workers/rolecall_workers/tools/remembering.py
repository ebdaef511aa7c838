"""Asking memory, and reading on in output that was cut."""

from datetime import UTC, date, datetime, time

from pydantic import NonNegativeInt

from rolecall.errors import Feedback, JobFailed, MemoryAway
from rolecall.memory.words import terms
from rolecall.prompts import shown_inputs
from rolecall.protocol.messages import Input
from rolecall.protocol.roles import MANAGER
from rolecall.runtime.recall import note_recalled, shown_memories
from rolecall_workers.context import WorkerContext

PAGE_CHARACTERS = 10_000
RESULTS_SHOWN = 3


def recall(context: WorkerContext, query: str, since: date | None = None) -> str:
    """Ask what this job and earlier ones have found. With `since`, get all learned from that date on."""
    found = [
        shown_inputs(_from_this_job(context, query), numbered=False),
        _from_earlier_jobs(context, query, since),
    ]
    return "\n\n".join(filter(None, found)) or "Nothing relevant is remembered."


def _from_this_job(context: WorkerContext, query: str) -> list[Input]:
    """Returns the job's finished tasks whose results hold at least half of the query's words."""
    wanted = set(terms(query))
    job = context.store.jobs.get(context.job_id).job
    # Candidates are independent and their tester is blind, so none may hear of what another has done.
    asker = job.tasks.get(context.assignment.task.id)
    is_apart = asker and asker.feeds_a_choice
    tasks = [
        task
        for task in job.tasks.values()
        if not (task.feeds_a_choice or (is_apart and (task.writes or task.gate)))
    ]
    results = [
        Input(task=task.id, role=task.role, result=task.result)
        for task in tasks
        if task.result and not task.retired and task.role != MANAGER
    ]
    shared = {each.task: len(wanted.intersection(terms(each.result.summary))) for each in results}
    relevant = [each for each in results if shared[each.task] >= max(len(wanted) / 2, 1)]
    return sorted(relevant, key=lambda each: -shared[each.task])[:RESULTS_SHOWN]


def _from_earlier_jobs(context: WorkerContext, query: str, since: date | None) -> str:
    job = context.job
    if not job.memory:
        return "Memory of earlier jobs is off."
    try:
        with context.memory() as memory:
            if since:
                start = datetime.combine(since, time(), UTC).timestamp()
                entries = memory.since(start, project=job.repo, user=job.user)
            else:
                entries = [hit.entry for hit in memory.recall(query, project=job.repo, user=job.user)]
    except MemoryAway:
        return "Memory of earlier jobs cannot be reached just now. Go on without it."
    return shown_memories(note_recalled(context, entries))


def read_output(context: WorkerContext, name: str, offset: NonNegativeInt = 0) -> str:
    """Read a page of a tool's output that was too long to show whole. `offset` counts characters."""
    try:
        text = context.attempt.attachment(f"output-{name.removeprefix('output-')}").decode()
    except JobFailed:
        raise Feedback(f"There is no output named {name}.") from None
    end = offset + PAGE_CHARACTERS
    return text[offset:end] + (f"\n[Read on with offset={end}, of {len(text)}.]" if end < len(text) else "")
