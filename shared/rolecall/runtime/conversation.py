"""What an agent has said and seen, kept within the model's context window."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress

from rolecall.errors import TaskFailed
from rolecall.models.history import for_a_new_start
from rolecall.models.interface import Observation, Overflow, Reply, Request, ToolSpec, Turn, UserMessage
from rolecall.models.prompt_size import estimate_tokens
from rolecall.models.tokens import tokens_in
from rolecall.prompts import as_data, render
from rolecall.protocol.journal import Compaction, Prompt
from rolecall.runtime.context import TaskContext
from rolecall.text import clip

STEPS_KEPT = (2, 1, 0)
"""How many of the latest steps stay whole, at the first try to fit and at each further one."""
SUMMARY_RATIO = 5
SHORT_CHARACTERS = 200
CHARACTERS_PER_WORD = 5
LONGEST_SUMMARY_WORDS = 3000
PROMPT_SHARE = 0.75
"""The rest of the context window is for the reply."""


class Conversation:
    def __init__(self, context: TaskContext, prompt: Prompt) -> None:
        self.prompt = prompt
        self.turns: list[Turn] = []
        self.observations: list[Observation] = []
        """This holds every observation so far, even those that a summary has replaced."""
        self.listens = True
        """An agent with no steps left cannot act on the user's words, so another round gets them."""
        self._context = context
        self._journal = context.journal
        self._summary = ""
        self._said_in_prompt: list[str] = []
        self._said_in_turns: list[UserMessage] = []

    def add(self, turn: Turn) -> None:
        self.turns.append(turn)
        if isinstance(turn, Observation):
            self.observations.append(turn)

    def repetitions(self) -> int:
        """Counts how often in a row the latest one, two or three actions have had the same results."""
        seen = [(seen.call.name, seen.call.arguments, seen.text) for seen in self.observations[-12:]]
        return max(_times_at_end(seen, period) for period in (1, 2, 3))

    def next_reply(self, tools: tuple[ToolSpec, ...], only: str | None) -> Reply:
        while not (reply := self._reply_unless_told(tools, only)):
            pass
        return reply

    def next_guided_reply(self, request: Callable[[], Request]) -> Reply:
        """Asks a small model. Its guide starts over when the user speaks, since the goal has changed."""
        while True:
            if self._catch_up():
                self.observations.clear()
            if reply := self._journal.replay(Reply) or self._ask(request()):
                return reply

    def _reply_unless_told(self, tools: tuple[ToolSpec, ...], only: str | None) -> Reply | None:
        self._catch_up()
        while self._journal.comes_next(Compaction):
            self._compact(0)
            self._catch_up()
        if not self._journal.is_replaying:
            self._shorten_if_long(tools)
        further_tries = list(STEPS_KEPT)
        while True:
            try:
                return self._ask(self._request(self.turns, tools, only))
            except Overflow as error:
                further_tries = [kept for kept in further_tries if kept < len(self._starts())]
                if not further_tries:
                    raise TaskFailed(
                        f"The task does not fit the model's context, even summarised. {error}"
                    ) from None
                self._compact(further_tries.pop(0))

    def _ask(self, request: Request) -> Reply | None:
        return self._context.listener.ask(request) if self.listens else self._context.model.ask(request)

    def _catch_up(self) -> bool:
        """Adds what the user has said, and returns True if there was anything."""
        messages = self._context.listener.catch_up(replay_only=not self.listens)
        if self.turns:
            self._said_in_turns += (turns := list(map(UserMessage, messages)))
            self.turns += turns
        else:
            self._said_in_prompt += messages
        return bool(messages)

    def _request(
        self, turns: Sequence[Turn], tools: tuple[ToolSpec, ...], only: str | None = None
    ) -> Request:
        prompt = "\n\n".join([self.prompt.prompt, *self._said_in_prompt])
        if self._summary:
            prompt += f"\n\nYour earlier steps, summarised:\n{as_data(self._summary, 'summary')}"
        return Request(
            self.prompt.system, (UserMessage(prompt), *turns), tools, must_call=bool(only), only=only
        )

    def _starts(self) -> list[int]:
        return [index for index, turn in enumerate(self.turns) if isinstance(turn, Reply)]

    def _room(self) -> int:
        return int((self._context.model.context_window() or 10**9) * PROMPT_SHARE)

    def _shorten_if_long(self, tools: tuple[ToolSpec, ...]) -> None:
        starts, room = self._starts(), self._room()
        if len(starts) < 2 or estimate_tokens(self._request(self.turns, tools)) <= min(
            self._context.model.settings.summarise_after, room
        ):
            return
        two_fit = estimate_tokens(self._request(self.turns[starts[-2] :], tools)) <= room
        if len(starts) > 2 or not two_fit:
            self._compact(2 if two_fit else 1)

    def _compact(self, kept: int) -> None:
        kept = (self._journal.replay(Compaction) or self._journal.record(Compaction(kept=kept))).kept
        cut = self._starts()[-kept] if kept else len(self.turns)
        older, self.turns = self.turns[:cut], list(for_a_new_start(self.turns[cut:]))
        # The user's words move to the prompt as they are, since a summary might drop them.
        self._said_in_prompt += [turn.text for turn in older if turn in self._said_in_turns]
        self._summary = self._summarised("\n".join([self._summary, *map(_as_text, older)]))

    def _summarised(self, transcript: str) -> str:
        """Asks for a summary. A transcript that does not fit is halved until it does."""
        if len(transcript) <= SHORT_CHARACTERS:
            return transcript
        task = self._context.assignment.task.instruction
        # The task and the instructions take a share of the room too.
        size = int(len(transcript) * min(1, PROMPT_SHARE * self._room() / tokens_in(transcript)))
        while size > SHORT_CHARACTERS:
            words = min(max(size // SUMMARY_RATIO // CHARACTERS_PER_WORD, 75), LONGEST_SUMMARY_WORDS)
            prompt = render("rolecall", "summary", task=task, transcript=clip(transcript, size), words=words)
            with suppress(Overflow):
                if summary := self._context.model.ask_for_text(
                    "You summarise an agent's work so far.", prompt, "summary"
                ):
                    return summary
                self._context.attempt.note_adaptation(
                    "The model wrote no whole summary, so the start and end of the earlier steps stand in for"
                    " one. If it was cut off, raise its max_output_tokens."
                )
                return clip(transcript, size // 2)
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
