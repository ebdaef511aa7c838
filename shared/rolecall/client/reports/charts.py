"""Finds the columns of a table that suit a bar chart. A chart shows nothing that its table lacks."""

import re
from dataclasses import dataclass

from rolecall.citing.answers import MARK
from rolecall.citing.characters import normalize
from rolecall.citing.figures import quantities_in
from rolecall.citing.marks import without_marks
from rolecall.markdown import Element

LEAST_BARS, MOST_BARS = 2, 30
CHARTS_OF_A_TABLE = 3

_NO_AMOUNT = re.compile(r"(19|20)\d\d$|[A-Za-z]+\.? ?\d(?<![A-Z]{3} \d)")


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


def _bars(rows: list[list[str]], place: int) -> list[Bar]:
    """Returns none unless each cell is one figure in one unit, and is neither a year nor a name like Q1."""
    texts = [normalize(row[place]) for row in rows]
    found = [quantities_in(text) for text in texts]
    if any(len(each) != 1 or each[0].amount is None for each in found) or any(map(_NO_AMOUNT.match, texts)):
        return []
    figures = [each[0] for each in found]
    # Among whole numbers, 12.400 may have a German separator.
    if any(re.search(r"\.\d{3}\b", text) for text in texts) and not all("." in text for text in texts):
        return []
    units = {
        re.sub(r"[-+$€£¥\s]", "", text[: figure.start] + text[figure.end :])
        .lower()
        .removeprefix(figure.scale)
        for text, figure in zip(texts, figures, strict=True)
    }
    is_one_scale = len({figure.scale for figure in figures}) == 1  # then "m" may as well be metres
    amounts = (float(figure.value if is_one_scale else figure.scaled()) for figure in figures)
    return [
        Bar(row[0], amount, row[place]) for row, amount in zip(rows, amounts, strict=True) if len(units) == 1
    ]
