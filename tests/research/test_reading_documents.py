import io
import os
import subprocess
import sys
import zipfile

import pytest

from rolecall.documents import Document, Skip, read_documents
from rolecall.documents.formats import reader
from rolecall.errors import InputError
from support.sample_documents import ARTICLE, SCAN, pdf, word
from support.scripts import project


def read(folder, files):
    return list(read_documents([str(project(folder, files, commit=False))]))


def rezipped(raw, old, new):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(raw)) as source, zipfile.ZipFile(output, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return output.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_text_is_read_as_people_save_it(tmp_path, encoding):
    found = read(tmp_path, {"笔记/河.txt": "黄河很长。\r\nIt is long.".encode(encoding)})
    assert found == [Document(name="笔记/河.txt", pages=("黄河很长。\nIt is long.",))]


@pytest.mark.parametrize("password", [None, ""])
def test_a_pdf_keeps_its_pages_and_date(tmp_path, password):
    [found] = read(tmp_path, {"a.pdf": pdf("One.", "", "Three.", password=password)})
    assert (found.pages, found.paged, found.date) == (("One.", "", "Three."), True, "2023-04-01")


def test_the_scanned_pages_of_a_pdf_are_named(tmp_path):
    document, skip = read(tmp_path, {"a.pdf": pdf("One.", SCAN, SCAN)})
    assert document.pages[0] == "One."
    assert str(skip).startswith("Skipped pages 2, 3 of a.pdf: that part is scanned")


def test_a_word_file_is_read_with_its_tables_and_as_its_tracked_changes_leave_it(tmp_path):
    changes = (
        b"<w:ins><w:r><w:t>New.</w:t></w:r></w:ins><w:del><w:r><w:delText>Old.</w:delText></w:r></w:del>"
    )
    raw = rezipped(word("第一段。", "X", row=["Tide", "4.2"]), b"<w:r><w:t>X</w:t></w:r>", changes)
    [found] = read(tmp_path, {"a.docx": raw})
    assert (found.text, found.date) == ("第一段。\n\nNew.\n\nTide | 4.2 |", "2022-06-07")


def test_html_gives_its_main_text_and_date(tmp_path):
    [found] = read(tmp_path, {"a.html": ARTICLE})
    assert "The spring tide reached 4.2 metres" in found.text
    assert "Subscribe" not in found.text and "track(" not in found.text
    assert found.date == "2024-03-05"


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (
            '<html><head><meta charset="gb2312"></head><body><p>黄河很长。</p></body></html>'.encode("gbk"),
            "黄河很长。",
        ),
        (
            '<html><head><meta charset="iso-8859-1"></head><body>Café € 5</body></html>'.encode("cp1252"),
            "Café € 5",
        ),
        ("<p>A fragment, © 2019.</p>".encode("utf-16"), "A fragment, © 2019."),
    ],
)
def test_html_is_read_in_its_own_encoding_and_gets_no_invented_date(tmp_path, raw, text):
    assert read(tmp_path, {"a.htm": raw}) == [Document(name="a.htm", pages=(text,))]


def test_markdown_is_dated_by_its_front_matter(tmp_path):
    assert read(tmp_path, {"a.md": "---\ntitle: A\ndate: 2021-02-03\n---\nText."})[0].date == "2021-02-03"


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("locked.pdf", lambda: pdf("Secret.", password="key"), "encrypted"),
        ("scan.pdf", lambda: pdf(SCAN), "scanned"),
        ("cut.pdf", lambda: pdf("One.")[:200], "damaged"),
        ("false.pdf", lambda: b"Not a PDF.", "damaged"),
        ("locked.docx", lambda: bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600), "encrypted"),
        ("cut.docx", lambda: word("One.")[:900], "damaged"),
        ("blank.docx", word, "no text"),
        ("empty.txt", lambda: b" \n", "no text"),
        ("app.html", lambda: b"<html><body><script>go()</script></body></html>", "no text"),
        ("photo.png", lambda: b"\x89PNG\r\n\x1a\n\0\0", "image that is damaged"),
        ("a.bin", lambda: bytes(range(9)), "not text"),
        ("long.txt", lambda: b"a" * (reader.MAX_CHARACTERS + 1), "limit of 10,000,000 characters"),
    ],
)
def test_what_cannot_be_read_is_named_and_the_rest_is_read(tmp_path, name, content, reason):
    skip, document = read(tmp_path, {name: content(), "z.txt": "Fine."})
    assert isinstance(skip, Skip) and skip.name == name and reason in skip.reason
    assert document.text == "Fine."


def test_a_word_file_that_unpacks_to_too_much_is_not_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_UNPACKED_BYTES", 1000)
    assert "unpacks to more" in read(tmp_path, {"a.docx": word("One.")})[0].reason


def test_a_folder_gives_no_hidden_file_and_nothing_from_outside_it(tmp_path):
    folder = project(tmp_path / "docs", {".env": "KEY=1", ".git/config": "x", "a.txt": "A."}, commit=False)
    (tmp_path / "private.txt").write_text("Private.")
    (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    with (folder / "huge.txt").open("wb") as file:
        file.truncate(reader.MAX_BYTES + 1)
    document, *skips = read_documents([str(folder)])
    assert document.name == "a.txt"
    assert list(map(str, skips)) == [
        "Skipped huge.txt: it is larger than the limit of 64 MB.",
        "Skipped link.txt: it is a link that leads out of the folder.",
        "Skipped pipe: it is not an ordinary file.",
    ]


def test_each_document_has_a_name_of_its_own_and_is_read_once(tmp_path):
    project(tmp_path, {"old/a.txt": "Old.", "new/a.txt": "New."}, commit=False)
    found = read_documents([str(tmp_path / path) for path in ("old", "new", "old/a.txt")])
    assert [(each.name, each.text) for each in found] == [("a.txt", "Old."), ("new/a.txt", "New.")]


@pytest.mark.parametrize("name", ["missing", "nul\0"])
def test_a_missing_path_is_refused_before_anything_is_read(tmp_path, name):
    with pytest.raises(InputError, match="Cannot read the documents at"):
        read_documents([str(tmp_path), str(tmp_path / name)])


def test_importing_the_package_loads_no_parser():
    slow = {"pypdfium2", "pptx", "openpyxl", "PIL", "docx", "trafilatura", "httpx"}
    code = f"import sys, rolecall.documents; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
