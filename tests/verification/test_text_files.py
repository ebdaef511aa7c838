"""Files keep their encoding, byte order mark and line ends through read, search, edit and write."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall.config import Settings
from rolecall.files.readable_diffs import readable_diff
from rolecall.files.repository import Repository
from rolecall.files.text_files import TextFile
from rolecall.keys import is_secret
from rolecall.services import Services
from rolecall.terminal_output import last_state
from support.cluster import KEY
from support.model_server import call
from support.scripts import asked, git, plan, project, script, shell, task, write

FORMATS = {
    "western.c": (b"", "cp1252", "\r\n", "café crème"),
    "latin.c": (b"", "latin-1", "\n", "Größe der Gebühr"),
    "chinese.c": (b"", "gbk", "\n", "计算总数"),
    "japanese.c": (b"", "shift_jis", "\r\n", "合計を計算する"),
    "little.c": (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n", "Straße"),
    "big.c": (codecs.BOM_UTF16_BE, "utf-16-be", "\n", "Привет"),
    "wide.c": (codecs.BOM_UTF32_LE, "utf-32-le", "\n", "señal"),
    "marked.c": (codecs.BOM_UTF8, "utf-8", "\r\n", "ÉTÉ"),
    "mac.c": (b"", "utf-8", "\r", "naïve"),
}


def source(name, second="int total;"):
    return f"// {FORMATS[name][3]}\n{second}\nint end;\n"


def saved(name, text):
    mark, encoding, line_end, _ = FORMATS[name]
    return mark + text.replace("\n", line_end).encode(encoding)


def results(model, task_id="main"):
    return [request.last for request in asked(model, task_id)][1:]


def test_each_format_is_read_searched_edited_reviewed_and_applied(run, model, tmp_path):
    repo = project(tmp_path, {name: saved(name, source(name)) for name in FORMATS})
    added = {name: f"long total; // {words}" for name, (*_, words) in FORMATS.items()}
    model.respond = script(
        fix=[
            call("search_files", pattern="total;$"),
            call("search_files", pattern="(?i)^// (CAFÉ|привет|été|计算)"),
            *(call("read_file", path=name) for name in FORMATS),
            *(
                call("edit_file", path=name, old="int total;\nint", new=f"{added[name]}\nint")
                for name in FORMATS
            ),
            call("edit_file", path="latin.c", old="end", new="終"),
        ]
    )
    job, _ = run(repo=repo, plan=plan(task("fix", "developer"), task("look", "reviewer", "fix")))
    at_end, any_case, *read, refused = results(model, "fix")
    assert at_end.splitlines() == [f"{name}:2:int total;" for name in sorted(FORMATS)]
    assert [line.split(":")[0] for line in any_case.splitlines()] == [
        "big.c",
        "chinese.c",
        "marked.c",
        "western.c",
    ]
    assert read[: len(FORMATS)] == [source(name).rstrip() for name in FORMATS]
    assert "latin.c is in cp1252, which has no '終'" in refused
    git(repo, "switch", "-q", job.apply())
    for name, line in added.items():
        assert (repo / name).read_bytes() == saved(name, source(name, line))
        assert line in asked(model, "look")[0].last
        assert line in job.diff_text()
    assert "Bin" not in job.report()


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_that_is_written_whole_keeps_its_format(name):
    new = source(name, f"// {FORMATS[name][3]}!")
    assert TextFile.of(saved(name, source(name))).rewritten(new) == saved(name, new)


@pytest.mark.parametrize(
    ("start", "encoding"),
    [
        ("x = 1\n", "utf-8"),
        ("#!/bin/python\n# -*- coding: latin-1 -*-\n", "latin-1"),
        ('<?xml version="1.0" encoding="windows-1252"?>\n', "cp1252"),
        ('<?xml version="1.0" encoding="UTF-16"?>\n', "utf-8"),
        ("# coding: rot13\n", "utf-8"),
        ("x = '<meta charset=latin-1>'\n", "utf-8"),
    ],
)
def test_an_ascii_file_gets_its_first_accent_in_utf_8_unless_it_declares_otherwise(start, encoding):
    assert TextFile.of(start.encode()).rewritten(f"{start}é") == f"{start}é".encode(encoding)


def test_a_character_with_two_codes_keeps_the_one_that_it_had():
    first = "// 合計を計算する ".encode("cp932") + b"\x87\x90\n"
    assert first.decode("cp932").encode("cp932") != first
    file = TextFile.of(first + b"int a;\n", "cp932")
    assert file.edited(file.plain.index("int"), len(file.plain), "long a;\n") == first + b"long a;\n"


@given(st.lists(st.sampled_from(["a\n", "a\r\n", "b\n", "b\r\n", "\n", "\r\n"]), min_size=1), st.data())
def test_mixed_line_ends_stay_where_they_are(lines, data):
    file = TextFile.of(raw := "".join(lines).encode())
    assert file.rewritten(file.plain) == raw
    row = data.draw(st.integers(0, len(lines) - 1))
    start = len("".join(lines[:row]).replace("\r", ""))
    end = lines[row].lstrip("ab")
    assert file.edited(start, start, "new\n") == "".join([*lines[:row], f"new{end}", *lines[row:]]).encode()


def test_a_diff_says_that_a_file_was_converted_and_shows_a_rename_as_one(tmp_path):
    repository, text = Repository.create(tmp_path), source("western.c")

    def commit(**files):
        return repository.commit([], {name: repository.write("100644", raw) for name, raw in files.items()})

    old, new = commit(a=text.encode("cp1252"), b=b"moved\n"), commit(a=text.encode(), c=b"moved\n")
    diff = readable_diff(repository, old, new)
    assert diff.startswith("[a was cp1252, and is now utf-8.]\n")
    assert "rename from b\nrename to c\n" in diff


def test_long_lines_ignored_folders_keys_and_progress_bars(run, model, tmp_path):
    files = {
        ".gitignore": "dist/\nbuild/\n",
        "dist/old.js": "x",
        "long.js": f"{'a' * 5000}needle{'b' * 5000}\n",
        "key.txt": f"key = {KEY}\n",
    }
    model.respond = script(
        main=[
            call("search_files", pattern="needle"),
            call("list_files", path="dist"),
            call("read_file", path="dist/old.js"),
            call("list_files", path="nowhere"),
            shell(r"mkdir -p build/x; echo made > build/x/y.js; printf ' 10%%\r 50%%\r100%%\r\ndone'"),
            call("list_files", path="build"),
            call("search_files", pattern="made", path="build"),
            write("key.txt", "key = [key]\nmore\n"),
        ]
    )
    job, _ = run(repo=project(tmp_path, files), role="developer")
    found, ignored, unread, missing, bar, listed, built, hidden = results(model)
    assert found == f"long.js:1:…{'a' * 100}needle{'b' * 194}…"
    assert "Git ignores dist." in ignored
    assert "Git ignores dist/old.js." in unread
    assert missing == "There is no file or folder nowhere."
    assert bar == "Exit status 0.\n100%\ndone"
    assert (listed, built) == ("build/x/y.js", "build/x/y.js:1:made")
    assert "hides a key" in hidden
    assert not job.diff()


def test_a_dummy_key_is_not_blanked_out_of_source_code(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "lm-studio")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert Services(Settings()).redact(f'api_key="lm-studio" {KEY}') == 'api_key="lm-studio" [key]'
    assert not any(map(is_secret, ["not-needed", "sk-no-key-required", "EMPTY", "YOUR_API_KEY"]))
    assert all(map(is_secret, ["correct-horse", "sk-local-8f3a", "token-abc123"]))


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("a\r\nb\r\n", "a\nb\n"),
        ("1%\r99%\r100%\ndone", "100%\ndone"),
        ("a long start\r\x1b[Kend\r", "end"),
        ("1\x1b[1G2\x1b[2K\x1b[1G\x1b[32mok\x1b[0m", "ok"),
        ("a 1%\nb 1%\n\x1b[2Aa 9%\nb 9%\n", "a 9%\nb 9%\n"),
        ("at 10%\b\b\b99%", "at 99%"),
        ("\x1b[99A\b\bx", "x"),
    ],
)
def test_a_progress_bar_shows_its_last_state(output, shown):
    assert last_state(output) == shown
