"""Grades the answer to a question. Every arm's report is read by the same code, and by no model."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence

INSTRUCTION = "Begin with the answer alone, in a few words."
LONGEST = 500
MAX_NEW_WORDS = 3

_MARKUP = re.compile(r"\s*\[\d+(?:, *\d+)*\]|[*`]|^ *(?:#+|[->]) +", re.MULTILINE)
_LABEL = re.compile(
    r"(?:\Athe answer is\b:?|^(?:the |final |short )*answer(?: is)? *(?::|$)|^答案[是：:]+)\s*", re.I | re.M
)
_YES_OR_NO = re.compile(r"(yes|no) *[,.;:!—–](?! *\d)", re.IGNORECASE)
# No sentence ends after an initial, or after a word like St or Mrs.
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)(?<!\bvs)[.!?]\s+(?![a-z])|[。！？]")
_STOP = re.compile(r"[.!?]\s+(?![a-z])")
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Signs and decimal points stay, as -5 is not 5 and C++ is not C.
_WORD = re.compile(rf"[{_UNSPACED}]|(?:(?<!\S)-(?=\d))?(?:\d+(?:\.\d+)+|[^\W_{_UNSPACED}]+[+#]*)")
_LIST_MARK = re.compile(r"[,;/&、和]|\band\b")
_ARTICLES = {"a", "an", "the"}
_COPULAS = {"is", "are", "was", "were"}
_SMALL_WORDS = """
    and as at be been both by called did do does for from had has have he her his in it its known named of on
    one s she that their they this to which who with 是 为 的 在
"""
_FILLERS = _COPULAS.union(_SMALL_WORDS.split())
_DENIALS = {"not", "no", "never", "neither", "nor", "t", "不", "没"}


def short_answer(report: str, right_answers: Sequence[str] = ()) -> str:
    """Returns the first sentence, or the one after a label such as "Answer:".

    The `right_answers` settle only which full stops end it: not the one in "Warner Bros. Pictures",
    but the one after "Malcolm X".
    """
    text = _MARKUP.sub("", report).strip()
    labels = list(_LABEL.finditer(text))
    line = text[labels[-1].end() if labels else 0 :].partition("\n")[0][:LONGEST]
    ends = [end.start() for end in _SENTENCE_END.finditer(line)]
    if verdict := _YES_OR_NO.match(line):
        ends.append(verdict.end(1))
    for right in right_answers:
        if found := re.search(rf"(?<!\w){re.escape(right.removesuffix('.'))}(?!\w)", line, re.IGNORECASE):
            ends = [end for end in ends if not found.start() <= end < found.end()]
            ends += [found.end()] if _STOP.match(line, found.end()) else []
    return line[: min(ends, default=None)].strip().removesuffix(".")


def normalised(text: str) -> str:
    """Lowers case, and drops ASCII punctuation, articles and extra space, as HotpotQA's script does."""
    bare = text.lower().translate(dict.fromkeys(map(ord, string.punctuation)))
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", bare).split())


def exact_match(given: str, right: str) -> bool:
    return normalised(given) == normalised(right)


def f1(given: str, right: str) -> float:
    """Returns the F1 score as HotpotQA's script does, where a yes or a no earns no partial credit."""
    texts = normalised(given), normalised(right)
    if texts[0] != texts[1] and not {"yes", "no", "noanswer"}.isdisjoint(texts):
        return 0.0
    ours, theirs = (Counter(text.split()) for text in texts)
    shared = (ours & theirs).total()
    return 2 * shared / (ours.total() + theirs.total()) if shared else 0.0


def is_right(given: str, right: str, question: str) -> bool:
    """Says whether `given` is the answer, alone or in a sentence that restates the question."""
    written, wanted, asked = _words(given), _folded(_words(right)), _folded(_words(question))
    said = _folded(written)
    if not wanted:  # the answer is "A", or a sign
        return given.strip().casefold() == right.strip().casefold()
    if said == wanted or (exact_match(given, right) and not re.search(r"[\d+#]", given + right)):
        return True
    start = _index_of(wanted, said)
    if start is None or wanted in (["yes"], ["no"]):
        return False
    before, after = said[:start], said[start + len(wanted) :]
    rest = written[:start] + written[start + len(wanted) :]
    if {"or", "或", *_DENIALS.difference(asked)}.intersection(before + after):
        return False
    is_list = len(_LIST_MARK.findall(_plain(given))) > len(_LIST_MARK.findall(_plain(right)))
    # Where the question offers a choice, a sentence may name every option. The one that it is about counts.
    is_subject = not before and not is_list and not rest[0][0].isupper()
    is_predicate = not after and not _COPULAS.isdisjoint(before[-1:])
    if _index_of(wanted, asked) is not None and not (is_subject or is_predicate):
        return False
    new = [word for word in rest if word.casefold() not in _FILLERS.union(asked)]
    allowed = 0 if is_list else min(MAX_NEW_WORDS, (len(rest) - len(new)) // 2)
    return len(new) <= allowed and not any(word[0].isupper() or word[0].isdigit() for word in new)


def _plain(text: str) -> str:
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", unicodedata.normalize("NFKC", text))


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(_plain(text)) if word.lower() not in _ARTICLES]


def _folded(words: list[str]) -> list[str]:
    return [word.casefold() for word in words]


def _index_of(phrase: list[str], words: list[str]) -> int | None:
    return next((start for start in range(len(words)) if words[start : start + len(phrase)] == phrase), None)
