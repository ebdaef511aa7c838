"""A model call: journalled, inside the budgets and the rate limit, and patient with outages."""

import random
import time
from contextlib import suppress
from dataclasses import replace

from rolecall.errors import JobFailed, RolecallError, Unreachable
from rolecall.models.interface import ModelError, Outage, Refused, Reply, Request, Throttled, UserMessage
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.budgets import CallBudget
from rolecall.text import one_line

LONGEST_PAUSE = 10
SHUNNED_SECONDS = 30
TEXT_TRIES = 2

_shunned_until: dict[str, float] = {}
"""Models that just failed, whose fallback is asked first."""


def ask(attempt: Attempt, request: Request) -> Reply:
    """Returns the journal's next reply, or else asks the model and records what it says."""
    if reply := attempt.replay(Reply):
        attempt.cut_offs += reply.ending == "cut_off"
        return reply
    return attempt.record(ask_unrecorded(attempt, request))


def ask_for_text(attempt: Attempt, system: str, prompt: str, purpose: str) -> str:
    """Makes a side call, such as for a summary. Returns nothing where the model gives no whole text."""
    if not (reply := attempt.replay(Reply)):
        for _ in range(TEXT_TRIES):
            reply = ask_unrecorded(attempt, Request(system, (UserMessage(prompt),)), purpose)
            if not complaint_about(reply):
                break
        assert reply
        attempt.record(reply)
    return "" if complaint_about(reply) else reply.text


def ask_unrecorded(attempt: Attempt, request: Request, purpose: str | None = None) -> Reply:
    """Waits out an outage, until the settings' `outage_seconds` have passed."""
    message, settings = attempt.message, attempt.services.settings
    headers = {
        "X-Rolecall-Job": message.job,
        "X-Rolecall-Task": f"{message.task}/{purpose}" if purpose else str(message.task),
        "X-Rolecall-Role": message.receiver,
    }
    request, started, pause = replace(request, headers=headers), time.monotonic(), 0.25
    while True:
        try:
            return _first_that_answers(attempt, request, purpose, started)
        except (Outage, Unreachable) as error:
            if time.monotonic() > started + settings.outage_seconds:
                raise JobFailed(f"{error} Gave up after {settings.outage_seconds:g} s.") from None
            attempt.note("wait", reason=str(error))
            attempt.checkpoint()
            attempt.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, LONGEST_PAUSE)


def context_window(attempt: Attempt) -> int | None:
    """Returns None also where the server cannot be asked just now. The next call deals with that."""
    with suppress(RolecallError):
        return attempt.services.model(attempt.assignment.model).profile(attempt.stop).window
    return None


def complaint_about(reply: Reply) -> str | None:
    """Returns what to tell a model whose reply has no call and is no answer either."""
    if reply.ending == "cut_off":
        return "Your reply was cut off at the length limit. Be briefer, or work in smaller pieces."
    if reply.ending == "refused":
        return f"Your reply was a refusal ({_reason_in(reply)}). Do the part of the task that you can."
    return None if reply.text.strip() else "Your reply was empty. Call a tool, or give your answer."


def advice_on(reply: Reply) -> str:
    """Returns what the user can do about a model whose replies keep ending as this one did."""
    if reply.ending == "cut_off":
        return (
            f" {reply.model} was cut off after {reply.tokens.output:,} tokens."
            " Raise its max_output_tokens or context_window, or lower its effort."
        )
    if reply.ending == "refused":
        return f" {reply.model} refused ({_reason_in(reply)}). Reword the goal, or give the model a fallback."
    return ""


def _reason_in(refused: Reply) -> str:
    return refused.refusal or one_line(refused.text, 200) or "no reason given"


def _first_that_answers(attempt: Attempt, request: Request, purpose: str | None, started: float) -> Reply:
    name = attempt.assignment.model
    fallback = attempt.services.settings.of_model(name).fallback
    if not fallback or _shunned_until.get(name, 0) < time.monotonic():
        try:
            reply = _call(attempt, name, request, purpose, started)
            if reply.ending != "refused" or not fallback:
                return reply
            attempt.note_adaptation(f"{name} refused ({_reason_in(reply)}), so {fallback} is asked instead.")
            started = time.monotonic()
        except (Outage, Refused) as error:
            if not fallback:
                raise _final(error) from None
            attempt.note("wait", reason=f"{error} Asking {fallback} instead.")
            _shunned_until[name] = time.monotonic() + SHUNNED_SECONDS
    else:
        attempt.note_adaptation(f"{name} failed a moment ago, so {fallback} is asked instead.")
    try:
        return _call(attempt, fallback, request, purpose, started)
    except (Outage, Refused) as error:
        _shunned_until.pop(name, None)
        raise _final(error) from None


def _final(error: Outage | Refused) -> Exception:
    return JobFailed(str(error)) if isinstance(error, Refused) else error


def _call(attempt: Attempt, name: str, request: Request, purpose: str | None, started: float) -> Reply:
    model, chosen = attempt.services.model(name), attempt.services.settings.of_model(name).max_output_tokens
    profile = model.profile(attempt.stop)
    limit = request.max_tokens or chosen or profile.reply_limit(attempt.cut_offs)
    if not (request.max_tokens or chosen) and limit > profile.reply_limit(0):
        attempt.note_adaptation(f"A reply of {name} was cut off, so its limit is raised to {limit:,} tokens.")
    meter = CallBudget(attempt, name, profile.is_cloud)
    request = replace(request, max_tokens=meter.admit(request, min(limit, chosen or limit)))
    try:
        reply = model.complete(request, attempt.stop)
    except Exception as error:
        spent = error.spent if isinstance(error, ModelError) else None
        meter.settle(spent, pause=(error.retry_after or 1) if isinstance(error, Throttled) else 0)
        raise
    meter.settle(reply.tokens)
    attempt.cut_offs += reply.ending == "cut_off"
    for adaptation in reply.adaptations:
        attempt.note_adaptation(f"{name} {adaptation}.")
    attempt.note(
        "reply",
        purpose=purpose,
        thought=one_line(reply.text or reply.refusal, 200),
        tools=[call.name for call in reply.calls],
        model=name,
        input_tokens=reply.tokens.input,
        output_tokens=reply.tokens.output,
        cached_input_tokens=reply.tokens.cache_read,
        cost_usd=meter.cost,
        seconds=round(time.monotonic() - started, 3),
    )
    return reply
