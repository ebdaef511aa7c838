"""Planning and answering for a small model, which can choose a shape and fill it in but not invent one."""

import re
from typing import Any

from rolecall.errors import TaskFailed
from rolecall.prompts import render
from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.plans import Plan, TaskSpec
from rolecall.protocol.roles import DEVELOPER, RESEARCHER, REVIEWER, TESTER
from rolecall.runtime.arguments import FINISH
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.model_calls import ask
from rolecall.runtime.narrow_requests import Schema, narrow, sentence
from rolecall.text import clip

_CODING_TEAM = {"study": RESEARCHER, "code": DEVELOPER, "test": TESTER, "review": REVIEWER}
_ANSWERING_TEAM = {"study": RESEARCHER, "review": REVIEWER}
_QUESTION = re.compile(r"(what|which|who|when|where|why|how)\b.*\?", re.IGNORECASE | re.DOTALL)


def plan(attempt: Attempt) -> Deliverable:
    if attempt.assignment.feedback:
        raise TaskFailed("This model is too small to revise a plan.")
    code = _asks_for_code(attempt)
    if attempt.assignment.job.mode == "auto":
        return _cheapest(attempt.assignment.job.goal, code)
    if code:
        tasks = _chain(_CODING_TEAM, _instructions(attempt, _CODING_TEAM))
        return Deliverable(summary="The goal asks for code.", plan=Plan(tasks=tasks))
    tasks = _chain(_ANSWERING_TEAM, _instructions(attempt, _ANSWERING_TEAM))
    return Deliverable(
        summary="The goal asks for an answer in words.", plan=Plan(tasks=tasks, answer=("study",))
    )


def _cheapest(goal: str, code: bool) -> Deliverable:
    """A whole team of small models solves about as much as one of them: see docs/benchmarks.md."""
    if code:
        said = {"code": goal, "test": "Test the change.", "review": "Review the change."}
        return Deliverable(
            summary="The goal asks for code, so a developer writes it and two gates check it.",
            plan=Plan(tasks=_chain(_CODING_TEAM, said), answer=("code",)),
        )
    return Deliverable(
        summary="The goal asks for an answer in words, which one researcher can give.",
        plan=Plan(tasks=_chain(_ANSWERING_TEAM, {"study": goal}), answer=("study",)),
    )


def _asks_for_code(attempt: Attempt) -> bool:
    job = attempt.assignment.job
    if job.testing.test or _QUESTION.fullmatch(job.goal):
        return bool(job.testing.test)
    question = render("rolecall_manager", "kind", goal=job.goal)
    return bool(_filled(attempt, question, {"label": {"enum": ["text", "code"]}})["label"] == "code")


def _instructions(attempt: Attempt, team: dict[str, str]) -> dict[str, str]:
    goal, roles = attempt.assignment.job.goal, team.values()
    request = f"Tell each of the team in at most eight words what to do: {', '.join(roles)}."
    said = _filled(attempt, f"Task: {clip(goal, 2000)}\n\n{request}", dict.fromkeys(roles, sentence(80)))
    return {name: said[role].strip() or goal for name, role in team.items()}


def _chain(team: dict[str, str], instructions: dict[str, str]) -> tuple[TaskSpec, ...]:
    earlier = [(), *((name,) for name in instructions)]
    return tuple(
        TaskSpec(id=name, role=team[name], instruction=instruction, needs=needs)
        for (name, instruction), needs in zip(instructions.items(), earlier, strict=False)
    )


def answer(attempt: Attempt) -> str:
    reports = [each for each in attempt.assignment.inputs if not each.task.startswith("_")]
    work = "".join(
        f"The {each.role}: {clip(each.deliverable.summary, 1500 // len(reports))}\n" for each in reports
    )
    question = (
        "Task:"
        f" {clip(attempt.assignment.job.goal, 2000)}\n\n{work}\nTell the user the outcome in one sentence."
    )
    return str(_filled(attempt, question, {"outcome": sentence(300)})["outcome"])


def _filled(attempt: Attempt, question: str, arguments: dict[str, Schema]) -> dict[str, Any]:
    reply = ask(attempt, narrow(question, FINISH, arguments, 250))
    given = reply.calls[0].arguments if reply.calls and not reply.calls[0].problem else {}
    fits = (
        isinstance(given.get(name), str) and given[name] in schema.get("enum", [given[name]])
        for name, schema in arguments.items()
    )
    if not all(fits):
        raise TaskFailed("The model's reply was not of the form that it was asked for.")
    return given
