"""Extracts a file's text. A new format is a module with a reader, and a line in `_reader_for`."""

from collections.abc import Callable
from functools import partial

from rolecall.documents.formats import epub, notebooks, pdf, plain, slides, spreadsheets, word
from rolecall.documents.formats.reader import (
    MAX_BYTES,
    OFFICE_CONTAINER,
    Extract,
    Unreadable,
    checked_archive,
    refusing_damage,
    too_large,
)
from rolecall.images import is_image
from rolecall.protocol.documents import Document, Skip
from rolecall.text import well_formed

_BY_MEMBER = {
    "word/": word.read,
    "xl/workbook.xml": spreadsheets.read_xlsx,
    "ppt/": slides.read,
    "META-INF/container.xml": epub.read,
}


def parse(
    name: str, raw: bytes, media_type: str = "", charset: str | None = None
) -> tuple[Document, list[Skip]]:
    """Returns the document, and the parts of it that were not read. A server gives the last two arguments."""
    return document_of(name, extracted(name, raw, media_type, charset))


def extracted(name: str, raw: bytes, media_type: str = "", charset: str | None = None) -> Extract:
    if len(raw) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    with refusing_damage():
        extract = _reader_for(name, raw, media_type, charset)(raw)
    if not any(page.strip() for page in extract.pages):
        raise Unreadable("it holds no text")
    return extract


def document_of(name: str, extract: Extract) -> tuple[Document, list[Skip]]:
    pages, places = tuple(map(well_formed, extract.pages)), tuple(extract.places)
    document = Document(name=name, pages=pages, paged=extract.paged, places=places, date=extract.date)
    return document, [Skip(name=f"{part} of {name}", reason=reason) for part, reason in extract.lost]


def _reader_for(name: str, raw: bytes, media_type: str, charset: str | None) -> Callable[[bytes], Extract]:
    ending = name.rpartition(".")[2].lower()
    suffix = "" if media_type else ending
    if pdf.is_pdf(raw) or suffix == "pdf" or media_type == "application/pdf":
        return pdf.read
    if raw.startswith(OFFICE_CONTAINER) and spreadsheets.is_xls(raw):
        return spreadsheets.read_xls
    if raw.startswith((OFFICE_CONTAINER, b"{\\rtf")):
        raise Unreadable(
            "it is encrypted, or in an old Office format; save it as .docx, .xlsx or .pptx with no password"
        )
    if raw.startswith(b"PK\3\4") or suffix in ("docx", "xlsx", "xlsm", "pptx", "epub"):
        members = checked_archive(raw).namelist()
        for start, reader in _BY_MEMBER.items():
            if any(member.startswith(start) for member in members):
                return reader
        raise Unreadable("it is an archive, or in a format that is not read; unpack it, or save it as PDF")
    if is_image(raw):
        return plain.read_image
    if suffix in ("html", "htm", "xhtml") or "html" in media_type:
        return partial(plain.read_html, name, charset)
    return partial(notebooks.read if ending == "ipynb" else plain.read_text, name, charset)
