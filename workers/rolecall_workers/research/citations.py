"""Checks that a finding's quotation is in its source, and that its figures are in the quotation.

White space is ignored, since extraction moves it about. So that this cannot change a meaning, a match
must not start or end inside a word or a number, and must have the same numbers as the source has there.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise

from rolecall.citing.characters import LETTER, normalize
from rolecall.citing.figures import figures_in, missing_figures, quantities_in
from rolecall.lazy import lazy
from rolecall.protocol.documents import HAS_AN_IMAGE
from rolecall.protocol.evidence import Finding

SHORTEST_QUOTE = 4
LONGEST_QUOTE = 5000
MAX_NEAR_MATCHES = 1000
CONTEXT_CHARACTERS = 64

# Each matches at a place inside a word: un|safe, non-|toxic, un-\n|safe, can|'t.
_INSIDE_A_WORD = re.compile(rf"(?<={LETTER})(?:{LETTER}|'t\b|-\n{LETTER})")
_AFTER_A_HYPHEN = re.compile(rf"(?:(?<={LETTER}-)|(?<={LETTER}-\n)){LETTER}")
_CSV_COMMA = re.compile(r'("[^"\n]*")|,')


@dataclass(frozen=True)
class Source:
    pages: tuple[str, ...]
    paged: bool = False
    date: str | None = None
    places: tuple[str, ...] = ()
    is_csv: bool = False

    def find(self, quote: str) -> tuple[int, str] | None:
        """Returns the page where the quotation starts, counting from 1, and the words that it stands for.

        Those are its own, unless it has run a table's cells together.
        """
        (text, starts), is_table = self._joined, self.paged or bool(self.places) or self.is_csv
        plain = normalize(quote.replace("|", " ").replace(HAS_AN_IMAGE, "") if is_table else quote)
        pattern, place = _pattern(plain, r"[\s|]*" if is_table else r"\s?"), 0
        for _ in range(MAX_NEAR_MATCHES):
            if not plain or not (match := pattern.search(text, place)):
                break
            has_cells = is_table and (self.is_csv or "|" in match[0])
            if _is_whole(text, *match.span()) and _has_numbers_of(
                match[0] if has_cells else plain, text, *match.span()
            ):
                is_run_together = has_cells and _values(match[0]) != _values(normalize(quote))
                return bisect_right(starts, match.start()), match[0] if is_run_together else quote
            place = match.start() + 1
        return None

    @lazy
    def _joined(self) -> tuple[str, list[int]]:
        pages = (
            _CSV_COMMA.sub(lambda found: found[1] or ", ", page) if self.is_csv else page
            for page in self.pages
        )
        texts = [f"{text}\n" if (text := normalize(page.replace(HAS_AN_IMAGE, ""))) else "" for page in pages]
        return "".join(texts), list(accumulate(map(len, texts), initial=0))


def checked(finding: Finding, source: Source | None) -> Finding:
    """Returns the finding as verified, or else with its problem."""
    finding = finding.but(page=None, date=None, place=None)
    if source is None:
        problem = f"The source {finding.source!r} is no file, document, fetched page or note of this job."
    elif len(finding.quote) > LONGEST_QUOTE:
        problem = f"The quotation is over {LONGEST_QUOTE:,} characters. Quote less."
    elif len("".join(normalize(finding.quote).split())) < SHORTEST_QUOTE:
        problem = "The quotation is too short to show anything."
    elif (found := source.find(finding.quote)) is None:
        problem = f"The quotation is not in {finding.source}, word for word and in one piece."
    else:
        page, quote = found
        place = source.places[page - 1] if source.places else None
        finding = finding.but(quote=quote, page=page if source.paged else None, place=place, date=source.date)
        missing = ", ".join(missing_figures(finding.claim, finding.quote))
        problem = f"The claim has figures that the quotation does not: {missing}." if missing else ""
    return finding.but(verified=not problem, problem=problem or None)


def _pattern(quote: str, gap: str) -> re.Pattern[str]:
    """Returns a pattern for the quotation that allows a space anywhere, and hyphens at line ends."""
    characters = "".join(quote.split())
    rest = (
        (rf"(?:-\n|{gap})" if (before + this).isalpha() else gap) + re.escape(this)
        for before, this in pairwise(characters)
    )
    return re.compile(re.escape(characters[:1]) + "".join(rest))


def _values(text: str) -> list[str]:
    return [figure.value for figure in quantities_in(text)]


def _is_whole(text: str, start: int, end: int) -> bool:
    starts_inside = _INSIDE_A_WORD.match(text, start) or _AFTER_A_HYPHEN.match(text, start)
    return not starts_inside and not _INSIDE_A_WORD.match(text, end)


def _has_numbers_of(quote: str, text: str, start: int, end: int) -> bool:
    offset = max(0, start - CONTEXT_CHARACTERS)
    start, end, around = start - offset, end - offset, text[offset : end + CONTEXT_CHARACTERS]
    touched = [figure for figure in figures_in(around) if figure.end > start and figure.start < end]
    uncut = all(start <= figure.start and figure.end <= end for figure in touched)
    return uncut and [figure.value for figure in touched] == [figure.value for figure in figures_in(quote)]
