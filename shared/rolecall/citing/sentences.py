"""Splits Markdown into the sentences that are checked one by one. A table's row counts as one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rolecall.citing.marks import CODE_BLOCK, MARK

_PARAGRAPH = re.compile(rf"{CODE_BLOCK}|(?P<prose>(?:^(?! {{0,3}}(?:```|~~~)).*\S.*\n?)+)", re.MULTILINE)
# A line that goes on from the one before is part of the same block.
_BLOCK = re.compile(r"^ *[#|].*|^.+(?:\n(?! *(?:[#|]|[-*+>] |\d+[.)、])).+)*", re.MULTILINE)
_LEAD = re.compile(r"(?: *(?:#+ +(?:\d{1,2}(?:\.\d{1,2})*[.)、]? +)?|[-*+>] +|\d{1,3}[.)] +|\d{1,3}、))*")
_ABBREVIATIONS = "".join(
    rf"(?<!\b{word})" for word in ("[A-Z]", "[A-Z][a-z]", "Mrs", "Inc", "Ltd", "vs", "approx")
)
_END = re.compile(
    rf"""(?:{_ABBREVIATIONS}[.!?](?=["”’)*_]*(?:\s*[\[【]|\s+(?![a-z])))|[。！？])["”’)*_]*(?:\s*{MARK.pattern})*"""
)


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    paragraph: int
    is_heading: bool


def sentences_in(text: str) -> Iterator[Sentence]:
    """Leaves out blocks of code, and the numbers of lists and headings."""
    paragraphs = (match for match in _PARAGRAPH.finditer(text) if match["prose"])
    for number, paragraph in enumerate(paragraphs):
        for block in _BLOCK.finditer(text, *paragraph.span()):
            lead, is_row = _LEAD.match(text, *block.span()), block[0].lstrip().startswith("|")
            start, last = lead.end() if lead else block.start(), block.start() + len(block[0].rstrip("| \r"))
            ends = [] if is_row else [match.end() for match in _END.finditer(text, start, last)]
            for end in (*ends, last):
                if text[start:end].strip():
                    yield Sentence(start, end, number, block[0].lstrip().startswith("#"))
                start = end
