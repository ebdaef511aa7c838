"""Reads an Excel workbook's cells as text. A formula is never run, and gives its saved value.

openpyxl streams the rows. calamine is faster, but gives an error such as #REF! as an empty cell, and fills
gigabytes for one stray cell in a far corner.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

from rolecall.documents.formats.reader import (
    OFFICE_CONTAINER,
    Unreadable,
    check_size,
    checked_archive,
    refusing_damage,
)

MAX_CELLS = 2_000_000
UNCALCULATED = "#UNCALCULATED!"
"""This stands for a formula that was saved without its value."""

Rows = list[list[str]]


def visible_sheets(raw: bytes) -> dict[str, Rows]:
    """Returns each visible sheet's rows, by the sheet's name."""
    if raw.startswith(OFFICE_CONTAINER):
        raise Unreadable("it is encrypted, or in an old Office format; save it as .xlsx with no password")
    with refusing_damage():
        if "xl/workbook.xml" not in checked_archive(raw).namelist():
            raise Unreadable("it is not an Excel workbook; save it as .xlsx or CSV")
        return {
            name: rows for name, rows in sheets_in(raw, lambda number, _: plain(number)) if rows is not None
        }


def sheets_in(raw: bytes, show: Callable[[float, str], str]) -> Iterator[tuple[str, Rows | None]]:
    """Yields each sheet's name and rows. A hidden one has none. `show` is given a number and its format."""
    from openpyxl import load_workbook

    def text(cell: Any, written: Any) -> str:
        if (value := cell.value) is None:
            return UNCALCULATED if (written.data_type, cell.data_type) == ("f", "n") else ""
        if isinstance(value, str):
            return value.replace("_x000D_", "\r").replace("\r\n", "\n")  # Excel escapes a carriage return
        if cell.data_type == "n":
            return show(value, cell.number_format)
        return str(value).upper().removesuffix(" 00:00:00")

    # The first reading has the saved values. Only a second reading tells which cells are formulas.
    modes, cells = (True, False) if _has_formulas(raw) else (True,), 0
    with warnings.catch_warnings(action="ignore"):
        books = [load_workbook(io.BytesIO(raw), read_only=True, data_only=mode) for mode in modes]
        for readings in zip(*(book.worksheets for book in books), strict=True):
            rows = []
            for sheet in readings:
                sheet.reset_dimensions()  # some programs state a size that would cut rows off
            is_visible = readings[0].sheet_state == "visible"
            for row in zip(*(sheet.rows for sheet in readings if is_visible), strict=True):
                # A style alone can stretch a row to the sheet's last column.
                width = next(
                    (end for end in range(len(row[0]), 0, -1) if row[-1][end - 1].value is not None), 0
                )
                check_size(cells := cells + 1 + width + len(row[0]) // 10, MAX_CELLS, "cells; save it as CSV")
                rows.append(list(map(text, row[0][:width], row[-1][:width])))
            yield readings[0].title, rows if is_visible else None


def plain(number: float) -> str:
    return f"{number:.15g}" if isinstance(number, float) else str(number)  # Excel shows 15 digits


def _has_formulas(raw: bytes) -> bool:
    archive = zipfile.ZipFile(io.BytesIO(raw))
    parts = (
        archive.open(each).read(each.file_size)
        for each in archive.infolist()
        if each.filename.endswith(".xml")
    )
    return any(re.search(rb"[<:]f[\s/>]", part) for part in parts)
