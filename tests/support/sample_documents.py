"""Files of each format for the tests to read."""

import base64
import io
import json
import zipfile
from datetime import datetime

import docx
import openpyxl
import pptx
import pypdf
import xlwt
from fpdf import FPDF
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

SCAN = object()
"""In place of a page's text: a picture."""

ARTICLE = """<!doctype html><html><head><title>Tide tables</title>
<meta property="article:published_time" content="2024-03-05T08:00:00Z"></head><body>
<nav><a href="/">Home</a> <a href="/shop">Subscribe now</a></nav>
<article><h1>Tide tables</h1>
<p>The harbour office has measured the tide every day for many years, and prints its tables each winter.</p>
<p>The spring tide reached 4.2 metres in March, which is the highest level that the office has recorded.</p>
<p>Boats that draw much water should wait for the flood before they cross the bar at the river mouth.</p>
</article><script>track("visitor")</script></body></html>"""


def pdf(*pages, password=None):
    writer = pypdf.PdfWriter()
    font = _dictionary(
        Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica")
    )
    for text in pages:
        page, content = writer.add_blank_page(612, 792), DecodedStreamObject()
        page[NameObject("/Resources")] = _dictionary(Font=_dictionary(F1=font))
        content.set_data(
            b"q 99 0 0 99 0 0 cm BI /W 2 /H 2 /BPC 8 /CS /G ID abcd\nEI Q"
            if text is SCAN
            else f"BT /F1 12 Tf 72 720 Td ({text}) Tj ET".encode()
        )
        page.replace_contents(content)
    writer.add_metadata({"/CreationDate": "D:20230401120000Z"})
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    writer.write(output := io.BytesIO())
    return output.getvalue()


def word(*paragraphs, row=()):
    file = docx.Document()
    file.core_properties.modified = datetime(2022, 6, 7)
    for text in paragraphs:
        file.add_paragraph(text)
    if row:
        for cell, text in zip(file.add_table(1, len(row)).rows[0].cells, row, strict=True):
            cell.text = text
    file.save(output := io.BytesIO())
    return output.getvalue()


def placed(*texts):
    """A PDF page with each (x, y, text) drawn in the order given."""
    file = FPDF(unit="pt")
    file.add_page()
    file.set_font("Helvetica", size=10)
    for x, y, text in texts:
        file.text(x, y, text)
    return bytes(file.output())


def picture(size=(40, 30), format="PNG"):
    Image.new("RGB", size, "red").save(output := io.BytesIO(), format)
    return output.getvalue()


def workbook(rows, percent_column=None):
    file = openpyxl.Workbook()
    file.active.title = "Sales"
    for row in rows:
        file.active.append(row)
    for cell in file.active[percent_column] if percent_column else ():
        cell.number_format = "0.0%"
    file.create_sheet("Drafts").sheet_state = "hidden"
    file.save(output := io.BytesIO())
    return output.getvalue()


def old_workbook(rows, percent_column):
    file = xlwt.Workbook()
    sheet, file.add_sheet("Drafts").visibility = file.add_sheet("Sales"), 1
    for number, row in enumerate(rows):
        for place, value in enumerate(row):
            style = (
                "0.0%"
                if place == percent_column
                else "YYYY-MM-DD"
                if isinstance(value, datetime)
                else "General"
            )
            sheet.write(number, place, value, xlwt.easyxf(num_format_str=style))
    file.save(output := io.BytesIO())
    return output.getvalue()


def deck():
    file = pptx.Presentation()
    first, second = (file.slides.add_slide(file.slide_layouts[5]) for _ in range(2))
    first.shapes.title.text, first.notes_slide.notes_text_frame.text = "The year", "Speak slowly."
    first.shapes.add_picture(io.BytesIO(picture()), 0, 0)
    table = second.shapes.add_table(1, 2, 0, 0, 100, 100).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Staff", "1,772"
    data = CategoryChartData()
    data.categories = ["North", "South"]
    data.add_series("Trips", [12.5, 30])
    second.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 0, 100, 100, data)
    file.save(output := io.BytesIO())
    return output.getvalue()


def zipped(files):
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return output.getvalue()


def book(**more):
    items = '<item id="b" href="b.xhtml"/><item id="a" href="text/a%20a.xhtml"/>'
    spine = '<spine><itemref idref="a"/><itemref idref="b"/></spine>'
    body = '<h1>Tides</h1><p>黄河\n<b>rises</b>.</p><img src="../p.png" alt="Map"/>'
    first = f"<html><head><title/></head><body>{body}</body></html>"
    files = {
        "META-INF/container.xml": '<container><rootfile full-path="book/all.opf"/></container>',
        "book/all.opf": f"<package><date>2020-05-06</date><manifest>{items}</manifest>{spine}</package>",
        "book/text/a a.xhtml": f'<?xml version="1.0" encoding="utf-8"?>{first}',
        "book/b.xhtml": "<table><tr><td>0</td><td>1,772</td></tr></table>",
        "book/p.png": picture(),
    }
    return zipped(files | {f"META-INF/{name}.xml": text for name, text in more.items()})


def notebook():
    drawn = {"image/png": base64.b64encode(picture()).decode(), "text/plain": ["<Figure>"]}
    outputs = [{"output_type": "stream", "text": ["4.2\n"]}, {"output_type": "display_data", "data": drawn}]
    cells = [{"source": ["# Tides\n", "In March."]}, {"source": "print(tide)", "outputs": outputs}]
    return json.dumps({"nbformat": 4, "cells": cells}).encode()


def _dictionary(**entries):
    return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})
