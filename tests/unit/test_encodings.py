"""Bytes become the text that was saved."""

import gzip
import random
from unittest.mock import Mock

import pytest

from rolecall.documents.formats import parse
from rolecall.text import decode, read_input_file
from rolecall_workers.workspace import Workspace

LEGACY = [
    ("Gebühr", "cp1252"),
    ("Fix the “café” bug – now", "cp1252"),
    ("Napraw błąd logowania", "cp1250"),
    ("Исправить ошибку входа", "cp1251"),
    ("研究", "gb18030"),
    ("goal\n修复登录错误\n", "gb18030"),
    ("ログイン画面を修正する", "shift_jis"),
    ("修復登入頁面的錯誤", "big5"),
    ("로그인 오류 수정", "euc_kr"),
]


@pytest.mark.parametrize(("text", "encoding"), LEGACY)
def test_a_legacy_encoding_is_read_and_the_guess_is_named(tmp_path, caplog, text, encoding):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_input_file(tmp_path / "a.txt", "batch") == text
    assert "save it as UTF-8" in caplog.text
    caplog.clear()
    assert parse("a.txt", text.encode(encoding))[0].text == text
    assert "Read a.txt as" in caplog.text


@pytest.mark.parametrize(
    ("text", "encoding", "declared"),
    [
        ("Café € 5", "cp1252", "iso-8859-1"),
        ("Błąd śledzenia", "iso8859-2", "iso-8859-2"),
        ("黄河镕", "gbk", "gb2312"),
        ("да", "koi8-r", "koi8-r"),
        ("Plain", "ascii", "shift_jis"),
        ("Gebühr", "utf-8", "iso-8859-1"),
        ("Gebühr", "utf-16", "iso-8859-1"),
        ("黄河很长。", "gb18030", "utf-8"),
        ("Gebühr", "cp1252", "no such charset"),
        ("Gebühr", "cp1252", "a\0"),
    ],
)
def test_a_page_is_read_whether_its_server_names_the_right_charset_or_not(text, encoding, declared):
    assert parse("page", text.encode(encoding), "text/plain", declared)[0].text == text


def test_a_projects_file_is_shown_in_its_encoding_and_checked_even_if_it_seems_binary():
    workspace = Mock(**{"history.repository.read": bytes})
    assert Workspace.text_of(workspace, "Gebühr".encode("cp1252")) == "Gebühr"
    assert "pytest.skip" in Workspace.searchable(workspace, b"pytest.skip()  # \1\1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    "text", ["", "a", "é", "研", "😀", "+ADw-a+AD4- ~{<:Ky2;S{#,NpJ)l6HK!#~}", "# coding: latin-1\nGebühr"]
)
def test_unicode_is_read_without_a_warning(caplog, text, encoding):
    assert decode(text.encode(encoding), "a.txt") == text
    assert not caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_letter_that_comes_after_a_megabyte_of_ascii_is_read(encoding):
    text = "Fix the parser of dates.\n" * 40_000 + "Gebühr"
    assert decode(text.encode(encoding))[-6:] == "Gebühr"


@pytest.mark.parametrize(
    "raw",
    [bytes(range(256)), bytes(99), random.Random(0).randbytes(5000), gzip.compress(b"a"), b"a" * 99 + b"\0"],
    ids=["every byte", "zeros", "random", "gzip", "one zero"],
)
def test_binary_is_not_text(raw):
    assert decode(raw) is None
