"""Patterns are shapes of plan. None has an engine of its own."""

from rolecall.protocol.jobs import JobSpec
from rolecall.protocol.plans import Plan, TaskSpec
from rolecall.protocol.roles import DEVELOPER, RESEARCHER, REVIEWER

MAIN = "main"

_STANCES = (
    "Answer on your own, and give your strongest reason.",
    "Answer on your own. Distrust the first answer that comes to mind, and check it.",
    "Answer on your own, working from the facts step by step.",
)
_CONCERNS = {
    "security": "what an attacker or bad input could do, and what could leak",
    "performance": "time and memory at realistic sizes",
    "style": "clarity, naming and fit with what is around it",
}


def plan_of_mode(spec: JobSpec) -> Plan | None:
    """None where the shape is the planner's to choose."""
    shape = {"react": _react, "reflect": _reflect, "debate": _debate}.get(spec.mode)
    return shape(spec) if shape else None


def panel_for(review: TaskSpec) -> list[TaskSpec]:
    """Three reviewers at once in place of one, who becomes their arbiter."""
    panel = [
        review.but(
            id=f"_{review.id.lstrip('_')}-{concern}",
            instruction=f"{review.instruction} Judge {concern} alone: {meaning}.",
            advisory=True,
        )
        for concern, meaning in _CONCERNS.items()
    ]
    instruction = (
        "You are the arbiter of a review panel. Merge its points into one verdict. Where points conflict,"
        f" they rank in this order: {', '.join(_CONCERNS)}."
    )
    return [*panel, review.but(instruction=instruction, needs=(*review.needs, *(each.id for each in panel)))]


def _react(spec: JobSpec) -> Plan:
    has_project = spec.snapshot or spec.testing.test or spec.testing.setup
    role = spec.role or (DEVELOPER if has_project else RESEARCHER)
    return Plan(tasks=(TaskSpec(id=MAIN, role=role, instruction=spec.goal),))


def _reflect(spec: JobSpec) -> Plan:
    critique = TaskSpec(
        id="critique", role=REVIEWER, instruction="Criticise the work by your checklist.", needs=(MAIN,)
    )
    return Plan(tasks=(*_react(spec).tasks, critique), answer=(MAIN,))


def _debate(spec: JobSpec) -> Plan:
    voices = {f"voice-{number}": stance for number, stance in enumerate(_STANCES, 1)}
    names = tuple(voices)
    answers = [TaskSpec(id=name, role=RESEARCHER, instruction=stance) for name, stance in voices.items()]
    rebuttals = [
        TaskSpec(
            id=name.replace("voice", "rebuttal"),
            role=RESEARCHER,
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
        role=RESEARCHER,
        instruction=(
            "The vote is tied, and you are the arbiter. Weigh the arguments and vote for the best answer."
        ),
        needs=(*names, *(rebuttal.id for rebuttal in rebuttals)),
        tally=True,
    )
    return Plan(tasks=(*answers, *rebuttals, vote), answer=(vote.id,))
