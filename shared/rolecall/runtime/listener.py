"""Brings a task what the user has said since submitting the job.

The assignment holds what was said before it. Anything later comes as the answer to the task's next request
for a model call, so listening costs no round trip. Both are journalled, and replayed in the same place.
"""

from collections.abc import Callable

from rolecall.models.interface import Reply, Request
from rolecall.prompts import render
from rolecall.protocol.journal import Heard
from rolecall.protocol.statements import Statement
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.journal import Journal
from rolecall.runtime.model_calls import ModelCaller
from rolecall.store.leases import UserSpoke
from rolecall.text import clip

SHARED_CHARACTERS = 60_000
"""Answers and feedback share this room. Tells are shown whole, since they have limits of their own."""
BRIEF_CHARACTERS = 2000


class Listener:
    def __init__(
        self, attempt: Attempt, journal: Journal, model: ModelCaller, redact: Callable[[str], str]
    ) -> None:
        self._attempt = attempt
        self._assignment = attempt.message.payload
        self._journal = journal
        self._model = model
        self._redact = redact
        self._said = self._assignment.said
        self._heard: list[Statement] = []

    def catch_up(self, replay_only: bool = False) -> list[str]:
        """Returns the messages that the agent has to be given before its next reply."""
        entries = []
        while self._journal.comes_next(Heard) and (entry := self._journal.replay(Heard)):
            entries.append(entry)
            self._heard += entry.said
        if not (replay_only or self._journal.is_replaying) and (news := self._said[len(self._heard) :]):
            entries.append(self._journal.record(Heard(said=news, message=self._message(news))))
            self._heard += news
        self._attempt.heard = len(self._heard)
        return [entry.message for entry in entries if entry.message]

    def ask(self, request: Request) -> Reply | None:
        """Asks the model, unless the user has said more. Then it returns None, and `catch_up` has news."""
        self._attempt.lease.heard = len(self._heard)
        try:
            return self._model.ask(request)
        except UserSpoke as news:
            self._said = news.said
            return None
        finally:
            self._attempt.lease.heard = None

    def added_to(self, goal: str) -> str:
        """Returns the goal with all that has been heard, made short for a small model."""
        lines = [
            f"{each.question} {each.text}" if each.question else each.text
            for each in self._heard
            if each.kind != "testing"
        ]
        added = (f"\nThe user adds: {clip(line, max(BRIEF_CHARACTERS // len(lines), 200))}" for line in lines)
        return goal + self._redact("".join(added))

    def _message(self, news: tuple[Statement, ...]) -> str:
        if not (said := [each for each in news if not self._is_shown_elsewhere(each)]):
            return ""
        return self._redact(
            render("rolecall", "said", said=said, each=max(SHARED_CHARACTERS // len(said), 500))
        )

    def _is_shown_elsewhere(self, statement: Statement) -> bool:
        assignment = self._assignment
        is_own_answer = statement.task == assignment.task.id and statement.text in assignment.answers.values()
        return is_own_answer or statement.as_feedback in assignment.feedback
