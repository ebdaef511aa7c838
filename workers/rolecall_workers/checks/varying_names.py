"""Matches up tests whose names differ from run to run, as when a parameter is a uuid or a time."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable

_PARAMETERS = re.compile(r"\[.*\]", re.DOTALL)
_VALUE = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|/tmp\w*/\S+|(?<![a-z])[a-f]*\d[\w.:-]*")


def renamings(names: Collection[str], reference: Collection[str]) -> dict[str, str]:
    """Pairs, in order, the names that only one side has and that differ in nothing but values."""
    unmatched: dict[str, deque[str]] = defaultdict(deque)
    for name in _missing(reference, names):
        unmatched[_shape(name)].append(name)
    return {
        name: alike.popleft() for name in _missing(names, reference) if (alike := unmatched[_shape(name)])
    }


def _missing(names: Iterable[str], others: Collection[str]) -> list[str]:
    return [name for name in names if name not in others]


def _shape(name: str) -> str:
    return _VALUE.sub("#", _PARAMETERS.sub("[]", name))
