"""Reads text, HTML, and an image that stands alone."""

import logging
import re
import warnings

from rolecall.documents.formats.reader import MAX_CHARACTERS, Extract, Unreadable, too_large
from rolecall.errors import Feedback
from rolecall.images import for_a_model
from rolecall.text import decode, printable

MAX_HTML_BYTES = 10 * 2**20
START_OF_A_LONG_TABLE = 100_000

_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")
_FRONT_MATTER_DATE = re.compile(r"---\n(?:(?!---).*\n){0,40}?date: *[\"']?(\d{4}-\d\d-\d\d)")


def read_text(name: str, charset: str | None, raw: bytes) -> Extract:
    text = decoded(name, charset, raw)
    dated = _FRONT_MATTER_DATE.match(text)
    extract = Extract(date=dated[1] if dated else None, is_text=True)
    if len(text) > MAX_CHARACTERS and name.lower().endswith(_TABLES):
        text, extract.is_text = text[:START_OF_A_LONG_TABLE].rpartition("\n")[0], False
        extract.lose("all but the start", "it is too long to search or quote, so only code can read it whole")
    extract.add(text)
    return extract


def read_html(name: str, charset: str | None, raw: bytes) -> Extract:
    if len(raw) > MAX_HTML_BYTES:
        raise too_large(MAX_HTML_BYTES)
    warnings.filterwarnings("ignore", "SOCKS support")  # trafilatura's downloader is not used
    import trafilatura

    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    html = decoded(name, charset, raw)
    if "<html" not in html[:4096].lower():  # trafilatura takes a fragment for no HTML at all
        html = f"<html><body>{html}</body></html>"
    text = trafilatura.extract(html, favor_recall=True, include_comments=False) or trafilatura.html2txt(html)
    # The extensive search makes a date of any year that it finds, such as a copyright's.
    about = trafilatura.extract_metadata(html, extensive=False)
    extract = Extract(date=about.date)
    extract.add(f"{about.title}\n{text}" if text and about.title and about.title not in text else text)
    return extract


def read_image(raw: bytes) -> Extract:
    try:
        for_a_model(raw)
    except Feedback as problem:
        raise Unreadable(f"it is an image that is {problem}") from None
    extract = Extract()
    extract.add(extract.image(lambda: raw))
    return extract


def decoded(name: str, charset: str | None, raw: bytes) -> str:
    if (text := decode(raw, printable(name), charset)) is None:
        raise Unreadable("it is not text, nor in any format that is read")
    return text.replace("\r\n", "\n").replace("\r", "\n")
