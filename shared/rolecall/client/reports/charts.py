"""Finds the columns of a table that suit a bar chart. A chart shows nothing that its table lacks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rolecall.citing.answers import MARK
from rolecall.citing.characters import normalize
from rolecall.citing.figures import quantities_in
from rolecall.citing.marks import without_marks
from rolecall.markdown import Element

LEAST_BARS, MOST_BARS = 2, 30
CHARTS_OF_A_TABLE = 3


@dataclass(frozen=True)
class Bar:
    label: str
    amount: float
    text: str


@dataclass(frozen=True)
class Chart:
    title: str
    bars: tuple[Bar, ...]


def charts_of(table: Element) -> list[Chart]:
    """A table with a row that is not verified gets none."""
    head, *rows = (
        [without_marks(cell.text).strip() for cell in row.all("th", "td")] for row in table.all("tr")
    )
    if not LEAST_BARS <= len(rows) <= MOST_BARS or MARK.strip(" *") in table.text:
        return []
    charts = (Chart(title, tuple(_bars(rows, place))) for place, title in enumerate(head) if place)
    return [chart for chart in charts if len(chart.bars) == len(rows)][:CHARTS_OF_A_TABLE]


def _bars(rows: list[list[str]], place: int) -> Iterator[Bar]:
    """Yields a bar for each cell that is one figure in the first cell's unit, and is no year."""
    units = set()
    for row in rows:
        figures = quantities_in(text := normalize(row[place]))
        if len(figures) != 1 or figures[0].amount is None or re.fullmatch(r"(19|20)\d\d", text):
            return
        units.add(
            (text[: figures[0].start] + text[figures[0].end :]).lower().replace(figures[0].scale, "").strip()
        )
        if len(units) == 1:
            yield Bar(row[0], float(figures[0].amount), row[place])
