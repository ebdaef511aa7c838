"""Reads a PDF's pages with PDFium, and draws one as an image."""

import ctypes
import io
import math
import re
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from rolecall.documents.formats.layout import Character, text_of
from rolecall.documents.formats.reader import MAX_PAGES, Extract, Unreadable, check_size, encrypted
from rolecall.images import LONGEST_SIDE
from rolecall.protocol.documents import HAS_AN_IMAGE
from rolecall.text import one_line

MAX_PAGE_CHARACTERS = 200_000
PICTURE_SHARE = 0.05
"""An image that covers less of its page than this is taken for a logo."""

_in_pdfium = threading.Lock()  # it is not safe for threads, even on separate files
_SCANNED = "scanned, with no text; run OCR on it"
_HYPHENS = {0x2: "-", 0xFFFE: "-"}


def is_pdf(raw: bytes) -> bool:
    return raw[:1024].lstrip().startswith(b"%PDF-")


def read(raw: bytes) -> Extract:
    extract, scanned = Extract(paged=True), []
    with _opened(raw) as file:
        check_size(len(file), MAX_PAGES, "pages")
        if date := re.match(r"(?:D:)?(\d{4})(\d\d)(\d\d)", file.get_metadata_value("CreationDate")):
            extract.date = "-".join(date.groups())
        for number in range(1, len(file) + 1):
            with closing(file[number - 1]) as page:
                text, shares = text_of(_characters(page)), _shares_of_images(page)
            scanned += [str(number)] if shares and not text else []
            extract.add(
                f"{text}\n{HAS_AN_IMAGE}" if text and max(shares, default=0) > PICTURE_SHARE else text
            )
    if scanned and not any(extract.pages):
        raise Unreadable(f"it is {_SCANNED}")
    if scanned:
        extract.lose(
            f"{'pages' if scanned[1:] else 'page'} {one_line(', '.join(scanned), 200)}",
            f"that part is {_SCANNED}",
        )
    return extract


def drawn(raw: bytes, number: int) -> bytes:
    with _opened(raw) as file, closing(file[number - 1]) as page:
        with closing(page.render(scale=LONGEST_SIDE / max(page.get_size()))) as bitmap:
            bitmap.to_pil().save(output := io.BytesIO(), "PNG", compress_level=1)
        return output.getvalue()


@contextmanager
def _opened(raw: bytes) -> Iterator[Any]:
    import pypdfium2

    with _in_pdfium:
        try:
            file = pypdfium2.PdfDocument(raw)
        except pypdfium2.PdfiumError as error:
            raise (
                encrypted() if re.search("password|security", str(error), re.IGNORECASE) else error
            ) from None
        with closing(file):
            yield file


def _shares_of_images(page: Any) -> list[float]:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    boxes = (image.get_bounds() for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    return [
        (right - left) * (top - bottom) / (math.prod(page.get_size()) or 1)
        for left, bottom, right, top in boxes
    ]


def _characters(page: Any) -> list[Character]:
    """Returns them in the order of drawing, turned so that most of the text runs from left to right."""
    from pypdfium2 import raw as pdfium

    with closing(page.get_textpage()) as text:
        handle, count, box = text.raw, text.count_chars(), pdfium.FS_RECTF()
        check_size(count, MAX_PAGE_CHARACTERS, "characters on a page")
        angles = (pdfium.FPDFText_GetCharAngle(handle, index) for index in range(0, count, 7))
        [(turns, _)] = Counter([0, *(round(angle / (math.pi / 2)) % 4 for angle in angles)]).most_common(1)
        characters, pointer = [], ctypes.byref(box)
        for index in range(count):
            code = pdfium.FPDFText_GetUnicode(handle, index)
            pdfium.FPDFText_GetLooseCharBox(handle, index, pointer)
            left, bottom, right, top = box.left, box.bottom, box.right, box.top
            for _ in range(turns):
                left, bottom, right, top = -top, left, -bottom, right
            if 0 < code <= sys.maxunicode:
                characters.append(Character(_HYPHENS.get(code) or chr(code), left, right, bottom, top))
        return characters
