"""Batches as tables: columns of the user's own, and Excel workbooks."""

import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from rolecall import InputError
from rolecall.client.batch_files import read_batch
from rolecall.client.batches import batch_of
from rolecall.config import Settings
from rolecall.documents.formats import reader
from rolecall.protocol.roles import BUILT_IN_CARDS


def specs(path):
    return [job.spec for job in batch_of(read_batch(path), {"key": "k"}, None, Settings(), BUILT_IN_CARDS)]


@pytest.fixture
def text_file(tmp_path):
    def save(text, name="b.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    """Saves sheets of rows. `edit` replaces bytes in the XML, for what openpyxl cannot write."""

    def save(edit=(b"", b""), hidden=(), **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "draft")
        with zipfile.ZipFile(tmp_path / "draft") as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
            for name in old.namelist():
                new.writestr(name, old.read(name).replace(*edit))
        return tmp_path / "b.xlsx"

    return save


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.csv", "Notes,goal,mode,notes\nask Ann,Fix a,team,#N/A\n"),
        ("b.csv", "Goal,Ship it\ngoal,mode,notes\nFix a,team,x\ngoal,mode,notes\n"),
        ("b.txt", "\ngoal,mode,notes\nFix a,team,x\n"),
        ("b.jsonl", '{"goal": "Fix a", "mode": "team", "notes": {"a": 1}}'),
    ],
)
def test_a_column_of_the_users_own_is_named_and_changes_no_job_or_key(text_file, caplog, name, text):
    assert specs(text_file(text, name)) == specs(text_file("goal,mode\nFix a,team\n"))
    assert caplog.messages == ["Ignored, since they are not job options: notes."]


@pytest.mark.parametrize("column", ["id", "owner", "status", "date", "code", "title", "cost", "url", "备注"])
def test_usual_columns_are_not_taken_for_misspelt_options(text_file, column):
    assert specs(text_file(f"goal,{column}\nFix a,1\n"))[0].goal == "Fix a"


@pytest.mark.parametrize(
    ("column", "option"),
    [
        ("max_cots", "max_cost"),
        ("MaxTokens", "max_tokens"),
        ("mdoe", "mode"),
        ("tests", "test"),
        ("Repository", "repo"),
        ("Deadline (minutes)", "deadline"),
    ],
)
def test_a_misspelt_option_is_refused_with_a_suggestion(text_file, column, option):
    with pytest.raises(InputError, match=f"in row 2 is not a job option. Did you mean {option}\\?"):
        specs(text_file(f"goal,{column}\nFix a,1\n"))


@pytest.mark.parametrize("written", ["1,250.25", "1.250,25", "1 250,25", "$1250.25", "１２５０.２５"])
def test_an_amount_is_read_as_spreadsheets_write_it(text_file, written):
    assert read_batch(text_file(f"goal;max_cost\nFix a;{written}\n"))[0].fields["max_cost"] == "1250.25"


def test_a_single_column_keeps_its_commas(text_file):
    assert specs(text_file("goal\nAllow 1,000 rows, please\n"))[0].goal == "Allow 1,000 rows, please"


def test_a_workbook_gives_the_same_rows_and_jobs_as_its_csv(workbook, text_file):
    rows = [
        ["Backlog"],
        [],
        [None, "Goal", "Max tokens", "panel", "key", "deadline", "notes"],
        [None, "修复 it,\nnow", 10000.0, True, date(2026, 3, 4), 0.1 + 0.2, datetime(2026, 3, 4, 5, 6)],
        [],
        [None, 42, None, False, 7],
    ]
    book = workbook(About=[["Read me"]], Done=[["goal"], ["Old"]], Jobs=rows, hidden=["Done"])
    csv = text_file(
        "Backlog\n\n,Goal,Max tokens,panel,key,deadline,notes\n"
        ',"修复 it,\nnow",10000,TRUE,2026-03-04,0.3,2026-03-04 05:06:00\n\n,42,,FALSE,7\n'
    )
    assert read_batch(book) == read_batch(csv)
    assert [(job.goal, job.panel, job.key) for job in specs(book)] == [
        ("修复 it,\nnow", True, "2026-03-04"),
        ("42", False, "7"),
    ]


def test_a_formula_gives_its_saved_value_and_is_not_run(workbook):
    rows = [["goal", "rounds"], ["Fix a", "=1+1"]]
    book = workbook(Jobs=rows, edit=(b"</f><v></v>", b"</f><v>3</v>"))
    assert read_batch(book)[0].fields == {"goal": "Fix a", "rounds": "3"}


def test_a_sheet_that_understates_its_size_loses_no_row(workbook):
    book = workbook(Jobs=[["goal"], ["a"], ["b"]], edit=(b'ref="A1:A3"', b'ref="A1:A2"'))
    assert [job.goal for job in specs(book)] == ["a", "b"]


@pytest.mark.parametrize(
    ("sheets", "names"),
    [
        ({"A": [["goal"], ["a"]], "B": [["goal"], ["b"]]}, "sheets A, B each have"),
        ({"A": [["title"], ["a"]]}, "column named goal"),
        ({"A": [["goal"], ["a", "b"]]}, "row 2 has a cell under no heading"),
        ({"A": [["goal", "max_cost"], ["a", "=1+1"]]}, "max_cost in row 2 is a formula with no value"),
        ({"A": [["goal", "max_cost"], ["a", "#REF!"]]}, "max_cost in row 2 .*#REF!"),
        ({"A": [["goal"], ["a"]], "edit": (b"</sheetData>", b"")}, "damaged"),
        ({"A": [["goal"], *[{"XFD": 1}] * 400]}, "limit of 2,000,000 cells"),
    ],
)
def test_an_ambiguous_or_damaged_workbook_is_refused_with_its_fault(workbook, sheets, names):
    with pytest.raises(InputError, match=names):
        read_batch(workbook(**sheets))


@pytest.mark.parametrize(
    ("raw", "names"),
    [(b"", "damaged"), (b"PK\3\4 cut", "damaged"), (bytes.fromhex("d0cf11e0a1b11ae1"), "encrypted")],
)
def test_a_file_that_is_no_open_workbook_is_refused(tmp_path, raw, names):
    (tmp_path / "b.xlsx").write_bytes(raw)
    with pytest.raises(InputError, match=names):
        read_batch(tmp_path / "b.xlsx")


@pytest.mark.parametrize("limit", ["MAX_XML_BYTES", "MAX_XML_TAGS"])
def test_a_workbook_that_is_too_large_is_not_parsed(workbook, monkeypatch, limit):
    book = workbook(A=[["goal"], ["a"]])
    monkeypatch.setattr(reader, limit, 100)
    monkeypatch.setattr(openpyxl, "load_workbook", None)
    with pytest.raises(InputError, match="limit of 100 "):
        read_batch(book)
