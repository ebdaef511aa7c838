"""Finds the citations in Markdown, such as [1], [2, 7] and [1-3], and gives them other numbers."""

import re
from collections.abc import Sequence

from rolecall.protocol.evidence import Finding

MAX_RANGE = 100

CODE_BLOCK = r"^ {0,3}(?P<fence>`{3,}|~{3,}).*\n(?s:.*?)(?:^ {0,3}(?P=fence)[`~]*[ \t]*$|\Z)"
_NUMBERS = r"\d{1,3}(?: *[-–,，、;] *\d{1,3}){0,50}"
MARK = re.compile(
    rf"[\[【]\^?(?P<numbers>{_NUMBERS})(?P<page>, (?:pp?\.|page|slide) ?[\d–-]+)?[\]】](?!\((?:https?:|#))"
)
_CODE_OR_MARK = re.compile(rf"{CODE_BLOCK}|`[^`\n]+`|{MARK.pattern}", re.MULTILINE)


def marks_in(text: str) -> list[re.Match[str]]:
    return [match for match in _CODE_OR_MARK.finditer(text) if match["numbers"]]


def numbers_of(mark: re.Match[str]) -> list[int]:
    spans = re.findall(r"(\d+)(?: *[-–] *(\d+))?", mark["numbers"])
    ranges = ((int(first), int(last or first)) for first, last in spans)
    return [
        number
        for first, last in ranges
        for number in (range(first, last + 1) if 0 <= last - first < MAX_RANGE else (first, last))
    ]


def with_fences_closed(text: str) -> str:
    *_, last = [None, *re.finditer(CODE_BLOCK, text, re.MULTILINE)]
    is_open = last and not re.search(rf"\n {{0,3}}{last['fence']}[`~]*[ \t]*\Z", last[0])
    return f"{text}\n{last['fence']}" if last and is_open else text


def without_marks(text: str) -> str:
    return _CODE_OR_MARK.sub(lambda match: "" if match["numbers"] else match[0], text).replace(" .", ".")


def renumbered(text: str, cited: Sequence[Finding], listed: Sequence[Finding]) -> str:
    """Makes citations of `cited` into citations of `listed`. One that named nothing must go on doing so."""
    places = {finding: str(number) for number, finding in enumerate(listed, 1)}

    def number_for(old: int) -> str:
        if 0 < old <= len(cited):
            return places.get(cited[old - 1], "?")
        return "?" if 0 < old <= len(listed) else str(old)

    def replaced(match: re.Match[str]) -> str:
        numbers = dict.fromkeys(map(number_for, numbers_of(match))) if match["numbers"] else None
        return f"[{', '.join(numbers)}{match['page'] or ''}]" if numbers else match[0]

    return text if list(cited) == list(listed) else _CODE_OR_MARK.sub(replaced, text)
