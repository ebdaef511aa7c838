"""Says how versions of the code differ in what the same calls showed. Nothing here does I/O."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean

from rolecall.protocol.choices import Disagreement
from rolecall.protocol.data import Data
from rolecall.text import one_line
from rolecall_workers.checks.behaviour.calls import Call

MAX_SIDE_EFFECTS = 10
MAX_DISAGREEMENTS = 3
SHOWN_CHARACTERS = 200


class Seen(Data):
    """What a call did: it returned a `value` of some `kind`, or `raised` an exception."""

    value: str | None = None
    kind: str | None = None
    raised: str | None = None
    changed: tuple[str, ...] = ()
    """These are the parameters whose arguments it modified."""

    def __str__(self) -> str:
        return (
            f"raises {self.raised}"
            if self.raised
            else f"returns {one_line(self.value or '', SHOWN_CHARACTERS)}"
        )


Behaviour = Mapping[Call, Seen]


def side_effects(old: Behaviour, new: Behaviour) -> list[str]:
    """Returns the modified arguments, new exceptions and other return types that no test asks for."""
    by_function = defaultdict(list)
    for call in sorted(old.keys() & new.keys(), key=lambda call: (len(call.source), call)):
        by_function[call.path, call.function].append((call, old[call], new[call]))
    effects: list[str] = []
    for (path, _), pairs in sorted(by_function.items()):
        examples: dict[str, str] = {}
        for kind, call, what in _unasked(pairs):
            examples.setdefault(kind, f"`{one_line(call.source, SHOWN_CHARACTERS)}` in {path} now {what}.")
        effects += examples.values()
    return effects[:MAX_SIDE_EFFECTS]


def _unasked(pairs: list[tuple[Call, Seen, Seen]]) -> Iterator[tuple[str, Call, str]]:
    asked = {after.raised or after.kind for call, _, after in pairs if call.is_asked_for}
    # A stub, or a function that was wrong throughout, had no behaviour that anyone relied on.
    worked = any(before.value == after.value for _, before, after in pairs if not before.raised)
    for call, before, after in (pair for pair in pairs if not pair[1].raised):
        if after.kind != "NoneType":  # a function that returns nothing is there to change something
            for name in (name for name in after.changed if name not in before.changed):
                yield name, call, f"changes its argument `{name}`"
        is_asked = (after.raised or after.kind) in asked and before.value != after.value
        if not worked or is_asked:
            continue
        if after.raised:
            yield after.raised, call, f"{after}, where it {str(before).replace('returns', 'returned', 1)}"
        elif after.kind and after.kind != before.kind:
            yield after.kind, call, f"returns the type {after.kind}, where it returned {before.kind}"


def agreement(behaviours: Mapping[str, Behaviour]) -> dict[str, float]:
    """Returns for each version the share of the others' results that match its own. No exception matches."""
    calls = _comparable(behaviours)
    return {
        name: round(fmean(_match(own[call], other[call]) for call in calls for other in others), 3)
        for name, own in behaviours.items()
        if calls and (others := [other for each, other in behaviours.items() if each != name])
    }


def disagreements(behaviours: Mapping[str, Behaviour]) -> list[Disagreement]:
    """Returns the clearest call for each way in which the versions are split."""

    def obscurity(call: Call) -> tuple[bool, int, Call]:
        return any(each[call].raised for each in behaviours.values()), len(call.source), call

    splits: dict[tuple[int, ...], Disagreement] = {}
    for call in sorted(_comparable(behaviours), key=obscurity):
        values = [each[call].value for each in behaviours.values()]
        if len(set(values)) > 1:
            outcomes = {name: str(each[call]) for name, each in behaviours.items()}
            split = Disagreement(subject=one_line(call.source, SHOWN_CHARACTERS), outcomes=outcomes)
            splits.setdefault(tuple(map(values.index, values)), split)
    return list(splits.values())[:MAX_DISAGREEMENTS]


def _comparable(behaviours: Mapping[str, Behaviour]) -> list[Call]:
    """Returns the calls that were seen in every version, and that at least one accepts."""
    every = list(behaviours.values())
    shared = [call for call in (every[0] if every else ()) if all(call in each for each in every)]
    return [call for call in shared if not all(each[call].raised for each in every)]


def _match(one: Seen, other: Seen) -> bool:
    return not one.raised and one.value == other.value
