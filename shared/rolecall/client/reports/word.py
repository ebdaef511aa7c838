"""A report as a Word file, with real headings, tables and charts."""

import io
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import docx
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Pt
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from rolecall.client.reports.charts import Chart, charts_of
from rolecall.markdown import Element

_INLINE = {"a", "span", "strong", "em", "s", "code", "br"}
_DRAWING = f"""<w:drawing {nsdecls("w", "wp", "a", "c", "r")}><wp:inline>
<wp:extent cx="{{width}}" cy="{{height}}"/><wp:docPr id="{{id}}" name="Chart {{id}}"/>
<a:graphic><a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/chart">
<c:chart r:id="{{link}}"/></a:graphicData></a:graphic></wp:inline></w:drawing>"""


def word_of(report: Element, draws_charts: bool) -> bytes:
    writer = _Writer(draws_charts)
    writer.blocks(report)
    about = writer.file.core_properties
    about.title, about.author, about.comments = next(report.all("h1")).text[:255], "Rolecall", ""
    about.created = about.modified = datetime.now(UTC)
    writer.file.save(output := io.BytesIO())
    return output.getvalue()


class _Writer:
    def __init__(self, draws_charts: bool) -> None:
        self.file: Any = docx.Document()
        self._draws_charts = draws_charts

    def blocks(self, parent: Element, style: str | None = None, lead: str = "") -> None:
        for is_inline, children in groupby(
            parent.children, lambda each: isinstance(each, str) or each.tag in _INLINE
        ):
            if is_inline:
                _write(self.file.add_paragraph(lead, style), children)
                lead = ""
            for child in (child for child in children if isinstance(child, Element)):
                self._block(child, style, lead)
                lead = ""

    def _block(self, element: Element, style: str | None, lead: str) -> None:
        match element.tag:
            case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
                level = int(element.tag[1])
                self.file.add_heading(element.text, max(level - 1, 1) if self.file.paragraphs else 0)
            case "ul" | "ol":
                kind = "List Bullet" if element.tag == "ul" else "List"
                deeper = (
                    f"{kind} {3 if style[-1].isdigit() else 2}"
                    if style and style.startswith("List")
                    else kind
                )
                # Word's own numbering would run on from one list to the next.
                for number, item in enumerate(element.all("li"), int(element.attributes.get("start", 1))):
                    self.blocks(item, deeper, f"{number}. " * (element.tag == "ol"))
            case "pre":
                font = self.file.add_paragraph().add_run(element.text.rstrip()).font
                font.name, font.size = "Consolas", Pt(9)
            case "table":
                self._table(element)
            case _:
                self.blocks(element, "Quote" if element.tag == "blockquote" else style, lead)

    def _table(self, element: Element) -> None:
        rows = [list(row.all("th", "td")) for row in element.all("tr")]
        table = self.file.add_table(0, len(rows[0]), "Light List Accent 1")
        for row in rows:
            for cell, written in zip(row, table.add_row().cells, strict=False):
                _write(written.paragraphs[0], cell.children)
        self.file.add_paragraph()
        for chart in charts_of(element) if self._draws_charts else ():
            self._chart(chart)

    def _chart(self, chart: Chart) -> None:
        """Word's charts have PowerPoint's XML. With no workbook behind one, no label is a formula."""
        data: Any = CategoryChartData()  # type: ignore[no-untyped-call]
        data.categories = [bar.label for bar in reversed(chart.bars)]  # the first bar is drawn lowest
        data.add_series(chart.title, [bar.amount for bar in reversed(chart.bars)])
        main, content = self.file.part, data.xml_bytes(XL_CHART_TYPE.BAR_CLUSTERED)
        name = main.package.next_partname("/word/charts/chart%d.xml")
        link = main.relate_to(
            Part(name, CONTENT_TYPE.DML_CHART, content, main.package), RELATIONSHIP_TYPE.CHART
        )
        size = {"width": Inches(6), "height": Inches(1.2 + 0.25 * len(chart.bars))}
        self.file.add_paragraph().add_run().element.append(
            parse_xml(_DRAWING.format(id=main.next_id, link=link, **size))
        )


def _write(paragraph: Any, children: Iterable[Element | str], tags: frozenset[str] = frozenset()) -> None:
    for child in children:
        if isinstance(child, str):
            font = paragraph.add_run(child).font
            font.bold, font.italic, font.strike = (
                ("strong" in tags or None),
                ("em" in tags or None),
                ("s" in tags or None),
            )
            font.name = "Consolas" if "code" in tags else None
            continue
        _write(paragraph, child.children or ["\n" * (child.tag == "br")], tags | {child.tag})
        if (address := child.attributes.get("href")) and address != child.text:
            paragraph.add_run(f" ({address})")
