"""Reads a workbook as a document, with a page for each sheet. No formula is run."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from rolecall.documents.formats.reader import Extract, check_size, encrypted, row_of
from rolecall.documents.formats.workbooks import MAX_CELLS, UNCALCULATED, Rows, plain, sheets_in

_LITERALS = re.compile(r'"[^"]*"|\\.|_.')
_CURRENCY = re.compile(r"(?<=\[\$)[^\]-]+|(?<!\[)[A-Z]{0,2}\$|[€£¥₹₩元]|\b(?:CHF|USD|EUR|GBP)\b")


def read_xlsx(raw: bytes) -> Extract:
    extract, archive = _extract(sheets_in(raw, shown)), zipfile.ZipFile(io.BytesIO(raw))
    names = archive.namelist()
    for start, part in (("xl/charts/", "the charts"), ("xl/comments", "the comments")):
        if any(name.startswith(start) for name in names):
            extract.lose(part, "that part of a workbook is not read")
    if images := [
        extract.image(partial(archive.read, name)) for name in names if name.startswith("xl/media/")
    ]:
        extract.add("\n".join(images), "images")
    return extract


def is_xls(raw: bytes) -> bool:
    """The container's directory names its streams in UTF-16."""
    has = {
        name: f"{name}\0".encode("utf-16-le") in raw
        for name in ("Workbook", "Book", "WordDocument", "Current User")
    }
    return (has["Workbook"] or has["Book"]) and not (has["WordDocument"] or has["Current User"])


def read_xls(raw: bytes) -> Extract:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=raw, logfile=io.StringIO(), on_demand=True, ragged_rows=True, formatting_info=True
        )
    except xlrd.XLRDError as error:
        raise encrypted() if "encrypted" in str(error) else error from None
    return _extract(_old_sheets(book))


def _old_sheets(book: Any) -> Iterator[tuple[str, Rows | None]]:
    import xlrd

    def text(cell: Any) -> str:
        match cell.ctype:
            case xlrd.XL_CELL_NUMBER:
                style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
                return shown(cell.value, style.format_str if style else "")
            case xlrd.XL_CELL_DATE:
                return str(xlrd.xldate_as_datetime(cell.value, book.datemode)).removesuffix(" 00:00:00")
            case xlrd.XL_CELL_BOOLEAN:
                return str(bool(cell.value)).upper()
            case xlrd.XL_CELL_ERROR:
                return str(xlrd.error_text_from_code.get(cell.value, "#ERROR!"))
        return str(cell.value)

    cells = 0
    for index in range(book.nsheets):
        sheet = book.sheet_by_index(index)
        check_size(cells := cells + sum(map(sheet.row_len, range(sheet.nrows))), MAX_CELLS, "cells")
        yield sheet.name, None if sheet.visibility else [list(map(text, row)) for row in sheet.get_rows()]
        book.unload_sheet(index)


def _extract(sheets: Iterable[tuple[str, Rows | None]]) -> Extract:
    extract = Extract()
    for name, rows in sheets:
        if rows is None:
            extract.lose(f"sheet {name}", "that sheet is hidden")
            continue
        filled = [row for row in rows if any(cell.strip() for cell in row)]
        margin = min(
            (next(place for place, cell in enumerate(row) if cell.strip()) for row in filled), default=0
        )
        text = "\n".join(row_of(row[margin:]).rstrip("| ") for row in filled)
        if UNCALCULATED in text:
            extract.lose(
                f"some formulas in sheet {name}", "they were saved with no value; save the file in Excel"
            )
        extract.add(text, f"sheet {name}")
    return extract


def shown(number: float, style: str) -> str:
    """Keeps every digit, and of the cell's format only what changes the number's meaning."""
    if "%" in style:
        return f"{plain(number * 100 if '%' in _LITERALS.sub('', style) else number)}%"
    if not (currency := _CURRENCY.search(style.replace("\\", ""))):
        return plain(number)
    if currency[0].isalpha():
        return f"{plain(number)} {currency[0]}"
    return f"{'-' * (number < 0)}{currency[0]}{plain(abs(number))}"
