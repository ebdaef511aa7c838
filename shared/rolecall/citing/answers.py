"""Checks that each citation of an answer exists, and that each figure stands in what it cites."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from rolecall.citing.arithmetic import is_worked_out, operands_in
from rolecall.citing.characters import UNSPACED, normalize
from rolecall.citing.figures import Figure, Offer, quantities_in
from rolecall.citing.marks import marks_in, numbers_of
from rolecall.citing.sentences import Sentence, sentences_in
from rolecall.protocol.evidence import Finding, Unsupported
from rolecall.text import one_line

MARK = " **[unverified]**"

MAX_WORKED_OUT = 20
CONTEXT_CHARS = 10

# These numbers point at something or are part of a name, and state nothing.
_POINTER = re.compile(
    r"""https?://[^\s)]+
    | (?: \b (?i: pages? | pp?\. | seite | slides? | rows? | lines?
                 | table | chapter | section | step | part | top )
          | Figure | Sheet )
      \ ? \d{1,4} (?: (?:[-–]|\ and\ ) \d{1,4} )? (?! [,.]?\d | \ ?% | \ \w+illion )
    | 第 \ ? \d+ \ ? [页行章节张步]
    | \b (?: Q[1-4] | H[12] | FY\d\d | CO2 | COVID-19 | B2[BC] ) \b
    | \b \d\d? - [A-Z] \b | ! [A-Z]+ \d+ | \( \d \)
    """,
    re.VERBOSE,
)
_RANKED = re.compile(r"\s*\| *(#|no\.?|nr\.?|rank|序号|排名) *\|", re.IGNORECASE)
_FIRST_CELL = re.compile(r"^\s*\|?[^|]*")
_DATED = re.compile(r"as of|dated|published|updated|\d{4}-\d\d-\d\d|截至|发布", re.IGNORECASE)
_DIGITS = r"\d+(?:[.,]\d+)*"
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_CONTENT_WORD = re.compile(rf"(?=([{UNSPACED}]{{2}}))|\b([^\W\d_{UNSPACED}]{{4}})")


class AnswerCheck:
    """`cited` are the findings that the answer's numbers name. An uncited figure may use `others`."""

    def __init__(
        self, answer: str, cited: Sequence[Finding], others: Sequence[Finding] = (), goal: str = ""
    ) -> None:
        self._answer, self._cited = answer, cited
        known = [finding for finding in dict.fromkeys([*cited, *others]) if finding.verified]
        self._offers = {each: _offer_of(each) for each in known}
        self._asked_about = Offer.of(" ".join(_YEAR.findall(goal)))
        self._language = " ".join(re.findall(r"\b[a-z]{2,4}\b", answer[:2000]))  # short words show it
        self._words = {each: _content_words(f"{each.claim} {each.quote}") for each in known}
        self._sources = sorted(
            {each.source for each in known if not each.source.isdecimal()}, key=len, reverse=True
        )
        self._cites_at_all = bool(marks_in(answer))
        sentences = list(sentences_in(answer))
        self._in_paragraph: dict[int, set[Finding]] = defaultdict(set)
        for each in sentences:
            self._in_paragraph[each.paragraph].update(self._findings(marks_in(self._text(each))))
        self._problems = {each: found for each in sentences if (found := " ".join(self._problems_of(each)))}

    @property
    def unsupported(self) -> list[Unsupported]:
        return [
            Unsupported(sentence=one_line(self._text(sentence), 500), problem=problem)
            for sentence, problem in self._problems.items()
        ]

    def marked(self) -> str:
        """Returns the answer with a mark after each sentence that has a problem."""
        # A row may have more cells than are shown, so its mark goes into the first.
        ends = [
            each.start + len(_FIRST_CELL.findall(self._text(each))[0].rstrip())
            if each.table_head
            else each.end
            for each in self._problems
        ]
        return MARK.join(
            self._answer[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)
        )

    def _text(self, sentence: Sentence) -> str:
        return self._answer[sentence.start : sentence.end]

    def _findings(self, marks: Iterable[re.Match[str]]) -> list[Finding]:
        numbers = (number for mark in marks for number in numbers_of(mark))
        named = (self._cited[number - 1] for number in numbers if 0 < number <= len(self._cited))
        return [finding for finding in named if finding.verified]

    def _problems_of(self, sentence: Sentence) -> Iterator[str]:
        text = normalize(self._text(sentence))
        marks = marks_in(text)
        numbers = dict.fromkeys(number for mark in marks for number in numbers_of(mark))
        if unknown := [f"[{number}]" for number in numbers if not 0 < number <= len(self._cited)]:
            yield f"There is no finding {', '.join(unknown)}."
        plain = self._statements(text, marks)
        if _RANKED.match(sentence.table_head):
            plain = _blanked(plain, [(0, len(_FIRST_CELL.findall(plain)[0]))])
        if not re.search(r"\d", plain):
            return
        cited = self._findings(marks) if marks else self._implied(sentence, plain)
        context = f"{sentence.table_head} {self._language}"
        lacking = missing = self._offer(cited, plain).lacks(plain, context)
        if 0 < len(lacking) <= MAX_WORKED_OUT:
            given = operands_in(normalize("; ".join(finding.claim for finding in cited)))
            stated = operands_in(_blanked(plain, ((each.start, each.end) for each in lacking)))
            missing = [figure for figure in lacking if not is_worked_out(figure, plain, given, stated)]
        if wrong := dict.fromkeys(plain[each.start : each.end] for each in missing):
            where = "what the sentence cites" if marks else "any finding on its subject"
            yield f"Not in {where}, nor worked out from that: {one_line(', '.join(wrong), 300)}."
        elif misplaced := self._misplaced(plain, marks, lacking, context):
            yield f"The citation after {', '.join(misplaced)} does not have that figure."
        elif replaced := dict.fromkeys(_replaced(plain, cited)):
            yield f"With the same words around it, the source has {one_line(', '.join(replaced), 300)}."

    def _statements(self, text: str, marks: Sequence[re.Match[str]]) -> str:
        """Blanks the citations, and the names of sources and places. All else keeps its position."""
        text = _blanked(text, (match.span() for match in (*marks, *_POINTER.finditer(text))))
        for source in (source for source in self._sources if source in text):
            whole = rf"(?<![A-Za-z0-9]){re.escape(source)}(?![A-Za-z0-9])"
            text = re.sub(whole, " " * len(source), text)
        return text

    def _implied(self, sentence: Sentence, text: str) -> list[Finding]:
        """An uncited sentence can rest on what its paragraph cites, and on what shares its words."""
        words, nearby = _content_words(text), self._in_paragraph[sentence.paragraph]
        return [
            finding
            for finding, own in self._words.items()
            if sentence.is_heading or not self._cites_at_all or not words or finding in nearby or words & own
        ]

    def _offer(self, findings: Sequence[Finding], text: str) -> Offer:
        dates = [each.date or "" for each in findings] if _DATED.search(text) else []
        offers = (self._offers[finding] for finding in dict.fromkeys(findings))
        return reduce(operator.or_, offers, self._asked_about | Offer.of(" ".join(dates)))

    def _misplaced(
        self, text: str, marks: Sequence[re.Match[str]], worked_out: Sequence[Figure], context: str
    ) -> list[str]:
        """Finds a clause whose own citation has none of its figures, though the sentence's others do."""
        groups: list[list[re.Match[str]]] = []
        for mark in marks:
            if groups and not text[groups[-1][-1].end() : mark.start()].strip(" ,;"):
                groups[-1].append(mark)
            else:
                groups.append([mark])
        # Where the first citation comes before any figure, each speaks for the clause after it.
        if not groups or not re.search(r"\d", text[: marks[0].start()]):
            return []
        start = 0
        for group in groups:
            clause, offset, start = text[start : group[0].start()], start, group[-1].end()
            figures, offer = quantities_in(clause, context), self._offer(self._findings(group), text)
            has_result = any(offset <= figure.start < start for figure in worked_out)
            counts = [
                each for each in figures if not re.fullmatch(r"(19|20)\d\d", clause[each.start : each.end])
            ]
            if (
                counts
                and not has_result
                and set(counts) <= set(offer.lacks(clause, f"{context} {text[:500]}"))
            ):
                return [clause[each.start : each.end] for each in counts]
        return []


def _offer_of(finding: Finding) -> Offer:
    """A year may stand only in the name of the source or its sheet. The claim may have rounded a figure."""
    years = _YEAR.findall(f"{finding.source} {finding.place or ''}")
    return Offer.of(normalize("\n".join([finding.quote, finding.claim, *years])))


def _replaced(text: str, findings: Sequence[Finding]) -> Iterator[str]:
    """Finds where a sentence repeats a quotation's words, with another figure between them."""
    quotes = normalize("\n".join(finding.quote for finding in findings))
    for figure in re.finditer(_DIGITS, text):
        before, after = text[: figure.start()][-CONTEXT_CHARS:], text[figure.end() :][:CONTEXT_CHARS]
        if len(before) + len(after) == 2 * CONTEXT_CHARS and before + figure[0] + after not in quotes:
            theirs = re.findall(f"{re.escape(before)}({_DIGITS}){re.escape(after)}", quotes)
            if theirs and Offer.of("; ".join(theirs)).lacks(figure[0]):
                yield f"{theirs[0]} in place of {figure[0]}"


def _blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = " " * (end - start)
    return "".join(characters)


def _content_words(text: str) -> set[str]:
    """Returns the start of each longer word, and each pair of characters where there are no spaces."""
    return {pair or start for pair, start in _CONTENT_WORD.findall(text.lower())}
