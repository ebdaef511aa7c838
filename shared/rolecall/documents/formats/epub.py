"""Reads an EPUB book, with a page for each section of its spine."""

import io
import posixpath
import re
import zipfile
from functools import partial
from typing import Any
from urllib.parse import unquote

from rolecall.documents.formats.plain import decoded
from rolecall.documents.formats.reader import Extract, Unreadable, raised

_BLOCKS: tuple[str, ...] = (
    "p",
    "div",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "li",
    "blockquote",
    "pre",
    "table",
    "dt",
    "dd",
)
_BLOCKS += ("section", "article", "aside", "header", "footer", "figure", "figcaption", "caption")
_AFTER = dict.fromkeys(_BLOCKS, "\n\n") | {"br": "\n", "tr": "\n", "td": " | ", "th": " | "}
_AFTER |= dict.fromkeys(("mn", "mi", "mo", "mrow"), " ")


def read(raw: bytes) -> Extract:
    from lxml import etree

    archive, parser = zipfile.ZipFile(io.BytesIO(raw)), etree.XMLParser(resolve_entities=False)

    def xml(name: str) -> Any:
        return etree.fromstring(archive.read(name), parser)

    path = xml("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    package = xml(path)
    files = {item.get("id"): _beside(path, item.get("href")) for item in package.iter("{*}item")}
    spine = [files[item.get("idref")] for item in package.iter("{*}itemref")]
    if "META-INF/encryption.xml" in archive.namelist():  # it may list only fonts
        locked = {
            unquote(each.get("URI")) for each in xml("META-INF/encryption.xml").iter("{*}CipherReference")
        }
        if locked.intersection(spine):
            raise Unreadable("it is encrypted by its seller")
    date = re.match(r"\d{4}(-\d\d){0,2}", package.findtext(".//{*}date") or "")
    extract = Extract(date=date[0] if date else None)
    for number, name in enumerate(spine, 1):
        title, text = _section(archive, name, extract)
        extract.add(text, f"section {number} ({title})" if title else f"section {number}")
    return extract


def _section(archive: zipfile.ZipFile, name: str, extract: Extract) -> tuple[str, str]:
    from lxml import etree, html

    markup = decoded(name, None, archive.read(name))
    # An HTML parser would take all that follows XHTML's <title/> for the title.
    markup = re.sub(r"<\?xml[^>]*>|<(?:title|script)\b[^<>]*/>", "", markup)
    page = html.document_fromstring(markup.strip() or "<p></p>")
    etree.strip_elements(page, "head", "script", "style", etree.Comment, with_tail=False)
    heading = next(page.iter("h1", "h2", "h3"), None)
    title = "" if heading is None else " ".join(heading.text_content().split())[:60]
    for element in page.iter():
        if element.tag == "img" and (source := _beside(name, element.get("src", ""))) in archive.NameToInfo:
            element.text = extract.image(partial(archive.read, source), element.get("alt"))
        if element.tag == "sup":
            element.text = "^" * (raised(element.text_content()) != element.text_content()) + (
                element.text or ""
            )
        elif element.tag in ("mfrac", "msup") and len(element) == 2:
            element[1].text = {"mfrac": "/", "msup": "^"}[element.tag] + (element[1].text or "")
        if element.tag != "pre" and element.text:
            element.text = re.sub(r"\s+", " ", element.text)
        element.tail = _AFTER.get(element.tag, "") + re.sub(r"\s+", " ", element.tail or "")
    return title, re.sub(r" *\n\s*\n *", "\n\n", page.text_content()).strip()


def _beside(path: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(link)))
