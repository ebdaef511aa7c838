"""The manager's handlers for a small model, which can fill in the shape of a plan but not invent one.

What workers do for such a model is in rolecall_workers/guided.
"""

from typing import Any

from rolecall.errors import TaskFailed
from rolecall.prompts import render
from rolecall.protocol.choices import USUAL_CANDIDATES
from rolecall.protocol.memories import Lasting
from rolecall.protocol.plans import Plan, TaskSpec
from rolecall.protocol.task_results import AnswerResult, CurateResult, PlanResult
from rolecall.protocol.tasks import AnswerTask, CurateTask, PlanTask
from rolecall.runtime.agent import FINISH
from rolecall.runtime.context import TaskContext
from rolecall.runtime.narrow_requests import Schema, narrow, sentence
from rolecall.text import clip
from rolecall_manager.scheduler.patterns import is_question, may_be_a_simple_fix
from rolecall_manager.scheduler.unjudged import by_rule, own_words, statements_in

SENTENCES_LABELLED = 4


def plan(context: TaskContext, task: PlanTask) -> PlanResult:
    if context.assignment.feedback:
        raise TaskFailed("This model is too small to revise a plan.")
    context.listener.catch_up()
    duties, job = task.duties, context.job
    study = TaskSpec(id="study", role=duties.research, instruction=job.goal)
    code = TaskSpec(id="code", role=duties.develop, instruction=job.goal)
    if not _asks_for_code(context):
        main, tasks, reason = study, [study], "The goal asks for an answer in words."
    elif job.mode == "auto":
        main, tasks, reason = code, [code], "The goal asks for code, so one developer starts on it."
    else:
        main, tasks, reason = code, [study, *_coding_team(context, task, code)], "The goal asks for code."
    if job.mode != "auto" and duties.review:
        last = tasks[-1].id
        tasks.append(TaskSpec(id="review", role=duties.review, instruction="Review the work.", needs=(last,)))
    return PlanResult(summary=reason, plan=Plan(tasks=tuple(tasks), answer=(main.id,)))


def _coding_team(context: TaskContext, task: PlanTask, code: TaskSpec) -> list[TaskSpec]:
    """The tester is blind if a failing test shows it what to call. Otherwise it needs the new signatures."""
    job, tester = context.job, task.duties.test
    is_wide = job.mode == "team" and job.snapshot is not None and code.makes_a_change(task.roles)
    code = code.but(needs=("study",), candidates=(job.candidates or USUAL_CANDIDATES) if is_wide else None)
    if not tester:
        return [code]
    test = TaskSpec(id="test", role=tester, instruction="Test the change.", needs=(code.id,))
    return [code, test.but(blind=is_wide and _has_failing_tests(context) and task.roles[tester].writes)]


def _has_failing_tests(context: TaskContext) -> bool:
    baseline = context.assignment.baseline
    return bool(baseline and baseline.found_tests and baseline.status)


def answer(context: TaskContext, task: AnswerTask) -> AnswerResult:
    context.listener.catch_up()
    reports = [each for each in context.assignment.inputs if not each.added]
    work = "".join(
        f"The {each.role}: {clip(each.result.summary, 1500 // len(reports))}\n" for each in reports
    )
    question = f"Task: {_goal(context)}\n\n{work}\nTell the user the outcome in one sentence."
    return AnswerResult(summary=_filled(context, question, {"outcome": sentence(300)})["outcome"])


def curate(context: TaskContext, task: CurateTask) -> CurateResult:
    """A small model only labels the user's sentences. It would find contradictions no better than a coin."""
    job, said = context.job, context.assignment.said
    result = by_rule(job, said)
    kept, kinds = list(result.said), {"a lasting fact": "fact", "a lasting wish": "preference"}
    for text in [] if job.snapshot else statements_in(own_words(job, said))[:SENTENCES_LABELLED]:
        if all(text != each.text for each in kept):
            question = render("rolecall_manager", "lasting", sentence=text)
            label = _filled(context, question, {"label": {"enum": ["a request", "small talk", *kinds]}})[
                "label"
            ]
            kept += [Lasting.model_validate({"text": text, "kind": kinds[label]})] if label in kinds else []
    return result.but(said=tuple(kept))


def _goal(context: TaskContext) -> str:
    return context.listener.added_to(clip(context.job.goal, 2000))


def _asks_for_code(context: TaskContext) -> bool:
    job = context.job
    if job.testing.test or is_question(job.goal):
        return bool(job.testing.test)
    if may_be_a_simple_fix(job):
        return True
    question = render("rolecall_manager", "kind", goal=_goal(context))
    return bool(_filled(context, question, {"label": {"enum": ["text", "code"]}})["label"] == "code")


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
