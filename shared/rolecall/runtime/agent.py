"""The agent loop: ask the model, run the tools that it calls, and go on until it finishes.

Each reply and each result is journalled, so after a crash the same loop replays them and goes on.
"""

from dataclasses import replace
from functools import partial

from rolecall.errors import Feedback, TaskFailed
from rolecall.models.interface import Call, Observation, Reply, ToolSpec, UserMessage
from rolecall.models.schemas import portable
from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.journal import Opening
from rolecall.runtime.arguments import FINISH
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.model_calls import advice_on, ask, complaint_about
from rolecall.runtime.step_counter import StepCounter
from rolecall_workers.roles.role import Role
from rolecall_workers.tools import READ_OUTPUT
from rolecall_workers.tools.escalating import REPLAN
from rolecall_workers.tools.toolbox import act
from rolecall_workers.workspace import Workspace

WRAP_UP_TRIES = 2
MAX_BAD_REPLIES = 4
MAX_REPETITIONS = 4

_WRAP_UP = "There are no steps left. Call finish now with what you have, and say what is not done."
_REPEATING = "You are repeating the same actions with the same results. Do something else, or finish."


class Agent:
    def __init__(self, role: Role, workspace: Workspace, opening: Opening) -> None:
        self._role = role
        self._workspace = workspace
        self._attempt = workspace.attempt
        self._conversation = Conversation(workspace.attempt, opening)
        self._gauge = StepCounter(workspace.attempt)
        self._tools = dict(role.tools)
        if self._tools:
            self._tools.setdefault(READ_OUTPUT.spec.name, READ_OUTPUT)
        if self._attempt.assignment.may_replan:
            self._tools[REPLAN.spec.name] = REPLAN
        # The list is the same from the first call to the last, since providers cache and sign it.
        specs = (*(tool.spec for tool in self._tools.values()), role.ending.spec)
        self._offered = tuple(map(self._portable, specs))
        self._bad_replies = 0

    @property
    def seen(self) -> list[Observation]:
        return self._conversation.observations

    def run(self) -> Deliverable:
        for _ in range(self._role.max_steps):
            if deliverable := self._step():
                return deliverable
            repetitions = self._conversation.repetitions()
            if repetitions >= MAX_REPETITIONS:
                break
            if repetitions == MAX_REPETITIONS - 1:
                self._conversation.add(UserMessage(_REPEATING))
        self._tools.clear()
        self._conversation.add(UserMessage(_WRAP_UP))
        for _ in range(WRAP_UP_TRIES):
            if deliverable := self._step():
                return deliverable
        raise TaskFailed("The model used all its steps and did not finish when told to.")

    def _step(self) -> Deliverable | None:
        reply = self._ask()
        self._conversation.add(reply)
        self._gauge.replied(reply)
        if not reply.calls:
            return self._take_text(reply)
        # `finish` goes last, and does not count beside a failure that the model has not seen yet.
        actions = [self._act(call) for call in reply.calls if call.name != FINISH]
        for call in (call for call in reply.calls if call.name == FINISH):
            try:
                if call.problem or any(action.failed for action in actions):
                    raise Feedback(call.problem or "Not finished: another call in this reply failed.")
                return self._role.ending.deliver(self._workspace, call.arguments, self.seen)
            except Feedback as feedback:
                self._conversation.add(Observation(call, str(feedback), failed=True))
        self._tally(next((call.problem for call in reply.calls if call.problem), None), reply)
        return None

    def _ask(self) -> Reply:
        if self._role.guide and self._attempt.is_guided:
            narrowed = partial(self._role.guide, self._workspace, self._conversation, bool(self._tools))
            return self._attempt.replay(Reply) or ask(self._attempt, narrowed())
        return self._conversation.next_reply(self._offered, only=None if self._tools else FINISH)

    def _portable(self, spec: ToolSpec) -> ToolSpec:
        parameters = portable(spec.parameters)
        if parameters != spec.parameters:
            self._attempt.note_adaptation(
                f"The schema of {spec.name} is shown in a form that every provider takes."
            )
        return replace(spec, parameters=parameters)

    def _act(self, call: Call) -> Observation:
        tool = self._tools.get(call.name)
        if call.problem or not tool:
            observation = Observation(call, call.problem or _WRAP_UP, failed=True)
        else:
            result = act(self._workspace, tool, call)
            observation = Observation(call, result.text, result.failed)
        self._conversation.add(observation)
        self._gauge.observed(observation)
        return observation

    def _take_text(self, reply: Reply) -> Deliverable | None:
        complaint = complaint_about(reply)
        if not complaint:
            if not self._role.ending.owed:
                return Deliverable(summary=reply.text)
            complaint = f"This task needs {self._role.ending.owed}. Give it by calling finish."
        self._conversation.add(UserMessage(complaint))
        self._tally(complaint, reply)
        return None

    def _tally(self, fault: str | None, reply: Reply) -> None:
        self._gauge.went_on()
        self._bad_replies = self._bad_replies + 1 if fault else 0
        if self._bad_replies >= MAX_BAD_REPLIES:
            raise TaskFailed(
                f"The model gave {MAX_BAD_REPLIES} unusable replies in a row. It was last told: {fault}"
                + advice_on(reply)
            )
