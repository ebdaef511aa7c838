"""Workbooks, decks, books, notebooks, equations, and the tables of a PDF."""

import tracemalloc
import zipfile
from datetime import datetime
from io import BytesIO

import pytest

from rolecall.documents.formats import extracted, parse
from rolecall.documents.formats.reader import OFFICE_CONTAINER, Unreadable
from rolecall.documents.formats.spreadsheets import shown
from support import sample_documents as samples

ROWS = [["Day", "Trips", "Late"], [], [datetime(2024, 3, 5), 1772, 0.072], ["=Total", 0.1, 1]]


def changed(raw, old, new):
    archive = zipfile.ZipFile(BytesIO(raw))
    return samples.zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


@pytest.mark.parametrize(
    "raw",
    [
        lambda: samples.workbook([*ROWS[:3], ["Total", 0.1, 1]], "C"),
        lambda: samples.old_workbook([*ROWS[:3], ["Total", 0.1, 1]], 2),
    ],
)
def test_a_workbook_is_read_by_sheet_as_it_is_shown(raw):
    document, [hidden] = parse("SALES.XLS", raw())
    assert document.pages == ("Day | Trips | Late\n2024-03-05 | 1772 | 7.2%\nTotal | 0.1 | 100%",)
    assert (document.places, hidden.name) == (("sheet Sales",), "sheet Drafts of SALES.XLS")


def test_a_formula_gives_its_saved_value_and_is_never_run():
    raw = samples.workbook([["Sum", "=1+1"]])
    document, lost = parse("a.xlsx", raw)
    assert (document.text, "saved with no value" in lost[0].reason) == ("Sum | #UNCALCULATED!", True)
    saved = changed(changed(raw, b"<v></v>", b"<v>7</v>"), b"<v/>", b"<v>7</v>")
    assert parse("a.xlsx", changed(saved, b"<v />", b"<v>7</v>"))[0].text == "Sum | 7"


def test_a_deck_is_read_by_slide_with_its_notes_tables_and_charts():
    document, lost = parse("a.pptx", samples.deck())
    assert (document.places, lost) == (("slide 1", "slide 2"), [])
    assert document.pages == (
        "The year\n\n[image 1: image.png]\n\nNotes: Speak slowly.",
        "Staff | 1,772\n\nChart\n\n| Trips\nNorth | 12.5\nSouth | 30",
    )


def test_a_book_is_read_in_the_order_of_its_spine():
    document, _ = parse("a.epub", samples.book())
    assert document.pages == ("Tides\n\n黄河 rises.\n\n[image 1: Map]", "0 | 1,772 |")
    assert (document.places, document.date) == (("section 1 (Tides)", "section 2"), "2020-05-06")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_notebook_is_read_by_cell_without_its_images_bytes(encoding):
    document, _ = parse("a.ipynb", samples.notebook().decode().encode(encoding))
    assert document.pages == ("# Tides\nIn March.", "print(tide)\n\nOutput:\n4.2\n[image 1]")
    assert document.places == ("cell 1", "cell 2")


@pytest.mark.parametrize(
    ("name", "raw"), [("a.pptx", samples.deck), ("a.epub", samples.book), ("a.ipynb", samples.notebook)]
)
def test_an_image_can_be_had_by_its_number(name, raw):
    assert [read() for read in extracted(name, raw()).images] == [samples.picture()]


def test_a_word_equation_is_written_on_one_line():
    def part(name, *inner):
        texts = (each if "<" in each else f"<m:r><m:t>{each}</m:t></m:r>" for each in inner)
        return f"<m:{name}>{''.join(texts)}</m:{name}>"

    root = part("rad", part("deg"), part("e", part("sSup", part("e", "b"), part("sup", "2")), "-4ac"))
    equation = part("oMath", "x=", part("f", part("num", "-b±", root), part("den", "2a")))
    raw = changed(samples.word("X"), b"<w:r><w:t>X</w:t></w:r>", equation.encode())
    assert parse("a.docx", raw)[0].text == "x=(-b±√(b^2-4ac))/(2a)"


@pytest.mark.parametrize("by_column", [False, True])
def test_a_pdfs_table_keeps_its_rows_and_gaps_in_whatever_order_it_is_drawn(by_column):
    rows = [["State", "Admin", "Hand", "Long"], ["Iowa", "0", "1,772", "1,796"], ["Ohio", "", "41 181", "7"]]
    cells = [
        (50 + 45 * x, 100 + 14 * y, text) for y, row in enumerate(rows) for x, text in enumerate(row) if text
    ]
    document, _ = parse("a.pdf", samples.placed(*(sorted(cells) if by_column else cells)))
    assert document.text == "\n".join(map(" | ".join, rows))


def test_a_superscript_does_not_join_the_number_before_it():
    power = (
        b'<w:r><w:t>10</w:t></w:r><w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>6</w:t></w:r>'
    )
    assert parse("a.docx", changed(samples.word("X"), b"<w:r><w:t>X</w:t></w:r>", power))[0].text == "10^6"
    assert "10^6" in parse("a.epub", changed(samples.book(), b"1,772", b"10<sup>6</sup>"))[0].text
    power = b'10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6'
    assert "10^6" in parse("a.pptx", changed(samples.deck(), b"1,772", power))[0].text


@pytest.mark.parametrize(
    ("style", "text"),
    [("[$R$-416] #,##0", "R$5"), ("[$CHF] 0", "5 CHF"), ('0.0"%"', "5%"), ("[$-409]0", "5"), ('"$"0', "$5")],
)
def test_a_cell_keeps_its_currency(style, text):
    assert shown(5, style) == text


def test_two_columns_of_prose_are_no_table():
    left = ["The harbour office has measured the", "tide every day for many years, and", "prints its tables."]
    right = ["Boats that draw much water should", "wait for the flood before they cross", "the bar."]
    lines = [
        (x, 100 + 12 * y, text) for x, column in ((50, left), (300, right)) for y, text in enumerate(column)
    ]
    assert parse("a.pdf", samples.placed(*lines))[0].text == "\n".join(left + right)


def test_a_table_too_long_for_text_is_kept_for_code_and_says_so():
    document, [lost] = parse("a.csv", b"day,trips\n" + b"2024-03-05,1772\n" * 700_000)
    assert (document.text.endswith("1772"), "only code can read it whole" in lost.reason) == (True, True)


LOCKED = '<encryption><CipherReference URI="book/b.xhtml"/></encryption>'


@pytest.mark.parametrize(
    ("name", "raw", "reason"),
    [
        ("a.xlsx", lambda: samples.workbook(ROWS)[:-300], "damaged"),
        ("a.xlsx", lambda: changed(samples.workbook(ROWS), b"</sheetData>", b""), "damaged"),
        ("a.xls", lambda: samples.old_workbook(ROWS, 2)[:1500], "damaged|encrypted"),
        ("a.pptx", lambda: changed(samples.deck(), b"</p:sld>", b""), "damaged"),
        ("a.pptx", lambda: OFFICE_CONTAINER + bytes(600), "encrypted"),
        ("a.pptx", lambda: b"", "damaged"),
        ("a.epub", lambda: samples.book(encryption=LOCKED), "encrypted"),
        ("a.ipynb", lambda: samples.notebook()[:-20], "damaged"),
        ("a.ipynb", lambda: b"{}", "no notebook"),
        ("a.zip", lambda: samples.zipped({"a.txt": "A."}), "archive"),
        ("a.xlsx", lambda: samples.workbook([{"XFD": 1}] * 400), "2,000,000 cells"),
    ],
)
def test_what_cannot_be_read_says_why(name, raw, reason):
    with pytest.raises(Unreadable, match=reason):
        parse(name, raw())


@pytest.mark.parametrize("member", ["xl/workbook.xml", "ppt/presentation.xml"])
def test_an_oversized_file_is_refused_in_little_memory(member):
    raw = samples.zipped({member: b"<a/>" * 5_000_000})
    tracemalloc.start()
    with pytest.raises(Unreadable, match="XML tags"):
        parse("a", raw)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * 2**20
