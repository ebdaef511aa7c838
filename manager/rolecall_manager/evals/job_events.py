"""Reads from a job's events how long it was worked on, and whether outside trouble ended it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from rolecall.models.failures import REJECTED
from rolecall.protocol.messages import Event
from rolecall.protocol.views import Result
from rolecall.runtime.budgets import OWN_BUDGET_SPENT

_BROKEN = "Rolecall met an unexpected"
_AFTER_A_PAUSE = ("assign", "resend", "start", "withdraw", "wait")


def obstacle_of(result: Result, events: Sequence[Event]) -> str | None:
    """Returns the job's error if the arm is not to blame for it, as after an outage or a cancel."""
    error = result.error or ""
    if result.state == "succeeded" or error.startswith(OWN_BUDGET_SPENT):
        return None
    failures = (event.payload for event in events if event.action == "fail")
    is_fatal = any(failure["kind"] == "fatal" and failure["error"] == error for failure in failures)
    is_outside = is_fatal or result.state == "cancelled" or _BROKEN in error or REJECTED in error
    return error if is_outside else None


def working_seconds(events: Sequence[Event]) -> float:
    """Returns how long any task was running, without queues, outages and the time after a crash."""
    tasks = defaultdict(list)
    for event in events:
        if event.task:
            tasks[event.task].append(event)
    spans = [
        (earlier.time, later.time)
        for steps in tasks.values()
        for earlier, later in pairwise(steps)
        if later.action not in _AFTER_A_PAUSE and earlier.action != "wait"
    ]
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return round(total, 3)
