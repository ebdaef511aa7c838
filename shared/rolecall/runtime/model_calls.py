"""A task's model calls. Each is journalled, keeps to the budgets and the rate limit, and outlasts outages."""

import random
import time
from contextlib import suppress
from dataclasses import replace

from rolecall.errors import JobFailed, RolecallError, Unreachable
from rolecall.models.interface import (
    ModelError,
    Outage,
    Refused,
    Reply,
    Request,
    Throttled,
    UserMessage,
)
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.budgets import CallBudget
from rolecall.runtime.journal import Journal
from rolecall.runtime.live_text import LiveCalls
from rolecall.services import Services
from rolecall.text import one_line

LONGEST_PAUSE = 10
SKIPPED_SECONDS = 30
TEXT_TRIES = 2

_skipped_until: dict[str, float] = {}
"""A model that has just failed is skipped for a while, and its fallback is asked in its place."""


class ModelCaller:
    def __init__(self, attempt: Attempt, journal: Journal, services: Services) -> None:
        self.name = attempt.message.payload.model
        self.settings = services.settings.of_model(self.name)
        self._attempt = attempt
        self._journal = journal
        self._all_settings = services.settings
        self._open_model = services.model
        self._live_calls = services.shared("live calls", lambda: LiveCalls(services))
        self._cut_offs = 0

    def ask(self, request: Request) -> Reply:
        """Returns the journal's next reply, or else asks the model and records what it says."""
        if reply := self._journal.replay(Reply):
            self._cut_offs += reply.ending == "cut_off"
            return reply
        return self._journal.record(self.ask_unrecorded(request))

    def ask_for_text(self, system: str, prompt: str, purpose: str) -> str:
        """Makes a side call, such as for a summary. Returns "" if the model gives no whole text."""
        if not (reply := self._journal.replay(Reply)):
            for _ in range(TEXT_TRIES):
                reply = self.ask_unrecorded(Request(system, (UserMessage(prompt),)), purpose)
                if not complaint_about(reply):
                    break
            assert reply
            self._journal.record(reply.but(purpose=purpose))
        return "" if complaint_about(reply) else reply.text

    def ask_unrecorded(self, request: Request, purpose: str | None = None) -> Reply:
        """Asks the model, and waits out an outage for up to the settings' `outage_seconds`."""
        message, patience = self._attempt.message, self._all_settings.outage_seconds
        headers = {
            "X-Rolecall-Job": message.job,
            "X-Rolecall-Task": f"{message.task}/{purpose}" if purpose else str(message.task),
            "X-Rolecall-Role": message.receiver,
        }
        request, started, pause = replace(request, headers=headers), time.monotonic(), 0.25
        while True:
            try:
                return self._ask_with_fallback(request, purpose, started)
            except Refused as error:
                raise JobFailed(str(error)) from None
            except (Outage, Unreachable) as error:
                if time.monotonic() > started + patience:
                    raise JobFailed(f"{error} Gave up after {patience:g} s.") from None
                self._attempt.note("wait", reason=str(error))
                self._attempt.checkpoint()
                self._attempt.sleep(random.uniform(pause / 2, pause))
                pause = min(pause * 2, LONGEST_PAUSE)

    def context_window(self) -> int | None:
        """Returns None also if the server cannot be asked just now. The next call deals with that."""
        with suppress(RolecallError):
            return self._open_model(self.name).profile(self._attempt.stop).window
        return None

    def _ask_with_fallback(self, request: Request, purpose: str | None, started: float) -> Reply:
        name, fallback, attempt = self.name, self.settings.fallback, self._attempt
        if not (fallback and attempt.message.payload.job.falls_back):
            return self._call(name, request, purpose, started)
        if _skipped_until.get(name, 0) >= time.monotonic():
            attempt.note_adaptation(f"{name} failed a moment ago, so {fallback} is asked instead.")
        else:
            try:
                if (reply := self._call(name, request, purpose, started)).ending != "refused":
                    return reply
                attempt.note_adaptation(
                    f"{name} refused ({_reason_in(reply)}), so {fallback} is asked instead."
                )
                started = time.monotonic()
            except (Outage, Refused) as error:
                attempt.note("wait", reason=f"{error} Asking {fallback} instead.")
                _skipped_until[name] = time.monotonic() + SKIPPED_SECONDS
        try:
            return self._call(fallback, request, purpose, started)
        except (Outage, Refused):
            _skipped_until.pop(name, None)
            raise

    def _call(self, name: str, request: Request, purpose: str | None, started: float) -> Reply:
        attempt, model = self._attempt, self._open_model(name)
        profile, chosen = model.profile(attempt.stop), self._all_settings.of_model(name).max_output_tokens
        limit = request.max_tokens or chosen or profile.reply_limit(self._cut_offs)
        if not (request.max_tokens or chosen) and limit > profile.reply_limit(0):
            attempt.note_adaptation(
                f"A reply of {name} was cut off, so its limit is raised to {limit:,} tokens."
            )
        budget = CallBudget(attempt, self._all_settings, name, profile.is_cloud)
        with self._live_calls.call(attempt, self._journal.replies) as live:
            longest = budget.reserve(request, min(limit, chosen or limit))
            request = replace(request, max_tokens=longest, on_event=None if purpose else live.add)
            if attempt.lease.has_listeners and not purpose:
                live.publish(from_the_start=True)
            try:
                reply = model.complete(request, attempt.stop)
            except Exception as error:
                spent = error.spent if isinstance(error, ModelError) else None
                budget.settle(spent, pause=(error.retry_after or 1) if isinstance(error, Throttled) else 0)
                raise
        budget.settle(reply.tokens)
        self._cut_offs += reply.ending == "cut_off"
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
            cost_usd=budget.cost,
            seconds=round(time.monotonic() - started, 3),
        )
        return reply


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
