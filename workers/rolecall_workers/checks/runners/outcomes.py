"""Defines how tests and their outcomes are named, whichever runner reported them.

A name begins with the test's file and `::` wherever the runner tells the file.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

Status = Literal["passed", "failed", "skipped"]
Outcomes = dict[str, Status]
ParsedOutcomes = Iterable[tuple[str, Status]]

WHOLE_FILE = "::(the whole file)"
"""This ends the name of a file, class or package that could not be loaded or set up, or skipped itself."""

BUILD = f"the build{WHOLE_FILE}"
UNFINISHED = "(the run was broken off)"


def numbered(found: ParsedOutcomes) -> Outcomes:
    """Numbers repeated names, since many runners let tests share one."""
    uses: Counter[str] = Counter()
    outcomes = {}
    for name, status in found:
        uses[name] += 1
        outcomes[name if uses[name] == 1 else f"{name} ({uses[name]})"] = status
    return outcomes


def unnumbered(name: str) -> str:
    return re.sub(r" \(\d+\)$", "", name)


def merged(found: ParsedOutcomes) -> ParsedOutcomes:
    """Gives each name once, for runners that can report one test twice. A failure outweighs the rest."""
    outcomes: Outcomes = {}
    for name, status in found:
        if outcomes.get(name) != "failed":
            outcomes[name] = status
    yield from outcomes.items()
