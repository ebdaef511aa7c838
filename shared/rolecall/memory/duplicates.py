"""Finds texts that say the same, and groups texts that are about the same subject.

Vectors cannot tell the first: "rose by 4%" and "fell by 5%" are nearly one vector. A wrong merge loses
a fact and a missed one costs a line, so only differences that cannot change the meaning are overlooked.
"""

import re
from collections.abc import Sequence

from rolecall.memory.chroma import batches
from rolecall.memory.words import UNSPACED, normalize_for_search, stem, terms
from rolecall.protocol.memories import Entry

MIN_GROUP, MAX_GROUP = 3, 8
SHARED_IN_A_GROUP = 0.25
GROUPING_WINDOW = 300

# A token is a Chinese character, a word or figure with its inner punctuation, or a sign such as %.
_TOKEN = re.compile(
    rf"[{UNSPACED}]|\.?[^\W{UNSPACED}]+(?:[.:/'][^\W{UNSPACED}]+)*|!=|[^\w\s.,;:!?'\"`()“”‘。、「」]"
)
_SAME_WORDS = {
    r"\bcan(?:'t|not)\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b": " not",
    r"(?<!not )\b(?:has|have|needs?) to\b": "must",
    r"(?<=[a-z]{2})-(?=[a-z]{2})": " ",
    r"^\s*(?:(?:note|remember) that|note:|please)\s": "",
    r"[.!?]\s+|^": ". ",
}
_FILLER_WORDS = "a an the that do does really actually indeed also currently please 的 了 也 请 很"
_FILLER = frozenset(_FILLER_WORDS.split())
_COPULAS = frozenset({"is", "are", "是"})


def same_meaning(first: str, second: str) -> bool:
    """Says whether both have the same words in the same order, whatever their case, inflection and filler."""
    one, other = _canonical_words(first), _canonical_words(second)
    return len(one) == len(other) and any(all(map(_same_word, order, other)) for order in _word_orders(one))


def _canonical_words(text: str) -> list[str]:
    text = normalize_for_search(text).replace("’", "'")
    for pattern, replacement in _SAME_WORDS.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    words = []
    for match in _TOKEN.finditer(text):
        # Filler has a capital only where it opens a sentence: the A of "plan A" stays.
        spelling = match[0].lower() if text.endswith(". ", 0, match.start()) else match[0]
        if spelling not in _FILLER:
            words.append("is" if spelling in _COPULAS else match[0])
    return words


def _same_word(one: str, other: str) -> bool:
    if one.islower() and other.islower():
        return stem(one) == stem(other) if one.isalpha() else one == other
    # A capital may mark a name or a unit: Roberts is not Robert, and Mb is not MB.
    return one == other or (
        one.lower() == other.lower() and (len(one) > 2 or one.islower() or other.islower())
    )


def _word_orders(words: list[str]) -> list[list[str]]:
    """Returns the words, and also "Paris is the capital" for "The capital is Paris"."""
    if words.count("is") != 1:
        return [words]
    middle = words.index("is")
    return [words, [*words[middle + 1 :], "is", *words[:middle]]]


def by_subject(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Groups entries that share words with the group's first. Groups that are too small are left out."""
    groups = []
    for window in batches(entries, GROUPING_WINDOW):
        waiting = {entry.id: (entry, set(terms(entry.text))) for entry in window}
        for first in window:
            if first.id not in waiting:
                continue
            _, subject = waiting.pop(first.id)
            related = [
                entry for entry, held in waiting.values() if _overlap(subject, held) >= SHARED_IN_A_GROUP
            ]
            group = [first, *related[: MAX_GROUP - 1]]
            if len(group) >= MIN_GROUP:
                groups.append(group)
                for entry in group[1:]:
                    del waiting[entry.id]
    return groups


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(1, min(len(first), len(second)))
