"""Whether a finding's quotation stands in its source, and its figures in the quotation. Pure functions.

White space is ignored, since extraction moves it about. So that this cannot change a meaning, a match
must not start or end inside a word or a number, and must have the same numbers as the source has there.
"""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise

from rolecall.lazy import lazy
from rolecall.protocol.evidence import Finding
from rolecall_workers.research.figures import UNSPACED, figures_in, unsupported

SHORTEST_QUOTE = 4
LONGEST_QUOTE = 5000
MAX_NEAR_MATCHES = 1000
CONTEXT_CHARACTERS = 64

_ALIKE = str.maketrans(
    dict.fromkeys("‘’‚‛′", "'") | dict.fromkeys("“”„‟″", '"') | dict.fromkeys("‐‑‒–−", "-") | {"⁄": "/"}
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_LETTER = f"(?:[^\\W\\d_{UNSPACED}]|[\u0300-\u036f])"
_RAISED = "[⁰¹²³⁴-⁹⁺⁻]"
_NUMBER_SIGN = "[₀-₉¼-¾⅐-⅞①-⒛]"
# Before NFKC, which would make 102 of 10², and one number of two that a Chinese comma parts.
_KEPT_APART = (
    (re.compile(rf"(?<=\d)(?={_RAISED})"), "^"),
    (
        re.compile(rf"(?<=\d)(?={_NUMBER_SIGN})|(?:(?<={_RAISED})|(?<={_NUMBER_SIGN})|(?<=[0-9]，))(?=\d)"),
        " ",
    ),
    (re.compile(rf"[—―]|(?<={_LETTER})–(?={_LETTER})"), " - "),
)
# Each matches at a place inside a word: un|safe, non-|toxic, un-\n|safe, can|'t.
_INSIDE_A_WORD = re.compile(rf"(?<={_LETTER})(?:{_LETTER}|'t\b|-\n{_LETTER})")
_AFTER_A_HYPHEN = re.compile(rf"(?:(?<={_LETTER}-)|(?<={_LETTER}-\n)){_LETTER}")


@dataclass(frozen=True)
class Source:
    pages: tuple[str, ...]
    paged: bool = False
    date: str | None = None

    def page_of(self, quote: str) -> int | None:
        """Where the quotation starts, counting from 1. It may run over the end of a page."""
        text, starts = self._joined
        quote = normal(quote)
        pattern, place = _pattern(quote), 0
        for _ in range(MAX_NEAR_MATCHES):
            if not quote or not (match := pattern.search(text, place)):
                break
            if _is_whole(text, *match.span()) and _has_numbers_of(quote, text, *match.span()):
                return bisect_right(starts, match.start())
            place = match.start() + 1
        return None

    @lazy
    def _joined(self) -> tuple[str, list[int]]:
        pages = [f"{text}\n" if (text := normal(page)) else "" for page in self.pages]
        return "".join(pages), list(accumulate(map(len, pages), initial=0))


def checked(finding: Finding, source: Source | None) -> Finding:
    finding = finding.but(verified=False, problem=None, page=None, date=None)
    if source is None:
        return finding.but(
            problem=f"The source {finding.source!r} is no file, document, fetched page or note of this job."
        )
    if len(finding.quote) > LONGEST_QUOTE:
        return finding.but(problem=f"The quotation is over {LONGEST_QUOTE:,} characters. Quote less.")
    if len("".join(normal(finding.quote).split())) < SHORTEST_QUOTE:
        return finding.but(problem="The quotation is too short to show anything.")
    page = source.page_of(finding.quote)
    if page is None:
        return finding.but(
            problem=f"The quotation is not in {finding.source}, word for word and in one piece."
        )
    finding = finding.but(page=page if source.paged else None, date=source.date)
    if missing := missing_figures(finding.claim, finding.quote):
        return finding.but(
            problem=f"The claim has figures that the quotation does not: {', '.join(missing)}."
        )
    return finding.but(verified=True)


def missing_figures(claim: str, quote: str) -> list[str]:
    return unsupported(normal(claim), normal(quote))


def normal(text: str) -> str:
    """One spelling for what reads the same, with one space or one line end for any white space."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
        for pattern, separator in _KEPT_APART:
            text = pattern.sub(separator, text)
        text = unicodedata.normalize("NFKC", text).translate(_ALIKE)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))


def _pattern(quote: str) -> re.Pattern[str]:
    """The source may have a space anywhere, and may break a word at the end of a line."""
    characters = "".join(quote.split())
    rest = (
        (r"(?:-\n|\s)?" if (before + this).isalpha() else r"\s?") + re.escape(this)
        for before, this in pairwise(characters)
    )
    return re.compile(re.escape(characters[:1]) + "".join(rest))


def _is_whole(text: str, start: int, end: int) -> bool:
    return not (
        _INSIDE_A_WORD.match(text, start)
        or _AFTER_A_HYPHEN.match(text, start)
        or _INSIDE_A_WORD.match(text, end)
    )


def _has_numbers_of(quote: str, text: str, start: int, end: int) -> bool:
    offset = max(0, start - CONTEXT_CHARACTERS)
    start, end, around = start - offset, end - offset, text[offset : end + CONTEXT_CHARACTERS]
    touched = [figure for figure in figures_in(around) if figure.end > start and figure.start < end]
    uncut = all(start <= figure.start and figure.end <= end for figure in touched)
    return uncut and [figure.value for figure in touched] == [figure.value for figure in figures_in(quote)]
