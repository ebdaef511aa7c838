"""Says whether a figure can be worked out from others, in the way that its sentence says.

Among enough sums and ratios, any figure would turn up by chance. So each operation needs a word that names
it, unless the figure has so many digits that chance is ruled out.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations

from rolecall.citing.figures import Figure, quantities_in

MAX_OPERANDS = 12
DIGITS_BEYOND_CHANCE = 4

_CUES = {
    "sum": r"total|together|combined|\bsum|\bin all|overall|\bboth|between them"
    r"|合计|[一总]共|共[有计]|总[计数和额]|之和",
    "rise": r"\bmore|higher|larger|longer|later|older|exceed|increas"
    r"|\bup\b|\br[io]se|gr[eo]w|gain|增|涨|上升|[多高]",
    "fall": r"fewer|\bless|lower|smaller|shorter|earlier|decreas"
    r"|\bdown\b|f[ae]ll|drop|declin|\blos[ts]|减|降|跌|[少低]",
    "gap": r"differ|\bgap|\bremain|\bleav|\brest\b|apart|\blast(ed|s)|\bspan|\baged?\b|差|剩|其余",
    "mean": r"average|\bmean|平均",
    "ratio": r"\bper\b|\beach\b|times|ratio|-?fold|\d ?[x×]|每|人均|倍",
}
_ABOUT = re.compile(
    r"about|around|rough|approx|near|almost|\bover\b|\bunder\b|than|some"
    r"|close to|[~≈]|约|近|余|多|左右|超过|不到",
    re.IGNORECASE,
)
_NEARBY = 16
_PERCENT = re.compile(r" ?(%|per ?cent(?!age point))", re.IGNORECASE)
_YEAR = re.compile(r"1[5-9]\d\d|20\d\d")


@dataclass(frozen=True)
class Operand:
    amount: Decimal
    unit: str
    """This is "percent", "year" or "" for any other."""


def operands_in(text: str) -> list[Operand]:
    return [
        Operand(amount, _unit(each, text))
        for each in quantities_in(text)
        if (amount := each.amount) is not None
    ]


def is_worked_out(figure: Figure, sentence: str, given: Sequence[Operand]) -> bool:
    """Says whether the figure is one of `given` rounded, or their sum, difference, mean, ratio or product."""
    amount, unit = figure.amount, _unit(figure, sentence)
    if (
        amount is None
        or unit == "year"
        or sentence[figure.end : figure.end + 2].lstrip().startswith(("月", "日"))
    ):
        return False
    cues = {name for name, words in _CUES.items() if re.search(words, sentence, re.IGNORECASE)}
    places = -len(figure.value.partition(".")[2])
    step = (amount / Decimal(figure.value) if amount else Decimal(1)).scaleb(places)
    is_rough = _ABOUT.search(sentence, max(figure.start - _NEARBY, 0), figure.end + 4)
    if is_rough and amount and not places:  # its last zeros may be rounded too
        step = Decimal(1).scaleb(int(amount.normalize().as_tuple().exponent))
    is_precise = len(amount.normalize().as_tuple().digits) >= DIGITS_BEYOND_CHANCE
    given = list(dict.fromkeys(given))
    if any(abs(each.amount - amount) <= step / 2 for each in given if each.unit == unit):
        return True
    # A source's own percentage that the sentence does not give is what the figure should have been.
    unstated = {each for each in given if each.unit == unit == "percent"} - set(operands_in(sentence))
    if len(given) > MAX_OPERANDS or (unstated and not is_precise):
        return False
    results = _results(given, unit, set(_CUES) if is_precise else cues)
    return any(abs(abs(result) - abs(amount)) <= step / 2 for result in results)


def _unit(figure: Figure, text: str) -> str:
    if _PERCENT.match(text, figure.end):
        return "percent"
    return "year" if _YEAR.fullmatch(text[figure.start : figure.end]) and not figure.scale else ""


def _results(given: Sequence[Operand], unit: str, cues: set[str]) -> Iterator[Decimal]:
    def of(wanted: str) -> list[Decimal]:
        return sorted(each.amount for each in given if each.unit == wanted)

    same = of(unit)
    groups = [*combinations(same, 2), *combinations(same, 3), same] if same[1:] else []
    if "sum" in cues:
        yield from (sum(group, Decimal()) for group in groups)
    if "mean" in cues:
        yield from (sum(group, Decimal()) / len(group) for group in groups)
    if cues & {"rise", "fall", "gap"}:
        units = [unit] if unit else ["", "percent", "year"]  # percentage points and years are plain numbers
        yield from (high - low for each in units for low, high in combinations(of(each), 2))
    pairs = [(low, high) for low, high in combinations(of(""), 2) if low > 0]
    if unit == "percent":
        yield from _percentages(pairs, cues)
    elif "ratio" in cues:
        yield from (result for low, high in pairs for result in (high / low, low / high, low * high))


def _percentages(pairs: Sequence[tuple[Decimal, Decimal]], cues: set[str]) -> Iterator[Decimal]:
    for low, high in pairs:
        if "rise" in cues:
            yield 100 * (high - low) / low
        if "fall" in cues:
            yield 100 * (high - low) / high
        if "sum" in cues:
            yield from (100 * part / (low + high) for part in (low, high))
        if not cues & {"rise", "fall"} or cues >= set(_CUES):
            yield 100 * low / high
