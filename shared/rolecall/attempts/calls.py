"""A model call: journalled, inside the budgets and the rate limit, and patient with outages."""

import random
import time
from dataclasses import replace

from rolecall.attempts.attempt import Attempt
from rolecall.attempts.meter import Meter
from rolecall.errors import JobFailed, Unreachable
from rolecall.models.interface import ModelError, Outage, Refused, Reply, Request, Throttled
from rolecall.text import one_line

LONGEST_PAUSE = 10
SHUNNED_SECONDS = 30

_shunned_until: dict[str, float] = {}
"""Models that just failed, whose fallback is asked first."""


def ask(attempt: Attempt, request: Request, purpose: str | None = None) -> Reply:
    """A `purpose` marks a side call, such as a lesson or a summary."""
    return attempt.replay(Reply) or attempt.record(ask_unrecorded(attempt, request, purpose))


def ask_unrecorded(attempt: Attempt, request: Request, purpose: str | None = None) -> Reply:
    """For a tool, whose own result is what the journal keeps."""
    message, started = attempt.message, time.monotonic()
    headers = {
        "X-Rolecall-Job": message.job,
        "X-Rolecall-Task": f"{message.task}/{purpose}" if purpose else str(message.task),
        "X-Rolecall-Role": message.receiver,
    }
    reply, meter = _persist(attempt, replace(request, headers=headers))
    attempt.note(
        "reply",
        purpose=purpose,
        thought=one_line(reply.text, 200),
        tools=[call.name for call in reply.calls],
        model=meter.model,
        input_tokens=reply.tokens.input,
        output_tokens=reply.tokens.output,
        cost_usd=meter.cost,
        seconds=round(time.monotonic() - started, 3),
    )
    return reply


def complaint_about(reply: Reply) -> str | None:
    """What to tell a model whose reply has no call and is no answer either."""
    if reply.ending == "cut_off":
        return "Your reply was cut off at the length limit. Say less, or work in smaller pieces."
    if reply.ending == "refused":
        return (
            f"Your reply was a refusal ({one_line(reply.text, 200)}). Do the part of the task that you can."
        )
    return None if reply.text.strip() else "Your reply was empty. Call a tool, or give your answer."


def _persist(attempt: Attempt, request: Request) -> tuple[Reply, Meter]:
    settings = attempt.services.settings
    give_up_at = time.monotonic() + settings.outage_seconds
    pause = 0.25
    while True:
        try:
            return _first_that_answers(attempt, request)
        except (Outage, Unreachable) as error:
            if time.monotonic() > give_up_at:
                raise JobFailed(f"{error} Gave up after {settings.outage_seconds:g} s.") from None
            attempt.note("wait", reason=str(error))
            attempt.checkpoint()
            attempt.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, LONGEST_PAUSE)


def _first_that_answers(attempt: Attempt, request: Request) -> tuple[Reply, Meter]:
    name = attempt.assignment.model
    fallback = attempt.services.settings.of_model(name).fallback
    if not fallback or _shunned_until.get(name, 0) < time.monotonic():
        try:
            return _call(attempt, name, request)
        except (Outage, Refused) as error:
            if not fallback:
                raise _final(error) from None
            attempt.note("wait", reason=f"{error} Asking {fallback} instead.")
            _shunned_until[name] = time.monotonic() + SHUNNED_SECONDS
    try:
        return _call(attempt, fallback, request)
    except (Outage, Refused) as error:
        _shunned_until.pop(name, None)
        raise _final(error) from None


def _final(error: Outage | Refused) -> Exception:
    return JobFailed(str(error)) if isinstance(error, Refused) else error


def _call(attempt: Attempt, name: str, request: Request) -> tuple[Reply, Meter]:
    model = attempt.services.model(name)
    meter = Meter(attempt, name)
    request = meter.admit(request)
    try:
        reply = model.complete(request, attempt.stop)
    except Exception as error:
        spent = error.spent if isinstance(error, ModelError) else None
        meter.settle(spent, pause=(error.retry_after or 1) if isinstance(error, Throttled) else 0)
        raise
    meter.settle(reply.tokens)
    return reply, meter
