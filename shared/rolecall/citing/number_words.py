"""Reads the months and small numbers that a source spells out, which a claim may give in digits."""

import re
from collections.abc import Iterator

# English, French, German, Spanish, Italian, Portuguese, Dutch and Russian, in the months' order.
_MONTHS = (
    "jan|january|janvier|januari?|enero|gennaio|janeiro|январ.",
    "feb|february|février|februari?|febrero|febbraio|fevereiro|феврал.",
    "mar|march|mars|märz|marzo|março|maart|марта?",
    "apr|aprile?|avril|abril|апрел.",
    "(?-i:May|MAY)|mai|mayo|maggio|maio|mei|ма[йяе]",
    "june?|juin|junio?|giugno|junho|июн.",
    "july?|juillet|julio?|luglio|julho|июл.",
    "aug|august(?:us)?|août|agosto|августа?",
    "sept?|september|septembre|septiembre|settembre|setembro|сентябр.",
    "oct|o[ck]tober|octobre|octubre|ottobre|outubro|октябр.",
    "nov|november|novembr[eo]|noviembre|ноябр.",
    "dec|de[cz]ember|décembre|dici?embre|dezembro|декабр.",
)
_MONTH = re.compile(rf"\b(?:{'|'.join(f'({names})' for names in _MONTHS)})\b", re.IGNORECASE)
_SMALL = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_ENGLISH = {
    word: first + step * place
    for words, first, step in ((_SMALL, 0, 1), (_TENS, 20, 10), (_ORDINALS, 1, 1))
    for place, word in enumerate(words.split())
}
_SCALES = {"": 1, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_WORD = "|".join(_ENGLISH)
_SPELLED = re.compile(
    rf"\b(?:({'|'.join(_TENS.split())})[ -])?({_WORD})\b(?: (hundred|thousand|[a-z]+illion))?"
)
_DIGITS = "〇一二三四五六七八九"
_CHINESE = re.compile(
    r"(?<![一二三四五六七八九十百千万零])([二三四五六七八九]?十)?([一二两三四五六七八九])?(?![一二三四五六七八九十百千万亿])"
)


def months_in(text: str) -> set[int]:
    return {match.lastindex or 0 for match in _MONTH.finditer(text)}


def numbers_spelled_in(text: str) -> Iterator[int]:
    """Yields the simple numbers that are written in English or Chinese words."""
    for tens, rest, scale in _SPELLED.findall(text.lower()):
        yield (_ENGLISH.get(tens, 0) + _ENGLISH[rest]) * _SCALES.get(scale, 10**12)
    for tens, ones in () if text.isascii() else _CHINESE.findall(text.replace("两", "二")):
        if tens or ones not in ("", "一"):  # alone, that is mostly "a"
            yield 10 * (_DIGITS.index(tens[0]) if tens[1:] else len(tens)) + _DIGITS.index(ones or "〇")
