"""Computes 95% confidence intervals for an arm's share, and for the difference between two arms."""

from math import comb, sqrt

Z = 1.959964


def wilson_interval(solved: int, cases: int) -> tuple[float, float]:
    """Returns the Wilson interval, which stays accurate with few cases and near 0 or 1."""
    middle = (solved + Z**2 / 2) / (cases + Z**2)
    half = Z * sqrt(solved * (cases - solved) / cases + Z**2 / 4) / (cases + Z**2)
    return max(0.0, middle - half), min(1.0, middle + half)


def difference_interval(won: int, lost: int, cases: int) -> tuple[float, float]:
    """Returns the Agresti-Min interval, which adds half a case to each of the four kinds of pair."""
    size = cases + 2
    half = Z * sqrt(won + lost + 1 - (won - lost) ** 2 / size) / size
    return max(-1.0, (won - lost) / size - half), min(1.0, (won - lost) / size + half)


def mcnemar_p(won: int, lost: int) -> float:
    """Returns McNemar's exact p: how often equally good arms would split at least this unevenly."""
    tail = sum(comb(won + lost, count) for count in range(min(won, lost) + 1))
    return min(1.0, 2 * tail / (1 << (won + lost)))
