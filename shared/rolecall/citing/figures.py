"""Finds and compares the numbers that a text writes in digits. Most functions take normalised text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from rolecall.citing.characters import UNSPACED, normalize
from rolecall.citing.number_words import months_in, numbers_spelled_in

_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES |= {"千万": 7, "千萬": 7, "百万": 6, "百萬": 6, "万亿": 12, "萬億": 12, "千亿": 11, "百亿": 10}
_SCALES |= {"万": 4, "萬": 4, "亿": 8, "億": 8}
_ABBREVIATIONS = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "tn": 12}
_FIGURE = re.compile(
    rf"""
    (?P<minus> (?<![^\W{UNSPACED}]) (?<![)%-]) - [$€£¥]? )?     # not the dash of 10-20 or COVID-19
    (?P<number>
        \d{{1,3}} (?:,\d{{3}})+ (?!\d) (?:\.\d+)?
      | (?<![(\[,]) \d+ , \d\d? (?!,?\d)                         # a decimal comma, and not f(1,2)
      | \d+ (?:\.\d+)*
      | (?<![\w.)\]"']) \.\d+
    )
    (?= [\s-]? (?P<scale> {"|".join(_SCALES)} | (?:{"|".join(_ABBREVIATIONS)})\b ) | )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# These could also be several numbers, or a decimal fraction, so each is only a further reading.
_GROUPED = re.compile(
    r"""(?<![\d.,])(?: \d{1,3} (?:[ ']\d{3})+ (?:[.,]\d+)?
                    | \d{1,2} (?:,\d\d)+ ,\d{3} (?:\.\d+)?
                    | (?P<dotted> [1-9]\d{0,2} (?:\.\d{3})+ (?:,\d+)? ) )(?![.,]?\d)""",
    re.VERBOSE,
)
_GROUPS_WITH_DOTS = re.compile(
    r"\b(der|und|von|mit|auf|eine?|het|een|van|los|las|del|una|della|di|em|dos|uma|og|ve|dan|yang)\b", re.I
)
_DECADE = re.compile(r"\b(\d\d)(\d0)s\b|(\d\d) ?世纪 ?(\d0) ?年代")
_NUMERIC_MONTH = re.compile(r"(\d\d?) ?[月월]|\d{4}[-/.](\d\d?)(?!\d)|(?<!\d)\d\d?[/.](\d\d?)[/.]\d{4}")


@dataclass(frozen=True)
class Figure:
    start: int
    end: int
    value: str
    """The value is normalised, so that 1,200.50 and 1200.5 are equal."""
    scale: str

    def scaled(self) -> str:
        """Returns the value times the scale word after it, so that 5 million and 500万 are equal."""
        places = (_SCALES | _ABBREVIATIONS).get(self.scale, 0)
        if self.value.count(".") > 1:
            return self.value
        whole, _, fraction = self.value.removeprefix("-").partition(".")
        fraction = fraction.ljust(places, "0")
        return _canonical_number(
            self.value.startswith("-"), f"{whole}{fraction[:places]}.{fraction[places:]}"
        )

    @property
    def amount(self) -> Decimal | None:
        """Returns the scaled value, unless this is a version or too long to be a quantity."""
        return Decimal(scaled) if (scaled := self.scaled()).count(".") <= 1 and len(scaled) < 25 else None

    def __str__(self) -> str:
        return f"{self.value} {self.scale}" if self.scale in _SCALES else self.value


def figures_in(text: str) -> Iterator[Figure]:
    for match in _FIGURE.finditer(text):
        number = re.sub(r",(?=\d{3})", "", match["number"]).replace(",", ".")
        digits = "".join(character if character == "." else str(int(character)) for character in number)
        value = _canonical_number(bool(match["minus"]), digits)
        yield Figure(match.start(), match.end(), value, (match["scale"] or "").lower())


def quantities_in(text: str) -> list[Figure]:
    """Returns the figures, with a number such as 41 181 as one."""
    grouped = list(_grouped(text))
    inside = {place for whole in grouped for place in range(whole.start, whole.end)}
    single = (figure for figure in figures_in(text) if figure.end - 1 not in inside)
    return sorted([*grouped, *single], key=lambda figure: figure.start)


@dataclass(frozen=True)
class Offer:
    """This holds every reading of the numbers in a source's text. "5m" may be 5 or 5 million."""

    values: frozenset[str] = frozenset()
    months: frozenset[str] = frozenset()

    @classmethod
    def of(cls, text: str) -> "Offer":
        figures = [*figures_in(text), *_grouped(text)]
        values = {reading for figure in figures for reading in (figure.value, figure.scaled())}
        return cls(
            frozenset(values | set(_decades_in(text)) | set(map(str, numbers_spelled_in(text)))),
            frozenset(map(str, months_in(text))),
        )

    def __or__(self, other: "Offer") -> "Offer":
        return Offer(self.values | other.values, self.months | other.months)

    def lacks(self, text: str) -> list[Figure]:
        """Returns the text's figures that are not on offer."""
        months = {match.start(match.lastindex or 0) for match in _NUMERIC_MONTH.finditer(text)}
        parts = list(figures_in(text))

        def is_offered(figure: Figure) -> bool:
            if (
                text[figure.end : figure.end + 3].lstrip()[:2] in ("世纪", "年代")
                and f"{figure.value}s" in self.values
            ):
                return True
            if figure.start in months and figure.value in self.months:
                return True
            return figure.scaled() in self.values or (
                figure.scale not in _SCALES and figure.value in self.values
            )

        return [
            whole
            for whole in quantities_in(text)
            if not is_offered(whole)
            and not all(is_offered(each) for each in parts if whole.start < each.end <= whole.end)
        ]


def missing_figures(claim: str, quote: str) -> list[str]:
    """Returns the claim's figures that the quotation lacks."""
    return list(dict.fromkeys(map(str, Offer.of(normalize(quote)).lacks(normalize(claim)))))


def _decades_in(text: str) -> Iterator[str]:
    """In Chinese, the 1970s are the 70s of the 20th century."""
    for hundreds, tens, century, decade in _DECADE.findall(text):
        yield from (f"{int(hundreds) + 1}s", f"{tens}s") if hundreds else [f"{int(century) - 1}{decade}"]


def _grouped(text: str) -> Iterator[Figure]:
    for match in _GROUPED.finditer(text):
        number = match[0]
        if match["dotted"] and len(re.findall("[.,]", number)) == 1 and not _GROUPS_WITH_DOTS.search(text):
            continue  # in English, 3.141 is no 3,141
        separator = re.sub(r"\d", "", number)[0]
        plain = number.replace(separator, "").replace(",", ".")
        before, after = text[max(match.start() - 2, 0) : match.start()], text[match.end() : match.end() + 12]
        figure = next(each for each in figures_in(before + plain + after) if each.end > len(before))
        yield Figure(match.start(), match.end(), figure.value, figure.scale)


def _canonical_number(negative: bool, digits: str) -> str:
    """Strips needless zeros, without the rounding of Decimal. A version such as 1.10.0 stays as it is."""
    if digits.count(".") <= 1:
        whole, _, fraction = digits.partition(".")
        digits = f"{whole.lstrip('0') or '0'}.{fraction.rstrip('0')}".rstrip(".")
    return f"-{digits}" if negative else digits
