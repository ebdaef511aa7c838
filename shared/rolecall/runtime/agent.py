"""The agent loop: ask the model, run the tools that it calls, and go on until it finishes.

Each reply and each result is journalled, so after a crash the same loop replays them and goes on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

from rolecall.errors import Feedback, TaskFailed
from rolecall.models.interface import Call, Observation, Reply, Request, ToolSpec, UserMessage
from rolecall.models.schemas import portable
from rolecall.protocol.journal import Prompt
from rolecall.protocol.streams import FINISH as FINISH
from rolecall.protocol.task_results import BaseResult
from rolecall.runtime.context import TaskContext
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.model_calls import advice_on, complaint_about
from rolecall.runtime.step_counter import StepCounter

WRAP_UP_TRIES = 2
MAX_UNUSABLE_REPLIES = 4
MAX_REPETITIONS = 4

_WRAP_UP = "There are no steps left. Call finish now with what you have, and say what is not done."
_RUNNING_OUT = "Only {left} steps remain. Do what matters most, leave your work in order, and call finish."
_REPEATING = "You are repeating the same actions with the same results. Do something else, or finish."

R = TypeVar("R", bound=BaseResult)
Guide = Callable[[Conversation, bool], Request]
"""Writes a small model's next request, given whether it may still use tools."""
LastQuestion = Callable[[Sequence[Observation]], str | None]
"""May return something that the agent should look at before it finishes. It is put to the agent only once."""


@dataclass(frozen=True)
class Finish(Generic[R]):
    """The tool with which an agent ends its task."""

    description: str
    parameters: dict[str, Any]
    accept: Callable[[dict[str, Any], Sequence[Observation]], R]
    """Makes the result from the arguments and all that the agent has seen, or raises Feedback."""
    from_text: Callable[[str], R] | None = None
    """Makes the result from a reply with no call. Without it, such a reply is sent back."""
    wanted: str = "a result"


class Tools(Protocol):
    specs: list[ToolSpec]

    def run(self, call: Call) -> Observation: ...


class Agent(Generic[R]):
    def __init__(
        self,
        context: TaskContext,
        prompt: Prompt,
        finish: Finish[R],
        tools: Tools | None = None,
        guide: Guide | None = None,
        last_question: LastQuestion | None = None,
    ) -> None:
        self._last_question = last_question
        self.conversation = Conversation(context, prompt)
        self._context = context
        self._finish = finish
        self._tools = tools
        self._guide = guide
        self._counter = StepCounter(context)
        # The list is the same from the first call to the last, since providers cache and sign it.
        specs = (*(tools.specs if tools else ()), ToolSpec(FINISH, finish.description, finish.parameters))
        self._offered = tuple(map(self._portable, specs))
        self._is_wrapping_up = False
        self._unusable_replies = 0

    def run(self, max_steps: int, max_unusable_replies: int = MAX_UNUSABLE_REPLIES) -> R:
        self._max_unusable_replies = max_unusable_replies
        for left in reversed(range(max_steps)):
            if result := self._step():
                return result
            repetitions = self.conversation.repetitions()
            if repetitions >= MAX_REPETITIONS:
                break
            if repetitions == MAX_REPETITIONS - 1:
                self.conversation.add(UserMessage(_REPEATING))
            # A conversation that began without this warning must go on as it was, since providers sign it.
            if (
                self._tools
                and self.conversation.prompt.max_steps
                and left == _steps_left_at_warning(max_steps)
            ):
                self.conversation.add(UserMessage(_RUNNING_OUT.format(left=left)))
        self._tools, self._is_wrapping_up = None, True
        self.conversation.listens = False
        self.conversation.add(UserMessage(_WRAP_UP))
        for _ in range(WRAP_UP_TRIES):
            if result := self._step():
                return result
        raise TaskFailed("The model used all its steps and did not finish when told to.")

    def _step(self) -> R | None:
        reply = self._ask()
        self.conversation.add(reply)
        self._counter.replied(reply)
        if not reply.calls:
            return self._take_text(reply)
        # `finish` goes last, and does not count beside a failure that the model has not seen yet.
        actions = [self._act(call) for call in reply.calls if call.name != FINISH]
        fault = next((call.problem for call in reply.calls if call.problem), None)
        for call in (call for call in reply.calls if call.name == FINISH):
            try:
                if call.problem or any(action.failed for action in actions):
                    raise Feedback(call.problem or "Not finished: another call in this reply failed.")
                result = self._finish.accept(call.arguments, self.conversation.observations)
                if question := self._question():
                    raise Feedback(question)
                return result
            except Feedback as feedback:
                self.conversation.add(Observation(call, str(feedback), failed=True))
                fault = fault if self._tools else str(feedback)  # with tools, it can go on to find out more
        self._go_on(fault, reply)
        return None

    def _ask(self) -> Reply:
        if guide := self._guide:
            return self.conversation.next_guided_reply(lambda: guide(self.conversation, bool(self._tools)))
        must_finish = self._is_wrapping_up or not (self._tools or self._finish.from_text)
        return self.conversation.next_reply(self._offered, only=FINISH if must_finish else None)

    def _portable(self, spec: ToolSpec) -> ToolSpec:
        parameters = portable(spec.parameters)
        if parameters != spec.parameters:
            reason = f"The schema of {spec.name} is shown in a form that every provider takes."
            self._context.attempt.note_adaptation(reason)
        return replace(spec, parameters=parameters)

    def _act(self, call: Call) -> Observation:
        if call.problem or not self._tools:
            observation = Observation(call, call.problem or _WRAP_UP, failed=True)
        else:
            observation = self._tools.run(call)
        self.conversation.add(observation)
        self._counter.observed(observation)
        return observation

    def _take_text(self, reply: Reply) -> R | None:
        complaint = complaint_about(reply)
        if not complaint and self._finish.from_text:
            try:
                if not (question := self._question()):
                    return self._finish.from_text(reply.text)
            except Feedback as feedback:
                question = str(feedback)
            self.conversation.add(UserMessage(question))
            self._go_on(None, reply)
            return None
        complaint = complaint or f"This task needs {self._finish.wanted}. Give it by calling finish."
        self.conversation.add(UserMessage(complaint))
        self._go_on(complaint, reply)
        return None

    def _question(self) -> str | None:
        if not self._last_question or not self._tools:  # without tools, it could do nothing about it
            return None
        if question := self._last_question(self.conversation.observations):
            self._last_question = None
        return question

    def _go_on(self, fault: str | None, reply: Reply) -> None:
        self._counter.went_on()
        self._unusable_replies = self._unusable_replies + 1 if fault else 0
        if self._unusable_replies >= self._max_unusable_replies:
            raise TaskFailed(
                f"The model gave {self._unusable_replies} unusable replies in a row."
                f" It was last told: {fault}" + advice_on(reply)
            )


def _steps_left_at_warning(max_steps: int) -> int:
    return min(max(max_steps // 10, 2), 10)
