"""Cuts long text into chunks at natural breaks."""

import re

from rolecall.memory.words import UNSPACED_CHARACTER

# Text is cut at the first of these that fits: a paragraph, a sentence, a line, a clause, a word.
_BREAKS = [
    re.compile(r"\n[ \t\r]*\n\s*"),
    re.compile(r"[.!?][\"')”]?\s+|[。！？][”」]?\s*"),
    re.compile(r"\n"),
    re.compile(r"[，；、]|[,;]\s"),
    re.compile(r"\s"),
]


def chunks(text: str, size: int) -> list[str]:
    """Returns chunks that add up to the text, without any that is all white space.

    Each has about `size` characters at most, where a Chinese character counts as two.
    """
    slices = []
    start = 0
    while start < len(text):
        window = text[start : start + size]
        room = size * len(window) // (len(window) + len(UNSPACED_CHARACTER.findall(window)))
        left = len(text) - start
        # The last two slices share what is left, so that no scrap ends up without its context.
        length = left if left <= room else _cut(window[: min(room, left * 2 // 3 + 1)])
        slices.append(text[start : start + length])
        start += length
    return [piece for piece in slices if not piece.isspace()]


def _cut(window: str) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(window, len(window) // 3)]:
            return ends[-1]
    return len(window)
