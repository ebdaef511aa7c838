"""Splits text into search terms: the stems of words, and characters and their pairs for Chinese."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise

import Stemmer  # type: ignore[import-not-found, unused-ignore]

# These scripts put no spaces between words: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\U00020000-\U0003134f"
)
# Indic vowel signs are no letters to `\w`, but stand inside words.
_WORD = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_ACCENT = re.compile("[\u0300-\u036f]")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")

_ENGLISH_STOP_WORDS = """
    a about after all also am an and any are as at be been before being between both but by can could d did
    do does during each for from had has have he her here him his how i if in into is it its just ll m many
    me might more most much must my no nor not of on or other our please re s shall she should so some such
    t than that the their them then there these they this those through to too up ve very was we were what
    when where which while who whom whose why will with would you your
"""
_STOP_WORDS = frozenset(_ENGLISH_STOP_WORDS.split())
_CHINESE_STOP_WORDS = re.compile(
    "为什么|什么|怎么样|怎么|怎样|如何|有?多少|有多|哪[一个些里种位]*|[谁吗呢吧的了是在和与]"
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(word))


def normalize_for_search(text: str) -> str:
    """Normalises full-width forms, and removes accents and thousands separators."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return _THOUSANDS.sub("", text)


def terms(text: str) -> list[str]:
    found: list[str] = []
    for characters, word in _WORD.findall(_CHINESE_STOP_WORDS.sub(" ", normalize_for_search(text))):
        if characters:
            found += characters
            found += (first + second for first, second in pairwise(characters))
        elif word.islower():
            found += [] if word in _STOP_WORDS else [stem(word)]
        else:
            forms = dict.fromkeys(form.casefold() for form in (word, *_CAMEL_CASE_BOUNDARY.split(word)))
            found += (stem(form) for form in forms if form not in _STOP_WORDS)
    return found


def latin_share(text: str) -> float:
    """Returns the share of the text that is in Latin letters. A Chinese character counts as three."""
    latin = other = 0
    for characters, word in _WORD.findall(normalize_for_search(text)):
        if word.isascii() and word:
            latin += 0 if word.isdigit() else len(word)
        else:
            other += len(word) + 3 * len(characters)
    return latin / (latin + other) if other else 1.0


def share_of_a_word(term: str) -> float:
    """Returns less than 1 for a Chinese term, since one Chinese word yields several terms."""
    return 0.2 * len(term) if UNSPACED_CHARACTER.match(term) else 1.0
