"""Splits Markdown into the sentences that are checked one by one. A table's row counts as one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rolecall.citing.marks import CODE_BLOCK, MARK

# A fence that names no language may as well hold a table or a calculation.
CODE = re.compile(r"(?!.*(?:```|~~~)(?:text|txt|plain\w*|markdown|md)?[ \t]*$)" + CODE_BLOCK, re.MULTILINE)
_PARAGRAPH = re.compile(
    rf"^{CODE.pattern}|^ *(?:```|~~~).*|(?P<prose>(?:^(?! *(?:```|~~~)).*\S.*\n?)+)", re.MULTILINE
)
# A line that goes on from the one before is part of the same block.
_BLOCK = re.compile(r"^ *[#|].*|^.+(?:\n(?! *(?:[#|]|[-*+>] |\d+[.)、])).+)*", re.MULTILINE)
_NUMBERED = r"\d{1,3}(?:\.\d{1,2})*(?:[.)] +|、)|\d{1,2}(?:\.\d{1,2})+ +(?=[A-Z])"
_LEAD = re.compile(rf"(?: *(?:#+ +|[-*+>] +|(?:\*\*)?(?:{_NUMBERED})))*")
_ABBREVIATIONS = "".join(
    rf"(?<!\b{word})" for word in ("[A-Z]", "[A-Z][a-z]", "Mrs", "Inc", "Ltd", "vs", "approx", "p", "pp")
)
_END = re.compile(
    rf"""(?:{_ABBREVIATIONS}[.!?](?=["”’)*_]*(?:\s*[\[【]|\s+(?![a-z])))|[。！？]|(?<=\d\])(?=\n[A-Z]))["”’)*_]*(?:\s*{MARK.pattern})*"""
)


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    paragraph: int
    is_heading: bool
    table_head: str
    """This is empty unless the sentence is a row."""


def sentences_in(text: str) -> Iterator[Sentence]:
    """Leaves out blocks of code, and the numbers of lists and headings."""
    paragraphs = (match for match in _PARAGRAPH.finditer(text) if match["prose"])
    for number, paragraph in enumerate(paragraphs):
        head = ""
        for block in _BLOCK.finditer(text, *paragraph.span()):
            lead, is_row = _LEAD.match(text, *block.span()), block[0].lstrip().startswith("|")
            start, last = lead.end() if lead else block.start(), block.start() + len(block[0].rstrip("| \r"))
            head = (head or block[0]) if is_row else ""
            ends = [] if is_row else [match.end() for match in _END.finditer(text, start, last)]
            for end in (*ends, last):
                if text[start:end].strip():
                    yield Sentence(start, end, number, block[0].lstrip().startswith("#"), head)
                start = end
