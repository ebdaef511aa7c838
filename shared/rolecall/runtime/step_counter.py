"""What an agent counts about its own work. `rolecall.client.measures` makes the measures from it."""

from rolecall.models.interface import Observation, Reply
from rolecall.runtime.attempt import Attempt


class StepCounter:
    """It sees the replayed steps too, and so judges the rest as an unbroken attempt would."""

    def __init__(self, attempt: Attempt) -> None:
        self._count = attempt.count_once
        self._is_rework = attempt.assignment.round > 1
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
        """The step is over, and the task is not."""
        self._count("wasted_steps", not self._has_learned)
