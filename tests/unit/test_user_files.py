"""Batches, plans and settings, as people really save them."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall import InputError
from rolecall.client.batch_files import read_batch
from rolecall.client.batches import batch_of
from rolecall.client.plan_files import as_yaml, read_plan
from rolecall.client.submissions import seconds_of
from rolecall.config import Settings, load_settings
from rolecall.protocol.roles import BUILT_IN_CARDS
from rolecall.protocol.schedules import next_time
from rolecall.text import clip, printable

ROWS = [{"goal": "修复 it, now", "max_tokens": "10000"}, {"goal": 'Say "hi"\ntwice'}]
CSV = 'goal,max_tokens\n"修复 it, now",10000\n"Say ""hi""\ntwice",\n'
SAVED = {
    "clean": lambda text: text.encode(),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "GB18030": lambda text: text.encode("gb18030"),
    "blank lines": lambda text: f"\n{text}\n\n".encode(),
}
# These samples have two Chinese characters among much ASCII, which is too little to tell GB18030 by.
TOO_LITTLE_CHINESE = ("Backlog for May", "sep=;", '{"goal"', "Tasks:")


def is_misread(path, text):
    return text.startswith(TOO_LITTLE_CHINESE) and path.read_bytes() == SAVED["GB18030"](text)


@pytest.fixture(params=SAVED)
def saved(request, tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(SAVED[request.param](text))
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.csv", CSV),
        ("b.txt", CSV),
        (
            "b.csv",
            'Backlog for May,\n,\n Goal , Max Tokens,\n"修复 it, now","10,000",\n,,\n"Say ""hi""\ntwice",,\n',
        ),
        ("b.csv", 'sep=;\nGOAL;max-tokens\n修复 it, now;10.000\n"Say ""hi""\ntwice";\n'),
        ("b.tsv", 'goal\tmax_tokens\n修复 it, now\t10000\n"Say ""hi""\ntwice"\n'),
        ("b.jsonl", "\n\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)),
        ("b.json", json.dumps(ROWS, indent=2)),
    ],
)
def test_a_batch_reads_the_same_however_it_was_saved_or_warns(saved, caplog, name, text):
    file = saved(name, text)
    rows = [row.fields for row in read_batch(file)]
    if is_misread(file, text):
        assert rows != ROWS and rows[1:] == ROWS[1:]
        assert f"Read {file} as " in caplog.text and "save it as UTF-8" in caplog.text
    else:
        assert rows == ROWS


def test_plain_lines_are_goals(saved):
    assert [row.fields["goal"] for row in read_batch(saved("b.txt", "修复 a, b; c\n\nSecond goal\n"))] == [
        "修复 a, b; c",
        "Second goal",
    ]


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("b.csv", "title,body\na,b\n", "column named goal"),
        ("b.csv", "goal,max_cost\nFix a,#DIV/0!\n", "max_cost in row 2 is a formula with no value"),
        ("b.yaml", "- goal: Fix a\n", "cannot be YAML"),
        ("b.csv", "goal,mode,Mode\na,b,c\n", "more than one column named mode"),
        ("b.csv", "goal,mode\nFix a, b,team\n", "row 2 has a cell under no heading"),
        ("b.csv", 'goal,mode\n"never closed,team\n', "not valid CSV"),
        ("b.jsonl", '{"goal": "a"}\n{"goal": \n', "line 2"),
        ("b.csv", "goal,max_cost\nFix a,1\nTotal,1\n", "row 3 looks like a total"),
        ("b.jsonl", "7\n", "line 1 is not an object"),
    ],
)
def test_an_ambiguous_batch_is_refused_with_its_fault(tmp_path, name, text, names):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=names):
        read_batch(tmp_path / name)


def test_a_plan_reads_the_same_however_it_was_saved_or_warns(saved, caplog):
    text = (
        "Tasks:\n- {id: no, Role: Researcher, instruction: 研究}\n-"
        " {id: 2, role: reviewer, instruction: 2026-01-01, needs: no}\n"
    )
    file = saved("p.yaml", text)
    plan = read_plan(file, BUILT_IN_CARDS, {})
    if is_misread(file, text):
        assert plan.tasks[0].instruction != "研究"
        assert f"Read {file} as " in caplog.text and "save it as UTF-8" in caplog.text
        return
    assert [(task.id, task.role, task.instruction, task.needs) for task in plan.tasks] == [
        ("no", "researcher", "研究", ()),
        ("2", "reviewer", "2026-01-01", ("no",)),
    ]
    assert read_plan(saved("again.yaml", as_yaml(plan)), BUILT_IN_CARDS, {}) == plan


def step(name, *needs, role="researcher"):
    return {"id": name, "role": role, "instruction": "Go.", "needs": needs}


@pytest.mark.parametrize(
    ("tasks", "names"),
    [
        ([step("a", "b"), step("b", "a")], "cycle: a -> b -> a"),
        ([step("a", role="wizard")], "wizard in a"),
        ([step("a", "ghost")], "ghost in a"),
        ([step("twin"), step("twin")], "more than once: twin"),
        ([step("plan"), step("_mine")], "reserved.*plan, _mine"),
        ([step("a/b")], "a/b"),
        ([step(f"t{number}") for number in range(1001)], "1001 tasks, and the limit is 1000"),
        ([{"id": "a", "role": "tester"}], "a has neither an instruction nor a tool"),
        ([step("a") | {"tool": "read_file", "args": {"path": "{{typo}}"}}], "typo.. in a"),
        ([], "no tasks"),
    ],
)
def test_a_plan_that_cannot_run_is_refused_with_the_offending_names(tasks, names):
    with pytest.raises(InputError, match=names):
        read_plan({"tasks": tasks}, BUILT_IN_CARDS, {})


def test_a_plan_whose_aliases_explode_is_refused(tmp_path):
    levels = ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 60))]
    (tmp_path / "p.yaml").write_text("\n".join(levels))
    with pytest.raises(InputError, match="aliases"):
        read_plan(tmp_path / "p.yaml", BUILT_IN_CARDS, {})


def test_settings_read_the_same_however_they_were_saved_and_the_environment_wins(saved):
    file = saved("s.toml", 'model = "openai:a"\nsandbox = "none"\n[roles."分析"]\nprompt = "分析。"\n')
    settings = load_settings(file, {"ROLECALL_MODEL": "openai:b"})
    assert (settings.model, settings.sandbox, settings.roles["分析"].prompt) == ("openai:b", "none", "分析。")


@pytest.mark.parametrize(
    ("duration", "seconds"), [("90", 90), (1.5, 1.5), ("15m", 900), ("1H 30m", 5400), ("2d", 172_800)]
)
def test_durations(duration, seconds):
    assert seconds_of(duration, "It") == seconds


def test_a_daily_time_keeps_to_the_wall_clock_across_a_change_of_season():
    saturday_seven = 1_774_677_600  # 2026-03-28 07:00 in Paris, the day before clocks go forward
    assert next_time("0 7 * * *", "Europe/Paris", saturday_seven) - saturday_seven == 23 * 3600


@given(st.text(st.characters() | st.sampled_from("\x1b[]\x07\x9b\ud800")))
def test_printable_text_has_nothing_that_a_terminal_obeys(text):
    assert not any(
        character < " " or "\x7f" <= character <= "\x9f"
        for character in printable(text).replace("\n", "").replace("\t", "")
    )
    printable(text).encode()


@given(st.text(max_size=300), st.integers(2, 100))
def test_clipped_text_keeps_its_start_and_its_end(text, limit):
    clipped = clip(text, limit)
    assert clipped.startswith(text[: limit // 2])
    assert clipped.endswith(text[-(limit // 2) :])
    assert len(clipped) <= limit + 40


def test_the_example_backlog_is_a_valid_batch():
    rows = read_batch(Path(__file__).parents[2] / "examples/backlog.csv")
    jobs = batch_of(rows, {}, None, Settings(), BUILT_IN_CARDS)
    assert [(job.spec.mode, job.spec.priority) for job in jobs] == [("team", 1), ("team", 0), ("react", -1)]


def test_a_plain_line_that_looks_like_a_header_loses_no_goal(tmp_path):
    goals = ["Define the scope, goal, and risks", "Goal", "Ship it"]
    (tmp_path / "b.txt").write_text("\n".join(["```", *goals, "```"]))
    assert [row.fields["goal"] for row in read_batch(tmp_path / "b.txt")] == goals
