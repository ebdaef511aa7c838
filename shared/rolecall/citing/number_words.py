"""Knows the words around numbers: scales, months, and the small numbers that a source spells out."""

import re
from collections.abc import Iterator

_SCALE_WORDS = {
    3: "thousand tausend mille mil mila duizend тысяч тыс 천",
    4: "万 萬 만",
    6: "million millions millionen mio millón millones milhão milhões milione milioni miljoen млн 百万 百萬",
    7: "千万 千萬",
    8: "亿 億 억",
    9: "billion milliard milliards milliarde milliarden mrd miliardi miljard bilhão bilhões млрд",
    10: "百亿",
    11: "千亿",
    12: "trillion 万亿 萬億",
}
SCALES = {word: zeros for zeros, words in _SCALE_WORDS.items() for word in words.split()}
ABBREVIATIONS = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "tn": 12}
"""These may also be units, such as metres."""
RISING = (
    r"\bmore|higher|larger|longer|later|older|exceed|increas|\bup\b|\br[io]se|gr[eo]w|gain|climb|jump|improv"
    r"|above|stieg|augment|aument|增|涨|上升|[多高]|\+"
)
FALLING = (
    r"fewer|\bless|lower|smaller|shorter|earlier|decreas|\bdown\b|f[ae]ll|drop|declin|\blos[ts]|shr[aiu]nk"
    r"|below|\bsank|baiss|disminu|减|降|跌|[少低]"
)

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
_WORD = "|".join(_ENGLISH)
_SPELLED = re.compile(
    rf"\b(?:({'|'.join(_TENS.split())})[ -])?({_WORD})\b(?: (hundred|thousand|[mb]illion|trillion))?"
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
        yield (_ENGLISH.get(tens, 0) + _ENGLISH[rest]) * 10 ** SCALES.get(scale, 2 if scale else 0)
    for tens, ones in () if text.isascii() else _CHINESE.findall(text.replace("两", "二")):
        if tens or ones not in ("", "一"):  # alone, that is mostly "a"
            yield 10 * (_DIGITS.index(tens[0]) if tens[1:] else len(tens)) + _DIGITS.index(ones or "〇")
