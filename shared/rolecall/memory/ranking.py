"""Scores how well a text answers a query, by meaning and by words, on one scale for all collections."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from rolecall.errors import InputError
from rolecall.lazy import lazy
from rolecall.memory.words import share_of_a_word
from rolecall.text import well_formed

MAX_QUERY_CHARACTERS = 2000
MAX_RESULTS = 10_000

# These are BM25's usual k1 and b: how soon repeats stop counting, and how much length counts against.
SATURATION = 1.2
LENGTH_PENALTY = 0.75
MEANING_SHARE = 0.6
# Rarity is judged as if this many texts on other subjects were stored too. In a memory of two
# entries, a word that both hold would otherwise count for nothing.
UNSEEN_TEXTS = 20
# A text should hold all of a question's rare words, but no text holds all of a long goal's.
# Past this many, the number expected grows only as a low power of the query's length.
QUESTION_WORDS = 5
GROWTH = 0.3

HALF_LIFE_SECONDS = 90 * 86400
MOST_LOST_TO_AGE = 0.2


def checked_query(query: str, wanted: int) -> str:
    """Returns the start of the query, which is all that is matched. Raises if `wanted` is out of range."""
    if not 1 <= wanted <= MAX_RESULTS:
        raise InputError(f"Cannot return {wanted:,} matches. Ask for 1 to {MAX_RESULTS:,}.")
    return well_formed(query.strip()[:MAX_QUERY_CHARACTERS])


def weight(term: str, texts_with_term: int, texts: int) -> float:
    """Returns the inverse document frequency, scaled so that a word which only one text holds weighs 1."""
    total = max(texts, texts_with_term) + UNSEEN_TEXTS
    return share_of_a_word(term) * math.log(total / (max(texts_with_term, 1) + 0.5)) / math.log(total / 1.5)


@dataclass(frozen=True)
class Scorer:
    weights: Mapping[str, float]
    """This maps each term of the query to its weight."""
    usual_length: float

    def words(self, counts: Mapping[str, int], length: int) -> float:
        """Returns the BM25 score, as a share of what is expected of a good match."""
        # Without the cap, a paragraph would stand no chance in a memory of one-liners.
        relative_length = min(length / (self.usual_length or 1), 2)
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * relative_length)
        matched = sum(
            weight * count * (SATURATION + 1) / (count + damping)
            for term, weight in self.weights.items()
            if (count := counts.get(term))
        )
        return matched and matched / self._expected

    def score(self, counts: Mapping[str, int], length: int, similarity: float) -> float:
        """Returns a score from 0 to 1."""
        return math.tanh(
            MEANING_SHARE * max(similarity, 0) + (1 - MEANING_SHARE) * self.words(counts, length)
        )

    @lazy
    def _expected(self) -> float:
        total = sum(self.weights.values())
        return min(total, QUESTION_WORDS * math.pow(total / QUESTION_WORDS, GROWTH))


def min_relevant_score(texts: int) -> float:
    """Returns the lowest score that recall accepts. It is lower among few texts, where chance is rarer."""
    return 0.22 + 0.075 * math.log10(min(max(texts, 1), 300))


def recency_factor(age_seconds: float) -> float:
    """Returns a factor for age, which orders two good matches but never buries the only one."""
    return 1 - MOST_LOST_TO_AGE * (1 - math.pow(0.5, max(age_seconds, 0) / HALF_LIFE_SECONDS))
