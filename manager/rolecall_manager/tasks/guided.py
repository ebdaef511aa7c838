"""The manager's handlers for a small model, which can fill in the shape of a plan but not invent one.

What workers do for such a model is in rolecall_workers/guided.
"""

import re
from typing import Any

from rolecall.errors import TaskFailed
from rolecall.prompts import render
from rolecall.protocol.plans import Plan, TaskSpec
from rolecall.protocol.task_results import AnswerResult, CurateResult, PlanResult
from rolecall.protocol.tasks import AnswerTask, CurateTask, PlanTask
from rolecall.runtime.agent import FINISH
from rolecall.runtime.context import TaskContext
from rolecall.runtime.narrow_requests import Schema, narrow, sentence
from rolecall.text import clip

_QUESTION = re.compile(r"(what|which|who|when|where|why|how)\b.*\?", re.IGNORECASE | re.DOTALL)


def plan(context: TaskContext, task: PlanTask) -> PlanResult:
    if context.assignment.feedback:
        raise TaskFailed("This model is too small to revise a plan.")
    context.listener.catch_up()
    duties, goal, is_code = task.duties, context.job.goal, _asks_for_code(context)
    steps = {"study": duties.research, "code": duties.develop, "test": duties.test, "review": duties.review}
    roles = {name: role for name, role in steps.items() if role and (is_code or name in ("study", "review"))}
    if context.job.mode != "auto":
        reason = "The goal asks for code." if is_code else "The goal asks for an answer in words."
        instructions, answer_from = _instructions(context, roles), () if is_code else ("study",)
    elif is_code:  # a whole team of small models solves about as much as one: see docs/benchmarks.md
        reason, answer_from = (
            "The goal asks for code, so a developer writes it and gates check it.",
            ("code",),
        )
        instructions = {"code": goal, "test": "Test the change.", "review": "Review the change."}
    else:
        reason = "The goal asks for an answer in words, which one researcher can give."
        instructions, answer_from = {"study": goal}, ("study",)
    names = [name for name in instructions if name in roles]
    chain = (
        TaskSpec(id=name, role=roles[name], instruction=instructions[name], needs=tuple(names[:place][-1:]))
        for place, name in enumerate(names)
    )
    return PlanResult(summary=reason, plan=Plan(tasks=tuple(chain), answer=answer_from))


def answer(context: TaskContext, task: AnswerTask) -> AnswerResult:
    context.listener.catch_up()
    reports = [each for each in context.assignment.inputs if not each.added]
    work = "".join(
        f"The {each.role}: {clip(each.result.summary, 1500 // len(reports))}\n" for each in reports
    )
    question = f"Task: {_goal(context)}\n\n{work}\nTell the user the outcome in one sentence."
    return AnswerResult(summary=_filled(context, question, {"outcome": sentence(300)})["outcome"])


def curate(context: TaskContext, task: CurateTask) -> CurateResult:
    """A small model would find contradictions no better than a coin, so it is not asked."""
    return CurateResult(summary="Memory was left as it is.")


def _goal(context: TaskContext) -> str:
    return context.listener.added_to(clip(context.job.goal, 2000))


def _asks_for_code(context: TaskContext) -> bool:
    job = context.job
    if job.testing.test or _QUESTION.fullmatch(job.goal):
        return bool(job.testing.test)
    question = render("rolecall_manager", "kind", goal=_goal(context))
    return bool(_filled(context, question, {"label": {"enum": ["text", "code"]}})["label"] == "code")


def _instructions(context: TaskContext, team: dict[str, str]) -> dict[str, str]:
    goal, roles = context.job.goal, team.values()
    request = f"Tell each of the team in at most eight words what to do: {', '.join(roles)}."
    said = _filled(context, f"Task: {_goal(context)}\n\n{request}", dict.fromkeys(roles, sentence(80)))
    return {name: said[role].strip() or goal for name, role in team.items()}


def _filled(context: TaskContext, question: str, arguments: dict[str, Schema]) -> dict[str, Any]:
    reply = context.model.ask(narrow(question, FINISH, arguments, 250))
    given = reply.calls[0].arguments if reply.calls and not reply.calls[0].problem else {}
    fits = (
        isinstance(given.get(name), str) and given[name] in schema.get("enum", [given[name]])
        for name, schema in arguments.items()
    )
    if not all(fits):
        raise TaskFailed("The model's reply was not of the form that it was asked for.")
    return given
