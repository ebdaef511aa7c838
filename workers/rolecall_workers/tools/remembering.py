"""Asking memory, and reading on in output that was cut."""

from datetime import UTC, date, datetime, time

from pydantic import NonNegativeInt

from rolecall.errors import Feedback, JobFailed, Unreachable
from rolecall.memory.words import terms
from rolecall.prompts import shown_inputs
from rolecall.protocol.messages import Input
from rolecall.protocol.roles import MANAGER
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.recall import noted, presented
from rolecall_workers.workspace import Workspace

PAGE_CHARACTERS = 10_000
RESULTS_SHOWN = 3


def recall(workspace: Workspace, query: str, since: date | None = None) -> str:
    """Ask what this job and earlier ones have found. With `since`, get all learned from that date on."""
    attempt = workspace.attempt
    found = [shown_inputs(_from_this_job(attempt, query)), _from_earlier_jobs(attempt, query, since)]
    return "\n\n".join(filter(None, found)) or "Nothing relevant is remembered."


def _from_this_job(attempt: Attempt, query: str) -> list[Input]:
    """Working memory: the finished tasks whose results hold at least half of the query's words."""
    wanted = set(terms(query))
    tasks = attempt.services.store.jobs.get(attempt.message.job).job.tasks.values()
    results = [
        Input(task=task.id, role=task.spec.role, deliverable=task.result)
        for task in tasks
        if task.result and not task.retired and task.spec.role != MANAGER
    ]
    shared = {each.task: len(wanted.intersection(terms(each.deliverable.summary))) for each in results}
    relevant = [each for each in results if shared[each.task] >= max(len(wanted) / 2, 1)]
    return sorted(relevant, key=lambda each: -shared[each.task])[:RESULTS_SHOWN]


def _from_earlier_jobs(attempt: Attempt, query: str, since: date | None) -> str:
    job = attempt.assignment.job
    if not job.memory:
        return "Memory of earlier jobs is off."
    try:
        memory = attempt.services.memory(hurried=True)
        if since:
            entries = memory.since(datetime.combine(since, time(), UTC).timestamp(), project=job.repo)
        else:
            entries = [hit.entry for hit in memory.recall(query, project=job.repo)]
    except Unreachable:
        return "Memory of earlier jobs cannot be reached just now. Go on without it."
    return presented(noted(attempt, entries))


def read_output(workspace: Workspace, name: str, offset: NonNegativeInt = 0) -> str:
    """Read a page of a tool's output that was too long to show whole. `offset` counts characters."""
    try:
        text = workspace.attempt.attachment(f"output-{name.removeprefix('output-')}").decode()
    except JobFailed:
        raise Feedback(f"There is no output named {name}.") from None
    end = offset + PAGE_CHARACTERS
    return text[offset:end] + (f"\n[Read on with offset={end}, of {len(text)}.]" if end < len(text) else "")
