"""Finds and compares the numbers that a text writes in digits. Most functions take normalised text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from rolecall.citing.characters import UNSPACED, normalize
from rolecall.citing.number_words import ABBREVIATIONS, FALLING, SCALES, months_in, numbers_spelled_in

_ZEROS = SCALES | ABBREVIATIONS
_SCALE = "|".join(rf"{word}\b" if word < "\u3000" else word for word in sorted(_ZEROS, key=len, reverse=True))
_NAMED_SCALE = re.compile(rf"(?<![^\W\d{UNSPACED}])({_SCALE}|thousands|billions)", re.IGNORECASE)
_FIGURE = re.compile(
    rf"""
    (?P<minus> (?<![^\W{UNSPACED}]) (?<![)%-]) - [$€£¥]? )?     # not the dash of 10-20 or COVID-19
    (?P<number>
        \d{{1,3}} (?:,\d{{3}})+ (?!\d) (?:\.\d+)?
      | (?<![(\[,]) \d+ , \d\d? (?!,?\d)                         # a decimal comma, and not f(1,2)
      | \d+ (?:\.\d+)*
      | (?<![\w.)\]"']) \.\d+
    )
    (?= [*_]{{0,2}} [\s-]? (?P<scale> {_SCALE} ) | )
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
    r"\b(der|hat|ist|tiene|und|von|mit|auf|eine?|het|een|van|los|las|del|una|della|di|em|dos|uma|og|ve|dan|yang)\b",
    re.IGNORECASE,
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
        places = _ZEROS.get(self.scale, 0)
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

    @property
    def step(self) -> Decimal:
        """Returns what its last digit counts."""
        return Decimal(1).scaleb(_ZEROS.get(self.scale, 0) - len(self.value.partition(".")[2]))

    def __str__(self) -> str:
        return f"{self.value} {self.scale}" if self.scale in SCALES else self.value


def figures_in(text: str) -> Iterator[Figure]:
    for match in _FIGURE.finditer(text):
        number = re.sub(r",(?=\d{3})", "", match["number"]).replace(",", ".")
        digits = "".join(character if character == "." else str(int(character)) for character in number)
        value = _canonical_number(bool(match["minus"]), digits)
        yield Figure(match.start(), match.end(), value, (match["scale"] or "").lower())


def quantities_in(text: str, context: str = "") -> list[Figure]:
    """Returns the figures, with a number such as 41 181 as one. The `context` may show the language."""
    grouped = list(_grouped(text, context))
    inside = {place for whole in grouped for place in range(whole.start, whole.end)}
    single = (figure for figure in figures_in(text) if figure.end - 1 not in inside)
    return sorted([*grouped, *single], key=lambda figure: figure.start)


@dataclass(frozen=True)
class Offer:
    """This holds every reading of the numbers in a source's text. "5m" may be 5 or 5 million."""

    values: frozenset[str] = frozenset()
    before_scales: frozenset[tuple[str, int]] = frozenset()
    """For "92 million" this has ("92", 6), which a text may give as 92 if it names the scale elsewhere."""
    scales: frozenset[int] = frozenset()
    """The scales that are named apart from any figure, as in "(in millions)"."""
    months: frozenset[int] = frozenset()

    @classmethod
    def of(cls, text: str) -> "Offer":
        cells = {cell.strip() for cell in re.split(r"[|\n]", text)} if "|" in text else set()
        grouped = list(_grouped(text, ""))
        # Outside a table, "98 452" may be two numbers.
        whole = {
            place
            for each in grouped
            if text[each.start : each.end] in cells
            for place in range(each.start, each.end)
        }
        figures = [*grouped, *(each for each in figures_in(text) if each.end - 1 not in whole)]
        values = {each.scaled() for each in figures} | {
            each.value for each in figures if each.scale not in SCALES
        }
        values |= {
            f"-{each.scaled()}"
            for each in figures
            if text[each.start - 1 : each.start] + text[each.end : each.end + 1] == "()"
        }
        return cls(
            frozenset([*values, *_decades_in(text), *map(str, numbers_spelled_in(text))]),
            frozenset((each.value, _ZEROS[each.scale]) for each in figures if each.scale),
            frozenset(_scales_in(re.sub(r"\d ?\w+", "", text))),
            frozenset(months_in(text)),
        )

    def __or__(self, other: "Offer") -> "Offer":
        return Offer(
            *(ours | theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def lacks(self, text: str, context: str = "") -> list[Figure]:
        """Returns the text's figures that are not on offer. The `context` may be its table's head."""
        months = {match.start(match.lastindex or 0) for match in _NUMERIC_MONTH.finditer(text)}
        scales, is_falling = _scales_in(f"{context} {text}"), re.search(FALLING, text, re.IGNORECASE)

        def is_offered(figure: Figure) -> bool:
            value, zeros = figure.value, _ZEROS.get(figure.scale, 0)
            readings = [figure.scaled(), *[f"-{figure.scaled()}"] * bool(is_falling)]
            readings += [value] if figure.scale in ABBREVIATIONS or zeros in self.scales else []
            if text[figure.end : figure.end + 3].lstrip()[:2] in ("世纪", "年代"):
                readings.append(f"{value}s")
            if year := re.fullmatch(r"(19|20)\d\d[-/]", text[max(figure.start - 5, 0) : figure.start]):
                readings.append(f"{year[1]}{value:0>2}")
            return (
                not self.values.isdisjoint(readings)
                or (not zeros and any((value, each) in self.before_scales for each in scales))
                or (figure.start in months and value.isdecimal() and int(value) in self.months)
            )

        def has_parts_on_offer(whole: Figure) -> bool:
            written = text[whole.start : whole.end]
            parts = [] if whole.scale or " 0" in written else list(figures_in(written))
            return written != whole.value and bool(parts) and all(part.value in self.values for part in parts)

        return [
            each
            for each in quantities_in(text, context)
            if not (is_offered(each) or has_parts_on_offer(each))
        ]


def missing_figures(claim: str, quote: str) -> list[str]:
    """Returns the claim's figures that the quotation lacks. One may drop decimals, down to two digits."""
    quote = normalize(quote)
    exact = [
        amount for each in figures_in(quote) if "." in each.value and (amount := each.amount) is not None
    ]

    def is_rounded(figure: Figure) -> bool:
        if (amount := figure.amount) is None or len(figure.value.strip("-0.").replace(".", "")) < 2:
            return False
        return any(abs(each - amount) <= figure.step / 2 for each in exact)

    lacking = Offer.of(quote).lacks(normalize(claim))
    return list(dict.fromkeys(str(figure) for figure in lacking if not is_rounded(figure)))


def _scales_in(text: str) -> set[int]:
    return {_ZEROS.get(word) or _ZEROS[word[:-1]] for word in map(str.lower, _NAMED_SCALE.findall(text))}


def _decades_in(text: str) -> Iterator[str]:
    """In Chinese, the 1970s are the 70s of the 20th century."""
    for hundreds, tens, century, decade in _DECADE.findall(text):
        yield from (f"{int(hundreds) + 1}s", f"{tens}s") if hundreds else [f"{int(century) - 1}{decade}"]


def _grouped(text: str, context: str) -> Iterator[Figure]:
    uses_dots = _GROUPS_WITH_DOTS.search(f"{context} {text}")
    for match in _GROUPED.finditer(text):
        number = match[0]
        if match["dotted"] and len(re.findall("[.,]", number)) == 1 and not uses_dots:
            continue  # in English, 3.141 is no 3,141
        separator = re.sub(r"\d", "", number)[0]
        plain = number.replace(separator, "").replace(",", ".")
        before, after = text[max(match.start() - 2, 0) : match.start()], text[match.end() : match.end() + 16]
        figure = next(each for each in figures_in(before + plain + after) if each.end > len(before))
        yield Figure(match.start(), match.end(), figure.value, figure.scale)


def _canonical_number(negative: bool, digits: str) -> str:
    """Strips needless zeros, without the rounding of Decimal. A version such as 1.10.0 stays as it is."""
    if digits.count(".") <= 1:
        whole, _, fraction = digits.partition(".")
        digits = f"{whole.lstrip('0') or '0'}.{fraction.rstrip('0')}".rstrip(".")
    return f"-{digits}" if negative else digits
