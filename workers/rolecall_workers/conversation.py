"""What an agent has said and seen, kept within the model's context window."""

import json
from collections.abc import Sequence
from contextlib import suppress

from rolecall.attempts.attempt import Attempt
from rolecall.attempts.calls import ask
from rolecall.errors import TaskFailed
from rolecall.models.interface import (
    REPLY_TOKENS,
    Observation,
    Overflow,
    Reply,
    Request,
    Said,
    ToolSpec,
    Turn,
)
from rolecall.models.prices import context_window_of
from rolecall.models.tokens import estimate_tokens
from rolecall.prompts import as_data, render
from rolecall.protocol.journal import Compaction, Opening
from rolecall.text import clip

STEPS_KEPT = (2, 1, 0)
"""How many of the latest steps stay whole, at the first try to fit and at each further one."""
SUMMARY_RATIO = 5
SHORT_CHARACTERS = 200
CHARACTERS_PER_TOKEN = 4


class Conversation:
    def __init__(self, attempt: Attempt, opening: Opening) -> None:
        self.opening = opening
        self.turns: list[Turn] = []
        self.observations: list[Observation] = []
        """Every one so far, summarised or not."""
        self._attempt = attempt
        self._summary = ""
        services, model = attempt.services, attempt.assignment.model
        self._settings = services.settings.of_model(model)
        self._window = services.shared(("window", model), lambda: context_window_of(model, services.settings))

    def add(self, turn: Turn) -> None:
        self.turns.append(turn)
        if isinstance(turn, Observation):
            self.observations.append(turn)

    def next_reply(self, tools: tuple[ToolSpec, ...], must_call: bool) -> Reply:
        while self._attempt.comes_next(Compaction):
            self._compact(0)
        if not self._attempt.replaying and self._is_long():
            self._compact(STEPS_KEPT[0])
        further_tries = list(STEPS_KEPT)
        while True:
            try:
                return ask(self._attempt, self._request(tools, must_call))
            except Overflow as error:
                further_tries = [kept for kept in further_tries if kept < len(self._starts())]
                if not further_tries:
                    raise TaskFailed(
                        f"The task does not fit the model's context, even summarised. {error}"
                    ) from None
                self._compact(further_tries.pop(0))

    def repetitions(self) -> int:
        """How often the latest one, two or three actions have been done in a row, to the same effect."""
        seen = [(seen.call.name, seen.call.arguments, seen.text) for seen in self.observations[-12:]]
        return max(_times_at_end(seen, period) for period in (1, 2, 3))

    def _request(self, tools: tuple[ToolSpec, ...] = (), must_call: bool = False) -> Request:
        prompt = self.opening.prompt
        if self._summary:
            prompt += f"\n\nYour earlier steps, summarised:\n{as_data(self._summary, 'summary')}"
        longest = self._settings.max_output_tokens or min(REPLY_TOKENS, (self._window or 10**9) // 4)
        return Request(self.opening.system, (Said(prompt), *self.turns), tools, must_call, max_tokens=longest)

    def _starts(self) -> list[int]:
        return [index for index, turn in enumerate(self.turns) if isinstance(turn, Reply)]

    def _is_long(self) -> bool:
        limit = min(self._settings.summarise_after, (self._window or 10**9) * 3 // 4)
        return len(self._starts()) > STEPS_KEPT[0] and estimate_tokens(self._request()) > limit

    def _compact(self, kept: int) -> None:
        kept = (self._attempt.replay(Compaction) or self._attempt.record(Compaction(kept=kept))).kept
        cut = self._starts()[-kept] if kept else len(self.turns)
        older, self.turns = self.turns[:cut], self.turns[cut:]
        self._summary = self._summarised("\n".join([self._summary, *map(_as_text, older)]))

    def _summarised(self, transcript: str) -> str:
        """A transcript that does not fit is halved, so this ends."""
        size, task = len(transcript), self._attempt.assignment.task.instruction
        if size <= SHORT_CHARACTERS:
            return transcript
        while size > SHORT_CHARACTERS:
            tokens = min(max(size // CHARACTERS_PER_TOKEN // SUMMARY_RATIO, 100), REPLY_TOKENS // 2)
            shown, words = clip(transcript, size), tokens * 3 // 4
            prompt = render("rolecall_workers", "summary", task=task, transcript=shown, words=words)
            request = Request("You summarise an agent's work so far.", (Said(prompt),), max_tokens=tokens * 2)
            with suppress(Overflow):
                return ask(self._attempt, request, "summary").text
            size //= 2
        raise TaskFailed(
            "The task does not fit the model's context, and neither does a request to summarise it."
        )


def _times_at_end(items: Sequence[object], period: int) -> int:
    times = 1
    while items[-period:] and items[-period * (times + 1) : -period * times] == items[-period:]:
        times += 1
    return times


def _as_text(turn: Turn) -> str:
    if isinstance(turn, Reply):
        calls = (f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in turn.calls)
        return "\n".join([turn.text, *calls]).strip()
    return f"-> {turn.text}"
