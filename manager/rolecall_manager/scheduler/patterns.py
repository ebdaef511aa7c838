"""The plans that need no planner. A pattern is a shape of plan, and never a second engine."""

import re

from rolecall.protocol.evidence import SuiteRun
from rolecall.protocol.job_spec import JobSpec
from rolecall.protocol.plans import Plan, TaskSpec
from rolecall.protocol.roles import Duties

MAIN = "main"
LONGEST_SIMPLE_GOAL = 600

_FIX = re.compile(r"\A(please )?(fix|repair|mend|correct|make\b.*\b(pass|green))\b|\A请?修复", re.IGNORECASE)
# "Can you write a parser?" is an order.
_QUESTION = re.compile(r"(?!(can|could|will|would) (you|we)\b|please\b)[^\n]*[?？]$", re.I | re.MULTILINE)

_STANCES = (
    "Answer on your own, and give your strongest reason.",
    "Answer on your own. Distrust the first answer that comes to mind, and check it.",
    "Answer on your own, working from the facts step by step.",
)


def plan_of_mode(spec: JobSpec, duties: Duties) -> Plan | None:
    """Returns None for a mode in which the planner chooses the shape."""
    shape = {"react": _react, "reflect": _reflect, "debate": _debate}.get(spec.mode)
    return shape(spec, duties) if shape else None


def is_question(goal: str) -> bool:
    """Says whether the goal's first line asks something. What follows may say how to answer."""
    return bool(_QUESTION.match(goal))


def may_be_a_simple_fix(spec: JobSpec) -> bool:
    is_plain = spec.mode in ("auto", "team") and len(spec.goal) <= LONGEST_SIMPLE_GOAL and not spec.documents
    is_fix = (spec.testing.test or _FIX.match(spec.goal)) and not is_question(spec.goal)
    return bool(is_plain and is_fix and spec.snapshot and not spec.testing.tolerate_failing)


def obvious_plan(spec: JobSpec, duties: Duties, baseline: SuiteRun | None) -> tuple[Plan, str] | None:
    """Returns the plan that any planner would give under `auto`, with the reason, if there is one."""
    is_short = spec.mode == "auto" and len(spec.goal) <= LONGEST_SIMPLE_GOAL and not spec.approve
    if is_short and may_be_a_simple_fix(spec) and baseline and baseline.status and baseline.found_tests:
        role, reason = duties.develop, "A test fails, so one developer starts on it."
    elif is_short and is_question(spec.goal) and not (spec.snapshot or spec.testing.names_commands):
        role, reason = duties.research, "The goal is a question, which one researcher can answer."
    else:
        return None
    return Plan(tasks=(TaskSpec(id=MAIN, role=role, instruction=spec.goal),)), reason


def _react(spec: JobSpec, duties: Duties) -> Plan:
    has_project = spec.snapshot or spec.testing.names_commands
    role = spec.role or (duties.develop if has_project else duties.research)
    return Plan(tasks=(TaskSpec(id=MAIN, role=role, instruction=spec.goal),))


def _reflect(spec: JobSpec, duties: Duties) -> Plan:
    assert duties.review  # the mode is refused at submission otherwise
    instruction = "Criticise the work by your checklist."
    critique = TaskSpec(id="critique", role=duties.review, instruction=instruction, needs=(MAIN,))
    return Plan(tasks=(*_react(spec, duties).tasks, critique), answer=(MAIN,))


def _debate(spec: JobSpec, duties: Duties) -> Plan:
    voices = {f"voice-{number}": stance for number, stance in enumerate(_STANCES, 1)}
    names = tuple(voices)
    answers = [TaskSpec(id=name, role=duties.research, instruction=stance) for name, stance in voices.items()]
    rebuttals = [
        TaskSpec(
            id=name.replace("voice", "rebuttal"),
            role=duties.research,
            instruction=(
                f"You gave the answer of {name}. Rebut what is wrong in each answer, yours too. Then vote for"
                " the best. Among answers that say the same, vote for the first."
            ),
            needs=names,
            votes_on=names,
        )
        for name in names
    ]
    vote = TaskSpec(
        id="vote",
        role=duties.research,
        instruction=(
            "The vote is tied, and you are the arbiter. Weigh the arguments and vote for the best answer."
        ),
        needs=(*names, *(rebuttal.id for rebuttal in rebuttals)),
        tally=True,
    )
    return Plan(tasks=(*answers, *rebuttals, vote), answer=(vote.id,))
