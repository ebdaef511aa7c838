"""Extracts the text of PDF, Word, HTML and plain files. A file with no text is refused."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from rolecall.errors import RolecallError
from rolecall.protocol.documents import Document, Skip
from rolecall.text import decode, one_line, printable, well_formed

MAX_BYTES = 64 * 2**20
MAX_HTML_BYTES = 10 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_CHARACTERS = 10_000_000
MAX_PAGES = 10_000

OFFICE_CONTAINER = bytes.fromhex("d0cf11e0a1b11ae1")
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_SPACES = {f"{_WORD}tab": "\t", f"{_WORD}br": "\n", f"{_WORD}cr": "\n", f"{_WORD}noBreakHyphen": "-"}
_WORD_UNSEEN = ("}del", "}moveFrom", "}Fallback", "}pPr")
_FRONT_MATTER_DATE = re.compile(r"---\n(?:(?!---).*\n){0,40}?date: *[\"']?(\d{4}-\d\d-\d\d)")


class Unreadable(RolecallError):
    """The message is a clause that can follow the document's name."""


def parse(
    name: str, raw: bytes, media_type: str = "", charset: str | None = None
) -> tuple[Document, Skip | None]:
    """Returns the document, and any pages that were skipped. A server gives the last two arguments."""
    if len(raw) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    try:
        document, skip = _parsed(name, raw, media_type, charset)
    except (Unreadable, ImportError):
        raise
    except Exception as error:  # on a damaged file, the parsers raise errors of every kind
        reason = one_line(printable(str(error))).rstrip(".") or type(error).__name__
        raise Unreadable(f"it is damaged ({reason})") from None
    _check_length(sum(map(len, document.pages)))
    if not any(page.strip() for page in document.pages):
        raise Unreadable("it holds no text")
    return document, skip


def too_large(limit: int) -> Unreadable:
    return Unreadable(f"it is larger than the limit of {limit >> 20} MB")


def _parsed(name: str, raw: bytes, media_type: str, charset: str | None) -> tuple[Document, Skip | None]:
    suffix = "" if media_type else name.rpartition(".")[2].lower()
    if raw[:1024].lstrip().startswith(b"%PDF-") or suffix == "pdf" or media_type == "application/pdf":
        return _pdf(name, raw)
    if raw.startswith((OFFICE_CONTAINER, b"{\\rtf")):
        raise Unreadable("it is encrypted, or in an old Office format; save it as .docx with no password")
    if raw.startswith(b"PK\3\4") or suffix == "docx":
        return _word(name, raw), None
    if suffix in ("html", "htm", "xhtml") or "html" in media_type:
        return _html(name, raw, charset), None
    text = _decoded(name, raw, charset)
    dated = _FRONT_MATTER_DATE.match(text)
    return Document(name=name, pages=(text,), date=dated[1] if dated else None), None


def _decoded(name: str, raw: bytes, charset: str | None) -> str:
    if (text := decode(raw, printable(name), charset)) is None:
        raise Unreadable("it is not PDF, Word, or text")
    return well_formed(text).replace("\r\n", "\n").replace("\r", "\n")


def _html(name: str, raw: bytes, charset: str | None) -> Document:
    if len(raw) > MAX_HTML_BYTES:
        raise too_large(MAX_HTML_BYTES)
    warnings.filterwarnings("ignore", "SOCKS support")  # trafilatura's downloader is not used
    import trafilatura

    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    html = _decoded(name, raw, charset)
    if "<html" not in html[:4096].lower():  # trafilatura takes a fragment for no HTML at all
        html = f"<html><body>{html}</body></html>"
    text = trafilatura.extract(html, favor_recall=True, include_comments=False) or trafilatura.html2txt(html)
    # The extensive search makes a date of any year that it finds, such as a copyright's.
    about = trafilatura.extract_metadata(html, extensive=False)
    if text and about.title and about.title not in text:
        text = f"{about.title}\n{text}"
    return Document(name=name, pages=(well_formed(text),), date=about.date)


def _pdf(name: str, raw: bytes) -> tuple[Document, Skip | None]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    reader = pypdf.PdfReader(io.BytesIO(raw))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it is encrypted; save a copy with no password")
    if len(reader.pages) > MAX_PAGES:
        raise Unreadable(f"it has more than the limit of {MAX_PAGES:,} pages")
    pages, scanned, length = [], [], 0
    for number, page in enumerate(reader.pages, 1):
        text = well_formed(page.extract_text()).replace("\0", "")
        pages.append(text)
        _check_length(length := length + len(text))
        if not text.strip() and page.images:
            scanned.append(str(number))
    advice = "scanned, with no text; run OCR on it"
    if scanned and not any(page.strip() for page in pages):
        raise Unreadable(f"it is {advice}")
    date = None
    with suppress(ValueError):
        date = _day(reader.metadata.creation_date if reader.metadata else None)
    part = f"{'pages' if scanned[1:] else 'page'} {one_line(', '.join(scanned), 200)} of {name}"
    skip = Skip(name=part, reason=f"that part is {advice}") if scanned else None
    return Document(name=name, pages=tuple(pages), paged=True, date=date), skip


def _word(name: str, raw: bytes) -> Document:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if not any(member.startswith("word/") for member in archive.namelist()):
            raise Unreadable("it is an archive, or an Office file other than Word's")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB")
        dated = "docProps/core.xml" in archive.namelist()  # otherwise python-docx says "today"
    import docx
    from docx.oxml import parse_xml

    file = docx.Document(io.BytesIO(raw))
    notes = [
        parse_xml(link.target_part.blob)
        for link in file.part.rels.values()
        if link.reltype.endswith(("/footnotes", "/endnotes"))
    ]
    text = "".join(piece for part in (file.element.body, *notes) for piece in _word_text(part))
    date = _day(file.core_properties.modified or file.core_properties.created) if dated else None
    return Document(name=name, pages=(text.strip(),), date=date)


def _word_text(element: Any) -> Iterator[str]:
    """Yields all text. python-docx's `text` omits tracked insertions, content controls and text boxes."""
    for child in element.iterchildren("*"):
        if child.tag == f"{_WORD}t":
            yield child.text or ""
        elif child.tag == f"{_WORD}tc":
            yield " ".join("".join(_word_text(child)).split()) + " | "
        elif not child.tag.endswith(_WORD_UNSEEN):
            yield from _word_text(child)
            yield {f"{_WORD}p": "\n\n", f"{_WORD}tr": "\n"}.get(child.tag) or _WORD_SPACES.get(child.tag, "")


def _day(moment: datetime | None) -> str | None:
    return moment.date().isoformat() if moment else None


def _check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise Unreadable(f"its text is longer than the limit of {MAX_CHARACTERS:,} characters")
