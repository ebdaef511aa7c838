"""Reads a PowerPoint deck: each slide's text, tables, charts' numbers and notes."""

import io
import zipfile
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rolecall.documents.formats import equations
from rolecall.documents.formats.reader import MAX_PAGES, Extract, check_size, day_of, raised, row_of
from rolecall.documents.formats.spreadsheets import shown

_TEXT = "{http://schemas.openxmlformats.org/drawingml/2006/main}t"
_UNREAD = {"oleObject": "the embedded objects", "package": "the embedded objects", "comments": "the comments"}
_UNREAD |= {"video": "the videos", "audio": "the sounds", "chartEx": "the newer kinds of chart"}


def read(raw: bytes) -> Extract:
    from pptx import Presentation

    deck = Presentation(io.BytesIO(raw))
    check_size(len(deck.slides), MAX_PAGES, "slides")
    is_dated = "docProps/core.xml" in zipfile.ZipFile(io.BytesIO(raw)).namelist()
    extract = Extract(date=day_of(deck.core_properties.modified) if is_dated else None)
    for number, slide in enumerate(deck.slides, 1):
        for run in slide.element.xpath(".//a:r[a:rPr/@baseline > 0]"):
            run.text = raised(run.text)
        texts = [*_shapes(slide.shapes, slide, extract), *_beside_shapes(slide, extract)]
        hidden = " (hidden)" if slide.element.get("show") in ("0", "false") else ""
        extract.add("\n\n".join(filter(str.strip, texts)).replace("\v", "\n"), f"slide {number}{hidden}")
    return extract


def _shapes(shapes: Any, slide: Any, extract: Extract) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes, slide, extract)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield "\n".join(row_of([cell.text for cell in row.cells]) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart, extract)
        for link in [] if hasattr(shape, "shapes") else shape.element.xpath(".//a:blip/@r:embed"):
            about = "".join(shape.element.xpath(".//p:cNvPr/@descr"))
            yield extract.image(lambda link=link: slide.part.related_part(link).blob, about)  # type: ignore[misc]


def _chart(chart: Any, extract: Extract) -> Iterator[str]:
    """Yields the numbers that the chart was saved with, as tables."""
    from openpyxl.utils.datetime import from_excel
    from pptx.chart.plot import XyPlot

    yield f"Chart: {chart.chart_title.text_frame.text}" if chart.has_title else "Chart"
    try:
        plots = list(chart.plots)
    except ValueError:  # python-pptx knows only the usual kinds
        plots = []
    tabular = [plot for plot in plots if not isinstance(plot, XyPlot) and plot.categories]
    if not plots or len(tabular) < len(plots):
        extract.lose("a chart", "the numbers of scatter, bubble, stock and 3D charts are not read")
    for plot in tabular:
        styles = ["".join(each._element.xpath("c:val//c:formatCode/text()")) for each in plot.series]
        columns = [
            ["" if value is None else shown(value, style) for value in each.values]
            for each, style in zip(plot.series, styles, strict=True)
        ]
        labels = [" ".join(each) for each in plot.categories.flattened_labels]
        if "yy" in "".join(plot._element.xpath(".//c:cat//c:formatCode/text()")):
            labels = [f"{from_excel(float(each)):%Y-%m-%d}" if each else "" for each in labels]
        rows = [["", *(each.name for each in plot.series)], *zip_longest(labels, *columns, fillvalue="")]
        yield "\n".join(row_of(list(row)) for row in rows)


def _beside_shapes(slide: Any, extract: Extract) -> Iterator[str]:
    from pptx.oxml import parse_xml

    # python-pptx leaves out a shape that holds an equation.
    for choice in slide.element.iter("{*}Choice"):
        pieces = choice.iter(_TEXT, equations.TAG)
        yield "".join(each.text or "" if each.tag == _TEXT else equations.linear(each) for each in pieces)
    for link in slide.part.rels.values():
        kind = link.reltype.rpartition("/")[2]
        if kind == "diagramData":  # SmartArt
            yield "\n".join(each.text or "" for each in parse_xml(link.target_part.blob).iter(_TEXT))
        elif kind in _UNREAD:
            extract.lose(_UNREAD[kind], "that part of a deck is not read")
    if (
        slide.has_notes_slide
        and (notes := slide.notes_slide.notes_text_frame) is not None
        and notes.text.strip()
    ):
        yield f"Notes: {notes.text}"
