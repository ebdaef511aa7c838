"""Says whether a figure can be worked out from others.

Among enough sums and ratios, any figure would turn up by chance. So an operation needs its operands in the
sentence, or a word near the figure that names it. Where many results lie close to the figure, none counts.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations

from rolecall.citing.figures import Figure, quantities_in
from rolecall.citing.number_words import FALLING, RISING

FEW_OPERANDS, MAX_OPERANDS = 3, 12
DIGITS_BEYOND_CHANCE = 4
CHANCE = Decimal("0.05")
ROUGHEST = Decimal("0.1")

_CUES = {
    "sum": r"total|together|combined|\bsum|\bin all|overall|\bboth|between them"
    r"|合计|[一总]共|共[有计]|总[计数]",
    "rise": RISING,
    "fall": FALLING,
    "gap": r"differ|\bgap|\bremain|\bleav|\brest\b|apart|\blast(ed|s)|\bspan|\baged?\b|\bmiss|差|剩|其余",
    "mean": r"average|\bmean|平均",
    "ratio": r"\bper\b|\beach\b|times|ratio|-?fold|^ ?[x×]|每|人均|倍",
}
_ABOUT = re.compile(r"about|around|rough|approx|near|almost|some|close to|[~≈]|约|近|左右", re.IGNORECASE)
_OVER = re.compile(r"(\bover|more than|above|at least|超过) ?[$€£¥]?$", re.IGNORECASE)
_UNDER = re.compile(r"(\bunder|(less|fewer) than|below|at most|不到) ?[$€£¥]?$", re.IGNORECASE)
_PERCENT = re.compile(r" ?(%|per ?cent(?!age point))", re.IGNORECASE)
_YEAR = re.compile(r"1[5-9]\d\d|20\d\d")


@dataclass(frozen=True)
class Operand:
    amount: Decimal
    unit: str
    """This is "percent", "year" or "" for any other."""


def operands_in(text: str) -> list[Operand]:
    found = ((each.amount, _unit(each, text)) for each in quantities_in(text))
    return list(dict.fromkeys(Operand(amount, unit) for amount, unit in found if amount is not None))


def is_worked_out(figure: Figure, sentence: str, cited: Sequence[Operand], stated: Sequence[Operand]) -> bool:
    """`stated` are the sentence's own figures that its findings hold, and `cited` all of those findings'."""
    amount, unit = figure.amount, _unit(figure, sentence)
    before = sentence[max(figure.start - 80, 0) : figure.start]
    after = re.split(r"\d", sentence[figure.end : figure.end + 25])[0]
    if not amount or unit == "year" or after.lstrip().startswith(("月", "日")):
        return False
    low, high = _range_of(figure, amount, before, after)
    if any(low <= each.amount <= high for each in cited if each.unit == unit):
        return True
    digits = len(amount.normalize().as_tuple().digits)
    # A source's own percentage that the sentence does not give is what the figure should have been.
    if unit == "percent" and digits < 3 and any(each.unit == unit and each not in stated for each in cited):
        return False
    named = {
        name for name, words in _CUES.items() if any(re.search(words, each, re.I) for each in (before, after))
    }
    named = named - {"rise"} | {"fall"} if amount < 0 else named
    directions = named & {"rise", "fall"} or {"rise", "fall", "share"}
    unnamed = set(_CUES) - {"rise", "fall"} | directions
    for operands, cues in (
        (stated, unnamed if len(stated) <= FEW_OPERANDS else named),
        (cited, unnamed if digits >= DIGITS_BEYOND_CHANCE else named),
    ):
        results = (
            {abs(each) for each in _results(operands, unit, cues)} if len(operands) <= MAX_OPERANDS else set()
        )
        close = [each for each in results if abs(amount) / 3 < each < abs(amount) * 3]
        is_telling = len(close) <= 2 or len(close) * (high - low) <= CHANCE * (
            abs(amount) * 3 - abs(amount) / 3
        )
        if is_telling and any(low <= each.copy_sign(amount) <= high for each in close):
            return True
    return False


def _range_of(figure: Figure, amount: Decimal, before: str, after: str) -> tuple[Decimal, Decimal]:
    """Returns the least and the most that the figure can stand for, as its words qualify it."""
    coarse = (
        figure.step if "." in figure.value else Decimal(1).scaleb(int(amount.normalize().as_tuple().exponent))
    )
    if _OVER.search(before) or after.startswith(("多", "余")):
        return amount, amount + coarse
    if _UNDER.search(before):
        return amount - coarse, amount
    is_rough = _ABOUT.search(before[-16:] + after[:4])
    margin = max(figure.step / 2, min(coarse / 2, ROUGHEST * abs(amount)) if is_rough else 0)
    return amount - margin, amount + margin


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
    if "mean" in cues and groups:
        yield sum(same, Decimal()) / len(same)
    if cues & {"rise", "fall", "gap"}:
        units = [unit] if unit else ["", "percent", "year"]  # percentage points and years are plain numbers
        yield from (high - low for each in units for low, high in combinations(of(each), 2))
    pairs = [(low, high) for low, high in combinations(of(""), 2) if low > 0]
    if unit == "percent":
        yield from _percentages(pairs, cues)
    elif "ratio" in cues:
        yield from (result for low, high in pairs for result in (high / low, low / high, low * high))
        yield from (share * whole / 100 for share in of("percent") for whole in same)


def _percentages(pairs: Sequence[tuple[Decimal, Decimal]], cues: set[str]) -> Iterator[Decimal]:
    for low, high in pairs:
        if "rise" in cues:
            yield 100 * (high - low) / low
        if "fall" in cues:
            yield 100 * (high - low) / high
        if "share" in cues or not cues & {"rise", "fall"}:
            yield 100 * low / high
            yield from (100 * part / (low + high) for part in (low, high) if "sum" in cues)
