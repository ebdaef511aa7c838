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

# These numbers point at something, and state nothing.
_POINTER = re.compile(
    r"https?://[^\s)]+|\b(?:pages?|pp?\.|slides?|rows?|cells?|sheet|lines?|table|figure|chapter|section|step)"
    r" \d{1,4}(?:[-–]\d{1,4})?(?![,.]?\d)|第 ?\d+ ?[页行章节张步]",
    re.IGNORECASE,
)
_CONTENT_WORD = re.compile(rf"(?=([{UNSPACED}]{{2}}))|\b([^\W\d_{UNSPACED}]{{4}})")


class AnswerCheck:
    """`cited` are the findings that the answer's numbers name. An uncited figure may use `others`."""

    def __init__(self, answer: str, cited: Sequence[Finding], others: Sequence[Finding] = ()) -> None:
        self._answer, self._cited = answer, cited
        known = [finding for finding in dict.fromkeys([*cited, *others]) if finding.verified]
        self._offers = {each: Offer.of(normalize(f"{each.quote}\n{each.date or ''}")) for each in known}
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
        ends = [sentence.end for sentence in self._problems]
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
        cited = self._findings(marks) if marks else self._implied(sentence, plain)
        lacking = self._offer(cited).lacks(plain) if re.search(r"\d", plain) else []
        given = (
            [each for finding in cited for each in operands_in(normalize(finding.claim))] if lacking else []
        )
        stated = operands_in(_blanked(plain, ((each.start, each.end) for each in lacking)))
        missing = [
            figure
            for figure in lacking
            if not any(is_worked_out(figure, plain, operands) for operands in (given, stated))
        ]
        if wrong := dict.fromkeys(plain[each.start : each.end] for each in missing):
            where = "what the sentence cites" if marks else "any finding on its subject"
            yield f"Not in {where}, nor worked out from that: {', '.join(wrong)}."
        elif misplaced := self._misplaced(plain, marks, lacking):
            yield f"The citation after {', '.join(misplaced)} does not have that figure."

    def _statements(self, text: str, marks: Sequence[re.Match[str]]) -> str:
        """Blanks the citations, and the names of sources and places. All else keeps its position."""
        text = _blanked(text, (match.span() for match in (*marks, *_POINTER.finditer(text))))
        for source in (source for source in self._sources if source in text):
            text = text.replace(source, " " * len(source))
        return text

    def _implied(self, sentence: Sentence, text: str) -> list[Finding]:
        """An uncited sentence can rest on what its paragraph cites, and on what shares its words."""
        words, nearby = _content_words(text), self._in_paragraph[sentence.paragraph]
        return [
            finding
            for finding, own in self._words.items()
            if sentence.is_heading or not self._cites_at_all or not words or finding in nearby or words & own
        ]

    def _offer(self, findings: Iterable[Finding]) -> Offer:
        return reduce(operator.or_, (self._offers[finding] for finding in findings), Offer())

    def _misplaced(
        self, text: str, marks: Sequence[re.Match[str]], worked_out: Sequence[Figure]
    ) -> list[str]:
        """Finds a clause whose own citation has none of its figures, though the sentence's others do."""
        groups: list[list[re.Match[str]]] = []
        for mark in marks:
            if groups and not text[groups[-1][-1].end() : mark.start()].strip(" ,;"):
                groups[-1].append(mark)
            else:
                groups.append([mark])
        start = 0
        for group in groups:
            clause, offset, start = text[start : group[0].start()], start, group[-1].end()
            figures, offer = quantities_in(clause), self._offer(self._findings(group))
            has_result = any(offset <= figure.start < start for figure in worked_out)
            counts = [
                each for each in figures if not re.fullmatch(r"(19|20)\d\d", clause[each.start : each.end])
            ]
            if counts and not has_result and set(counts) <= set(offer.lacks(clause)):
                return [clause[each.start : each.end] for each in counts]
        return []


def _blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = " " * (end - start)
    return "".join(characters)


def _content_words(text: str) -> set[str]:
    """Returns the start of each longer word, and each pair of characters where there are no spaces."""
    return {pair or start for pair, start in _CONTENT_WORD.findall(text.lower())}
