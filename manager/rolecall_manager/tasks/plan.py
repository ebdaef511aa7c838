"""The manager's own two tasks: asking the model for a plan, and for the final answer."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from rolecall.errors import Feedback, TaskFailed
from rolecall.files.history import History
from rolecall.files.overview import overview
from rolecall.models.interface import Observation, Request, ToolSpec, Turn, UserMessage
from rolecall.prompts import render, shown_inputs, shown_past, today
from rolecall.protocol.data import problems
from rolecall.protocol.deliverables import Deliverable, Finding
from rolecall.protocol.journal import Opening
from rolecall.protocol.plans import Names, Plan, TaskSpec, faults
from rolecall.runtime.arguments import FINISH, schema_of, validated
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.model_calls import advice_on, ask, complaint_about
from rolecall.runtime.recall import presented, recall_for
from rolecall_manager.tasks import guided

TRIES = 3
MAX_PLANNED_TASKS = 50
PLANNED_FIELDS = ("id", "role", "instruction", "needs", "accept", "optional", "tool", "arguments")

T = TypeVar("T")


class Proposal(BaseModel):
    summary: str = Field(description="Why the plan has this shape, in a sentence.")
    tasks: list[TaskSpec] = Field(min_length=1)
    answer: Names = Field(default=(), description="Tasks whose text, joined, is the final answer as it is.")


class Answer(BaseModel):
    summary: str = Field(description="The whole answer, in Markdown.")


def plan(attempt: Attempt) -> Deliverable:
    return guided.plan(attempt) if attempt.is_guided else _plan(attempt)


def answer(attempt: Attempt) -> Deliverable:
    return Deliverable(summary=guided.answer(attempt) if attempt.is_guided else _answer(attempt))


def _plan(attempt: Attempt) -> Deliverable:
    roles = attempt.assignment.roles or {}
    finished = [each.task for each in attempt.assignment.inputs]

    def accept(arguments: dict[str, Any] | str) -> Deliverable:
        if isinstance(arguments, str):
            raise Feedback("Give the plan by calling finish with its tasks.")
        proposal = validated(Proposal, {"summary": ""} | arguments)
        # Which model is paid is the user's choice, and never a planner's.
        tasks = tuple(task.but(model=None) for task in proposal.tasks)
        plan = Plan(tasks=tasks, answer=proposal.answer).tidied(roles, finished)
        if found := faults(plan, roles, MAX_PLANNED_TASKS, finished):
            raise Feedback(f"The plan cannot run: {'; '.join(found)}.")
        return Deliverable(summary=proposal.summary, plan=plan)

    schema = schema_of(Proposal)
    task = schema["properties"]["tasks"]["items"]
    task["properties"] = {name: task["properties"][name] for name in PLANNED_FIELDS}
    task["properties"]["role"]["enum"] = list(roles)
    task["properties"]["arguments"] = {"type": "object"}
    task["required"] = ["id", "role", "instruction"]
    opening = attempt.once(Opening, lambda: _planning_context(attempt))
    return _converse(attempt, opening, ToolSpec(FINISH, "Give the plan.", schema), accept, must_call=True)


def _planning_context(attempt: Attempt) -> Opening:
    assignment, files = attempt.assignment, ""
    if snapshot := assignment.job.snapshot:
        history = History(snapshot, attempt.services.store.blobs, attempt.attachment)
        files = overview(history.repository.listing(snapshot))
    memory = presented(recall_for(attempt))
    return Opening(
        system=render("rolecall_manager", "planner", assignment=assignment),
        prompt=render(
            "rolecall_manager",
            "goal",
            assignment=assignment,
            files=files,
            inputs=shown_inputs(assignment.inputs),
            past=shown_past(assignment.job.past),
            memory=memory,
            today=today(),
        ),
    )


def _answer(attempt: Attempt) -> str:
    def accept(arguments: dict[str, Any] | str) -> str:
        return arguments if isinstance(arguments, str) else validated(Answer, arguments).summary

    opening = attempt.once(Opening, lambda: _answering_context(attempt))
    return _converse(attempt, opening, ToolSpec(FINISH, "Give the answer.", schema_of(Answer)), accept)


def _answering_context(attempt: Attempt) -> Opening:
    inputs = attempt.assignment.inputs
    # Numbered as the report numbers them.
    findings: list[Finding] = list(
        dict.fromkeys(finding for each in inputs for finding in each.deliverable.findings)
    )
    shown = shown_inputs(inputs, mark=lambda finding: f"[{findings.index(finding) + 1}]")
    memory = presented([entry for entry in recall_for(attempt) if entry.kind in ("preference", "note")])
    return Opening(
        system="You manage a team, and tell the user what came of its work.",
        prompt=render(
            "rolecall_manager",
            "answer",
            assignment=attempt.assignment,
            inputs=shown,
            past=shown_past(attempt.assignment.job.past),
            memory=memory,
            today=today(),
        ),
    )


def _converse(
    attempt: Attempt,
    opening: Opening,
    finish: ToolSpec,
    accept: Callable[[dict[str, Any] | str], T],
    must_call: bool = False,
) -> T:
    """Asks until `accept` takes the arguments of `finish`, or the reply's text, saying what was wrong."""
    turns: list[Turn] = [UserMessage(opening.prompt)]
    for _ in range(TRIES):
        reply = ask(attempt, Request(opening.system, tuple(turns), (finish,), must_call))
        call = next((call for call in reply.calls if not call.problem), next(iter(reply.calls), None))
        fault = call.problem if call else complaint_about(reply)
        try:
            if not fault:
                return accept(call.arguments if call else reply.text)
        except Feedback as feedback:
            fault = str(feedback)
        except ValidationError as error:
            fault = f"Wrong arguments for finish: {problems(error)}."
        turns += [reply, *(Observation(each, fault, failed=True) for each in reply.calls)]
        turns += [] if reply.calls else [UserMessage(fault)]
    raise TaskFailed(
        f"The model gave no usable {attempt.assignment.task.id} in {TRIES} tries. It was last told: {fault}"
        + advice_on(reply)
    )
