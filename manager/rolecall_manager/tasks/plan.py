"""Asks the model for a plan, and sends back one that cannot run."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from rolecall.errors import Feedback
from rolecall.files.overview import overview
from rolecall.models.interface import Observation
from rolecall.prompts import render, shown_inputs, shown_past, today
from rolecall.protocol.job_spec import Mode
from rolecall.protocol.journal import Prompt
from rolecall.protocol.plans import Names, Plan, TaskSpec, faults
from rolecall.protocol.task_results import PlanResult
from rolecall.protocol.tasks import PlanTask
from rolecall.runtime.agent import FINISH, Agent, Finish
from rolecall.runtime.arguments import parsed, schema_of
from rolecall.runtime.context import TaskContext
from rolecall.runtime.documents import JobDocuments
from rolecall.runtime.recall import recall_for, shown_memories
from rolecall_manager.scheduler.patterns import obvious_plan

TRIES = 3
MAX_PLANNED_TASKS = 50
PLANNED_FIELDS = ("id", "role", "instruction", "needs", "accept", "optional", "tool", "arguments")
FIELDS_FOR_A_TEAM = ("candidates", "blind")


class Proposal(BaseModel):
    summary: str = Field(description="Why the plan has this shape, in a sentence.")
    tasks: list[TaskSpec] = Field(min_length=1)
    answer: Names = Field(default=(), description="Tasks whose text, joined, is the final answer as it is.")


def run(context: TaskContext, task: PlanTask) -> PlanResult:
    def accept(arguments: dict[str, Any], _: Sequence[Observation]) -> PlanResult:
        proposal = parsed(Proposal, FINISH, {"summary": ""} | arguments)
        # Which model is paid is the user's choice, and never a planner's.
        tasks = tuple(each.but(model=None) for each in proposal.tasks)
        plan = Plan(tasks=tasks, answer=proposal.answer).tidied(task.roles, task.kept)
        if found := faults(plan, task.roles, task.kept, MAX_PLANNED_TASKS):
            raise Feedback(f"The plan cannot run: {'; '.join(found)}.")
        return PlanResult(summary=proposal.summary, plan=plan)

    if obvious := _obvious(context, task):
        return obvious
    prompt = context.journal.once(Prompt, lambda: _prompt(context))
    finish = Finish("Give the plan.", _schema(task, context.job.mode), accept, wanted="a plan")
    return Agent(context, prompt, finish).run(max_steps=TRIES, max_unusable_replies=TRIES)


def _obvious(context: TaskContext, task: PlanTask) -> PlanResult | None:
    """Needs no model, unless there is more to weigh: a failed plan, the user's words, or further roles."""
    assignment = context.assignment
    has_own_roles = task.roles.keys() - task.duties.model_dump().values()
    if assignment.feedback or assignment.said or has_own_roles or context.journal.is_replaying:
        return None
    found = obvious_plan(context.job, task.duties, assignment.baseline)
    return PlanResult(plan=found[0], summary=found[1]) if found else None


def _schema(task: PlanTask, mode: Mode) -> dict[str, Any]:
    schema = schema_of(Proposal)
    planned = schema["properties"]["tasks"]["items"]
    fields = (*PLANNED_FIELDS, *(FIELDS_FOR_A_TEAM if mode == "team" else ()))
    planned["properties"] = {name: planned["properties"][name] for name in fields}
    planned["properties"]["role"]["enum"] = list(task.roles)
    planned["properties"]["arguments"] = {"type": "object"}
    planned["required"] = ["id", "role", "instruction"]
    return schema


def _prompt(context: TaskContext) -> Prompt:
    assignment, snapshot = context.assignment, context.job.snapshot
    goal = render(
        "rolecall_manager",
        "goal",
        assignment=assignment,
        files=overview(context.history.repository.listing(snapshot)) if snapshot else "",
        inputs=shown_inputs(assignment.inputs),
        documents=JobDocuments(context).shown(),
        past=shown_past(context.job.past),
        memory=shown_memories(recall_for(context)),
        today=today(),
    )
    return Prompt(system=render("rolecall_manager", "planner", assignment=assignment), prompt=goal)
