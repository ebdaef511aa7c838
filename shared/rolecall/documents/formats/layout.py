"""Turns a page's placed characters into text, in which a table's row is one line with | between its cells.

A PDF draws its text in any order, and knows no tables. Running text is left in the order of drawing, which
keeps two columns apart. All other text is joined with whatever stands at the same height.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

# Gaps are in heights of a line.
SPACE, GAP_BETWEEN_NUMBERS, GAP_BETWEEN_CELLS = 0.15, 0.45, 0.9
SHORTEST_LINE_OF_PROSE_BYTES = 30

_GOES_ON = re.compile(r"[a-zß-öø-ÿа-я\u3040-\u9fff\uac00-\ud7af]")


class Character(NamedTuple):
    text: str
    left: float
    right: float
    bottom: float
    top: float


@dataclass(eq=False)
class _Run:
    """Characters that follow one another closely on one line."""

    text: str
    left: float
    right: float
    middle: float
    height: float

    def is_level_with(self, other: "_Run") -> bool:
        return abs(self.middle - other.middle) < min(self.height, other.height) / 2

    def is_above(self, other: "_Run") -> bool:
        return self.height / 2 < self.middle - other.middle < 2.5 * self.height and self.overlap(other) > 0

    def overlap(self, other: "_Run") -> float:
        return min(self.right, other.right) - max(self.left, other.left)

    def takes_in(self, other: "_Run", is_spaced: bool = False) -> bool:
        gap = (other.left - self.right) / max(self.height, other.height)
        are_numbers = self.text[-1].isdigit() and other.text[0].isdigit()
        is_near = gap < (GAP_BETWEEN_NUMBERS if are_numbers else GAP_BETWEEN_CELLS)
        # Text that runs from right to left comes in the order of reading.
        if not (
            is_near
            and other.right > self.left - self.height
            and abs(self.middle - other.middle) < self.height / 2
        ):
            return False
        is_power = are_numbers and other.middle > self.middle and other.height < 0.85 * self.height
        is_power = is_power and not self.text.rstrip("0123456789").endswith("^")
        self.text += (" " if is_spaced or gap > SPACE else "^" * is_power) + other.text
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        if other.height > self.height:
            self.middle, self.height = other.middle, other.height
        return True


def text_of(characters: Sequence[Character]) -> str:
    runs = _runs(characters)
    prose = {run for paragraph in _paragraphs(runs) for run in paragraph}
    order = {run: place for place, run in enumerate(runs)}
    placed = [(order[run], run.text) for run in prose]
    rows = _rows([run for run in runs if run not in prose])
    for table in _tables(rows):
        first = min(order[run] for row in table for run in row)
        placed.append((first, "\n".join(_lines([_cells(row) for row in table]))))
    text = "\n".join(text for _, text in sorted(placed))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium may split a character


def _runs(characters: Sequence[Character]) -> list[_Run]:
    runs: list[_Run] = []
    is_spaced = False
    for text, left, right, bottom, top in characters:
        if text.isspace():
            is_spaced = True
            continue
        run = _Run(text, left, right, (top + bottom) / 2, max(top - bottom, 0.1))
        if not (runs and runs[-1].takes_in(run, is_spaced)):
            runs.append(run)
        is_spaced = False
    return runs


def _paragraphs(runs: Sequence[_Run]) -> Iterator[list[_Run]]:
    """Yields the stacks of lines, drawn one after another, in which sentences run on from line to line."""
    stacks: list[list[_Run]] = []
    for run in runs:
        if stacks and stacks[-1][-1].is_above(run):
            stacks[-1].append(run)
        else:
            stacks.append([run])
    for stack in stacks:
        wraps = sum(
            len(above.text.encode()) >= SHORTEST_LINE_OF_PROSE_BYTES and bool(_GOES_ON.match(below.text))
            for above, below in pairwise(stack)
        )
        if wraps >= max(2, len(stack) / 4):
            yield stack


def _rows(runs: Sequence[_Run]) -> list[list[_Run]]:
    rows: list[list[_Run]] = []
    for run in sorted(runs, key=lambda run: -run.middle):
        if rows and rows[-1][0].is_level_with(run):
            rows[-1].append(run)
        else:
            rows.append([run])
    return [sorted(row, key=lambda run: run.left) for row in rows]


def _tables(rows: Sequence[list[_Run]]) -> list[list[list[_Run]]]:
    """Groups rows that lie close below one another, so that they stay in that order."""
    tables: list[list[list[_Run]]] = []
    for row in rows:
        if tables and tables[-1][-1][0].middle - row[0].middle < 3 * row[0].height:
            tables[-1].append(row)
        else:
            tables.append([row])
    return tables


def _cells(row: Sequence[_Run]) -> list[_Run]:
    cells: list[_Run] = []
    for run in row:
        if not (cells and run.left > cells[-1].right - run.height / 4 and cells[-1].takes_in(run)):
            cells.append(run)
    return cells


def _lines(rows: Sequence[list[_Run]]) -> Iterator[str]:
    """Puts each cell in the column of the fullest row that it overlaps, so that gaps keep their place."""
    for _, group in groupby(rows, key=lambda row: len(row) > 1):
        table = list(group)
        fullest = max(table, key=len)
        for row in table:
            places = [
                max(range(len(fullest)), key=lambda place: cell.overlap(fullest[place])) for cell in row
            ]
            if len(row) == len(fullest) or len(set(places)) < len(row):
                places = list(range(len(row)))
            texts = dict(zip(places, (cell.text for cell in row), strict=True))
            yield " | ".join(texts.get(place, "") for place in range(max(places) + 1)).strip()
