"""Counts an agent's steps and tool calls. `rolecall.client.measures` makes the measures from it."""

from rolecall.models.interface import Observation, Reply
from rolecall.protocol.roles import MANAGER
from rolecall.runtime.context import TaskContext


class StepCounter:
    """It sees the replayed steps too, and so judges the rest as an unbroken attempt would."""

    def __init__(self, context: TaskContext) -> None:
        self._context = context
        self._is_rework = context.assignment.round > 1
        self._prompt_tokens: int | None = None
        self._seen: set[int] = set()
        self._has_learned = False

    def replied(self, reply: Reply) -> None:
        self._count("steps")
        if self._prompt_tokens is None:
            self._count("rounds")
            self._count("rework_rounds", self._is_rework)
        elif self._prompt_tokens:
            self._count("grown_tokens", max(0, reply.tokens.input - self._prompt_tokens))
        # A guided step that leaves nothing to decide has no prompt.
        self._prompt_tokens = reply.tokens.input or self._prompt_tokens or 0
        self._has_learned = False

    def observed(self, seen: Observation) -> None:
        self._count("tool_calls")
        self._count("failed_tool_calls", seen.failed)
        mark = hash((seen.call.name, repr(seen.call.arguments), seen.text))
        self._has_learned |= not seen.failed and mark not in self._seen
        self._seen.add(mark)

    def went_on(self) -> None:
        """Counts the end of a step that did not end the task."""
        self._count("wasted_steps", not self._has_learned)

    def _count(self, name: str, amount: int = 1) -> None:
        """Skips a replayed step, which was counted before, and the manager, which is not measured."""
        if amount and self._context.journal.has_recorded and self._context.assignment.task.role != MANAGER:
            self._context.attempt.lease.pending.count(name, amount)
