"""Reads a Word file, as its tracked changes leave it."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from rolecall.documents.formats import equations
from rolecall.documents.formats.reader import Extract, day_of, raised

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_EMBEDDED = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}embed"
_AFTER = {"p": "\n\n", "tr": "\n", "tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = ("}del", "}moveFrom", "}Fallback", "}pPr")
_UNREAD = {"/chart": "the charts", "/diagramData": "the SmartArt", "/oleObject": "the embedded objects"}
_UNREAD |= {"/comments": "the comments"}


def read(raw: bytes) -> Extract:
    import docx
    from docx.oxml import parse_xml

    file = docx.Document(io.BytesIO(raw))
    # Without that part, python-docx says "today".
    is_dated = "docProps/core.xml" in zipfile.ZipFile(io.BytesIO(raw)).namelist()
    extract = Extract(
        date=day_of(file.core_properties.modified or file.core_properties.created) if is_dated else None
    )
    parts: list[tuple[Any, Any]] = [(file.element.body, file.part)]
    for link in file.part.rels.values():
        kind = link.reltype[link.reltype.rfind("/") :]
        if kind in ("/footnotes", "/endnotes"):
            parts.append((parse_xml(link.target_part.blob), link.target_part))
        elif kind in _UNREAD:
            extract.lose(_UNREAD[kind], "that part of a Word file is not read")
    extract.add("".join(piece for element, part in parts for piece in _text(element, part, extract)).strip())
    return extract


def _text(element: Any, part: Any, extract: Extract) -> Iterator[str]:
    """Yields all text. python-docx's `text` omits tracked insertions, content controls and text boxes."""
    for child in element.iterchildren("*"):
        if child.tag == f"{_WORD}t":
            style = element.find(f"{_WORD}rPr/{_WORD}vertAlign")
            is_raised = style is not None and style.get(f"{_WORD}val") == "superscript"
            yield raised(child.text or "") if is_raised else child.text or ""
        elif child.tag == f"{_WORD}tc":
            yield " ".join("".join(_text(child, part, extract)).split()) + " | "
        elif child.tag == equations.TAG:
            yield equations.linear(child)
        elif child.tag.endswith("}blip") and (image := part.related_parts.get(child.get(_EMBEDDED))):
            about = child.xpath("ancestor::*/*[local-name() = 'docPr']/@descr")
            yield extract.image(lambda image=image: image.blob, about[-1] if about else None)  # type: ignore[misc]
        elif not child.tag.endswith(_UNSEEN):
            yield from _text(child, part, extract)
            yield _AFTER.get(child.tag.removeprefix(_WORD), "")
