"""The rule by which candidates are ranked. It reads only their rows, so it can be tried on stored ones."""

from collections.abc import Callable, Sequence

from rolecall.protocol.choices import Candidate

Criterion = Callable[[Candidate, Sequence[Candidate]], float]
"""Scores a candidate among its rivals. Lower is better."""

CRITERIA: dict[str, Criterion] = {
    "it changes more than tests": lambda one, _: (one.commit is None) + (not one.lines),
    "it passes the project's tests and checks": lambda one, _: not one.is_sound,
    "it fails the fewest of the project's tests": lambda one, _: one.failures,
    "it passes the most blind tests": lambda one, _: len(one.failed),
    "more of the others pass the same blind tests": lambda one, rivals: (
        -sum(other.is_sound and other.failed == one.failed for other in rivals)
    ),
    "a test fails without it": lambda one, _: not one.is_proven,
    "it has no side effects": lambda one, _: bool(one.side_effects),
    "its results agree most with the others'": lambda one, _: -(one.agreement or 0),
    "it is the smallest patch": lambda one, _: one.lines,
}
"""Each counts only among candidates that are equal in all before it."""


def ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Returns the distinct candidates that are in the running, the best first."""
    rivals = [each for each in candidates if not (each.left_out or each.same_as)]
    return sorted(rivals, key=lambda one: [score(one, rivals) for score in CRITERIA.values()])


def finalists(ranking: Sequence[Candidate]) -> list[Candidate]:
    """Returns the sound candidates that no test and no side effect puts behind the best."""

    def standing(one: Candidate) -> tuple[object, ...]:
        return not one.lines, len(one.failed), one.is_proven, bool(one.side_effects)

    return [one for one in ranking if one.is_sound and standing(one) == standing(ranking[0])]


def reason_for(ranking: Sequence[Candidate]) -> str:
    """Says what puts the best candidate ahead of the next."""
    best = ranking[0]
    if len(ranking) == 1:
        return "no other in the running differs from it"
    deciding = (why for why, score in CRITERIA.items() if score(best, ranking) != score(ranking[1], ranking))
    return next(deciding, "it is the first of the best")
