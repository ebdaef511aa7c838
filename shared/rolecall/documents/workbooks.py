"""Reads an Excel workbook's cells as text. A formula is never run, and gives its saved value.

openpyxl streams the rows. calamine is faster, but gives an error such as #REF! as an empty cell, and fills
gigabytes for one stray cell in a far corner.
"""

import io
import re
import warnings
import zipfile
from typing import Any

from rolecall.documents.formats import OFFICE_CONTAINER, Unreadable
from rolecall.text import one_line, printable

MAX_UNPACKED_BYTES = 64 * 2**20
MAX_XML_TAGS = 2_000_000
MAX_CELLS = 2_000_000
UNCALCULATED = "#UNCALCULATED!"
"""This stands for a formula that was saved without its value."""


def visible_sheets(raw: bytes) -> dict[str, list[list[str]]]:
    """Returns each visible sheet's rows, by the sheet's name."""
    if raw.startswith(OFFICE_CONTAINER):
        raise Unreadable("it is encrypted, or in an old Office format; save it as .xlsx with no password")
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive, warnings.catch_warnings(action="ignore"):
            if "xl/workbook.xml" not in archive.namelist():
                raise Unreadable("it is not an Excel workbook; save it as .xlsx or CSV")
            members = archive.infolist()
            _check_size(sum(each.file_size for each in members), MAX_UNPACKED_BYTES, "bytes when unpacked")
            parts = [archive.open(each).read(each.file_size) for each in members]
            _check_size(sum(part.count(b"<") for part in parts), MAX_XML_TAGS, "XML tags")
            return _sheets(raw, has_formulas=any(re.search(rb"[<:]f[\s/>]", part) for part in parts))
    except (Unreadable, ImportError):
        raise
    except Exception as error:  # on a damaged file, openpyxl raises errors of every kind
        raise Unreadable(f"it is damaged ({one_line(printable(str(error))).rstrip('.')})") from None


def _sheets(raw: bytes, has_formulas: bool) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook

    # The first reading has the saved values. Only a second reading tells which cells are formulas.
    modes = (True, False) if has_formulas else (True,)
    books = [load_workbook(io.BytesIO(raw), read_only=True, data_only=mode) for mode in modes]
    sheets: dict[str, list[list[str]]] = {}
    cells = 0
    for readings in zip(*(book.worksheets for book in books), strict=True):
        if readings[0].sheet_state == "visible":
            rows = sheets[readings[0].title] = []
            for sheet in readings:
                sheet.reset_dimensions()  # some programs state a size that would cut rows off
            for row in zip(*(sheet.rows for sheet in readings), strict=True):
                _check_size(cells := cells + (len(row[0]) or 1), MAX_CELLS, "cells")
                rows.append(list(map(_text, row[0], row[-1])))
    return sheets


def _text(cell: Any, written: Any) -> str:
    if (value := cell.value) is None:
        return UNCALCULATED if (written.data_type, cell.data_type) == ("f", "n") else ""
    if isinstance(value, str):
        return value.replace("_x000D_", "\r").replace("\r\n", "\n")  # Excel escapes a carriage return
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel shows 15 digits
    return str(value).upper().removesuffix(" 00:00:00")


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise Unreadable(f"it has more than the limit of {limit:,} {unit}; save it as CSV")
