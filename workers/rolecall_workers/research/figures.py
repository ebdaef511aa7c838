"""Finds and compares the numbers that a text writes in digits. The text must be normalised first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# These scripts put no spaces between words: Thai, Lao, Myanmar, Khmer, and those of East Asia.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\U0003ffff"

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


def figures_in(text: str) -> Iterator[Figure]:
    for match in _FIGURE.finditer(text):
        number = re.sub(r",(?=\d{3})", "", match["number"]).replace(",", ".")
        digits = "".join(character if character == "." else str(int(character)) for character in number)
        value = _canonical_number(bool(match["minus"]), digits)
        yield Figure(match.start(), match.end(), value, (match["scale"] or "").lower())


def unsupported(claim: str, quote: str) -> list[str]:
    """Returns the claim's figures that the quotation lacks. "5m" may be read as 5 or as 5 million."""
    offered = {reading for figure in figures_in(quote) for reading in (figure.value, figure.scaled())}
    missing = (
        f"{figure.value} {figure.scale}" if figure.scale in _SCALES else figure.value
        for figure in figures_in(claim)
        if figure.scaled() not in offered and (figure.scale in _SCALES or figure.value not in offered)
    )
    return list(dict.fromkeys(missing))


def _canonical_number(negative: bool, digits: str) -> str:
    """Strips needless zeros, without the rounding of Decimal. A version such as 1.10.0 stays as it is."""
    if digits.count(".") <= 1:
        whole, _, fraction = digits.partition(".")
        digits = f"{whole.lstrip('0') or '0'}.{fraction.rstrip('0')}".rstrip(".")
    return f"-{digits}" if negative else digits
