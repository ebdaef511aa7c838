"""The plans of the modes that need no planner. A pattern is a shape of plan, and never a second engine."""

from rolecall.protocol.job_spec import JobSpec
from rolecall.protocol.plans import Plan, TaskSpec
from rolecall.protocol.roles import Duties

MAIN = "main"

_STANCES = (
    "Answer on your own, and give your strongest reason.",
    "Answer on your own. Distrust the first answer that comes to mind, and check it.",
    "Answer on your own, working from the facts step by step.",
)


def plan_of_mode(spec: JobSpec, duties: Duties) -> Plan | None:
    """Returns None for a mode in which the planner chooses the shape."""
    shape = {"react": _react, "reflect": _reflect, "debate": _debate}.get(spec.mode)
    return shape(spec, duties) if shape else None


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
