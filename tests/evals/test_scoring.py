"""What is taken from a reply, how it is graded, and what is concluded from the grades."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall import Event, InputError
from rolecall.protocol.views import Measures, Usage
from rolecall_manager.cli.eval_table import comparison
from rolecall_manager.evals import answers, intervals, plain, published
from rolecall_manager.evals.cases import Case
from rolecall_manager.evals.job_events import working_seconds
from rolecall_manager.evals.records import Arm, Grade, JobOutput, RunLimits, Trial
from rolecall_manager.evals.replies import files_in
from rolecall_manager.evals.report import report_of
from rolecall_manager.evals.results import Results
from support.benchmark_rows import human_eval, mbpp

WHO = "Who is the director of the film Low Tide?"
WHICH = "Who is older, Ann Lee or Bob Ray?"
COLOUR = "What colour is the flag?"


@pytest.mark.parametrize(
    ("report", "short"),
    [
        ("**John F. Kennedy** [1, 2]. He was born in 1917.", "John F. Kennedy"),
        ("# Answer\n\nSt. Louis\n\nMore.", "St. Louis"),
        ("First I looked.\nFinal answer: 3.5 million.", "3.5 million"),
        ("The answer is Paris.", "Paris"),
        ("Paris\nThe answer is based on one document.", "Paris"),
        ("No, only one is.", "No"),
        ("No Doubt", "No Doubt"),
        ("Mercury (planet): the smallest.", "Mercury (planet): the smallest"),
        ("答案：北京。它是首都。", "北京"),
        ("", ""),
    ],
)
def test_the_short_answer_is_the_first_sentence_or_the_labelled_one(report, short):
    assert answers.short_answer(report) == short


@pytest.mark.parametrize(
    ("right", "report", "short"),
    [
        ("Warner Bros. Pictures", "Warner Bros. Pictures. It was in 1990.", "Warner Bros. Pictures"),
        ("Brown v. Board", "It was Brown v. Board", "It was Brown v. Board"),
        ("Yes, Minister", "Yes, Minister.", "Yes, Minister"),
        ("Malcolm X", "Malcolm X. He wrote it.", "Malcolm X"),
        ("Jet Li", "Jet Li. He is older.", "Jet Li"),
        ("Jet Li", "Bob Ray. Jet Li. Cy Young.", "Bob Ray"),
        ("no", "Yes, and no.", "Yes"),
    ],
)
def test_a_mark_in_the_answer_ends_no_sentence_and_one_after_it_does(right, report, short):
    assert answers.short_answer(report, [right]) == short


@pytest.mark.parametrize(
    ("question", "right", "said", "is_right"),
    [
        (WHO, "Ann Lee", "ann lee", True),
        (WHO, "Ann Lee", "The film Low Tide was directed by Ann Lee", True),
        (WHO, "Ann Lee", "Ann Lee, Bob Ray, Cy Young", False),
        (WHO, "Ann Lee", "The director of the film Low Tide is Ann Lee with Bob Ray", False),
        (WHO, "Ann Lee", "The director of the film is not Ann Lee", False),
        (WHO, "Ann Lee", "Joann Lee", False),
        (WHICH, "Ann Lee", "Ann Lee is older than Bob Ray", True),
        (WHICH, "Ann Lee", "The older is Ann Lee", True),
        (WHICH, "Ann Lee", "Bob Ray is older than Ann Lee", False),
        (WHICH, "Ann Lee", "Ann Lee or Bob Ray", False),
        (WHICH, "Ann Lee", "Ann Lee and Bob Ray", False),
        (WHICH, "Ann Lee", "Ann Lee, Bob Ray", False),
        (WHICH, "Ann Lee", "Ann Lee Bob Ray", False),
        (COLOUR, "red", "red green blue", False),
        (COLOUR, "red", "The colour of the flag is red, green", False),
        ("Is it open?", "no", "There is no way", False),
        ("How many?", "1,200", "1200", True),
        ("How many?", "15", "1.5", False),
        ("How many?", "15", "1 5", False),
        ("How cold?", "5", "-5", False),
        ("Which language?", "C++", "C", False),
        ("Which grade?", "A", "The", False),
        ("中国的首都是哪里？", "北京", "中国的首都是北京", True),
        ("中国的首都是哪里？", "北京", "北京、上海", False),
    ],
)
def test_a_sentence_may_restate_the_question_but_offer_nothing_else(question, right, said, is_right):
    assert answers.is_right(said, right, question) == is_right


def test_exact_match_and_f1_follow_the_official_rules():
    assert answers.exact_match("The U.S. Army!", "us army")
    assert answers.f1("the big red red car", "red car") == pytest.approx(2 / 3)
    assert answers.f1("yes it is", "yes") == answers.f1("no", "no way") == answers.f1("", "x") == 0


@given(st.text(), st.text(), st.text())
def test_any_text_can_be_graded(report, right, question):
    said = answers.short_answer(report, [right])
    assert 0 <= answers.f1(said, right) <= 1
    assert answers.is_right(right, right, question)
    assert answers.is_right(said, right, question) in (True, False)


def fenced(*blocks):
    return "".join(f"Now this:\n```python\n{block}\n```\n" for block in blocks)


def defined_by(reply, case):
    names = {}
    exec(files_in(reply, case, ())["solution.py"], names)
    return names


DOUBLE = "def f(n):\n    result = n * 2\n    return result"
RIGHT_REPLIES = {
    "no fence": f"{DOUBLE}\nassert f(1) == 3",
    "imports itself": fenced("ls", f"from solution import f\n{DOUBLE}"),
    "repeats the test": fenced("from solution import f\ndef test_example():\n    assert f(2) == 4", DOUBLE),
    "cut off in an example": f"```python\n{DOUBLE}\nassert f(1) == 2\nassert f(",
    "cut off in a second try": f"{fenced(DOUBLE)}```python\ndef f(n):\n    n += 1",
    "example named like a local": fenced(f"{DOUBLE}\nresult = f(1, 2)"),
    "example named like a builtin": fenced("def f(n):\n    return sum([n, n])\nsum = f(1)"),
    "example named like the function": fenced(f"{DOUBLE}\nf = f(1)"),
    "example before a test": fenced(f"{DOUBLE}\nassert f(1) == 3\ndef test_f():\n    pass"),
    "an endless example": fenced(f"{DOUBLE}\nprint({'1 + ' * 600}1)"),
    "usage": fenced(DOUBLE, "from my_module import f\nimport missing\nprint(f(1))"),
    "in parts": fenced(
        "import math", "def f(n):\n    return g(n)", "def g(n):\n    return math.prod([n, 2])"
    ),
    "in a list": "1. Write it:\n\n    ```python\n    def f(n):\n        return n * 2\n    ```\n2. Done.",
    "a table after it": fenced(
        "def f(n):\n    return T[n]\nT: list = []\nfor i in range(9):\n    T.append(2 * i)"
    ),
    "another name for it": fenced("from operator import *\ndef g(n):\n    return mul(n, 2)\nf = g"),
}


@pytest.mark.parametrize("name", RIGHT_REPLIES)
def test_right_code_in_a_plain_reply_is_not_failed_by_what_stands_around_it(name):
    assert defined_by(RIGHT_REPLIES[name], published.mbpp(mbpp(name="f")))["f"](4) == 8


@pytest.mark.parametrize(
    "blocks",
    [
        ["    return math.isqrt(x)"],
        [human_eval()["prompt"], "def root(x):\n    return math.isqrt(x)"],
        ["from __future__ import annotations\ndef root(x: Number):\n    return math.isqrt(x)"],
    ],
)
def test_a_plain_reply_goes_on_from_what_the_file_had(blocks):
    assert defined_by(fenced(*blocks), published.human_eval(human_eval()))["root"](49) == 7


def test_a_plain_reply_whose_own_code_is_broken_is_not_mended():
    with pytest.raises(SyntaxError):
        defined_by(fenced(f"{DOUBLE} +"), published.mbpp(mbpp(name="f")))


def test_a_file_in_a_plain_reply_is_replaced_by_a_later_version_and_not_by_an_example():
    reply = "a.py\n```\n1\n```\n**File: `a.py`**\n```\n2\n```\nTry a.py like this:\n```\n3\n```\n"
    reply += "So that a.py can use it:\n```\n# b.py\n4\n```"
    assert files_in(reply, Case("1", "Fix."), ["a.py", "b.py"]) == {"a.py": "2\n", "b.py": "# b.py\n4\n"}


def test_a_plain_reply_names_its_files_in_the_usual_ways_and_only_inside_the_project():
    reply = (
        "**`src/a.py`**:\n```python\n1\n```\nThen the Makefile.\n```\n2\n```\n```js b.js\n3\n```\n"
        "````\n# c.md\n```\n````\n../out.py\n```\n5\n```\n.git/x.y\n```\n6\n```\nRun it:\n```\nmake\n```"
    )
    files = files_in(reply, Case("1", "Fix."), ["Makefile"])
    assert files == {"src/a.py": "1\n", "Makefile": "2\n", "b.js": "3\n", "c.md": "# c.md\n```\n"}


def test_a_plain_prompt_without_room_for_all_prefers_what_the_goal_names():
    files = {"a.py": "a" * 2000, "dates.py": "d" * 2000}
    prompt, saw_part = plain.prompt_for(Case("1", "Fix dates."), "Fix dates.", files, {}, window=1000)
    assert (saw_part, "ddd" in prompt, "aaa" in prompt, "a.py" in prompt) == (True, True, False, True)
    assert not plain.prompt_for(Case("1", "Fix."), "Fix.", files, {}, window=10_000)[1]


def test_time_leaves_out_queues_outages_and_crashes_and_counts_parallel_work_once():
    log = (
        "a assign 0, a start 100, b start 101, a reply 102, b report 103, a wait 104, a wait 200, a reply 300"
    )
    log += ", a resend 900, a start 901, a report 904"
    steps = (step.split() for step in log.split(", "))
    rest = {"sender": "", "receiver": "", "payload": {}, "job": "j", "id": ""}
    assert (
        working_seconds([Event(task=task, action=act, time=time, **rest) for task, act, time in steps]) == 6
    )


def test_intervals_match_worked_values():
    assert intervals.wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert intervals.wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert intervals.difference_interval(7, 1, 21) == pytest.approx((0.0282, 0.4935), abs=1e-3)
    assert (intervals.mcnemar_p(7, 1), intervals.mcnemar_p(0, 0)) == (18 / 256, 1)


@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 300))
def test_an_interval_holds_what_was_seen(won, lost, same):
    cases = won + lost + same
    low, high = intervals.wilson_interval(won, cases)
    assert 0 <= low <= won / cases + 1e-9 < high <= 1
    low, high = intervals.difference_interval(won, lost, cases)
    assert -1 <= low < (won - lost) / cases < high <= 1


def test_an_arms_figures_are_pooled_and_its_failures_are_paid_for(tmp_path):
    arm, usage = Arm(mode="team", model="local"), Usage(model_calls=3, cost_usd=0.5)
    jobs = [
        Measures(steps=2, steps_per_task=2, context_growth=100),
        Measures(steps=10, steps_per_task=5, context_growth=10),
    ]
    with Results.to_write(tmp_path) as results:
        results.begin("cases", RunLimits(max_tokens=1, rounds=2), [arm], ["0", "1", "not run"])
        for number, measures in enumerate(jobs):
            work = JobOutput(
                fingerprint="",
                job="j",
                release="",
                verified=True,
                report="",
                usage=usage,
                seconds=4,
                measures=measures,
            )
            grade = Grade(fingerprint="", solved=bool(number), detail="")
            results.save(Trial(case=str(number), arm=arm, work=work, grade=grade))
    [figures] = report_of(Results(tmp_path))["arms"]
    assert [figures["per_solved"][name] for name in ("model_calls", "cost_usd", "seconds")] == [6, 1, 8]
    assert (figures["share"], figures["verified_but_wrong"]) == (0.5, 1)
    assert (figures["measures"]["steps_per_task"], figures["measures"]["context_growth"]) == (4, 20)


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("run.json", json.dumps({"version": 2}), "from a newer Rolecall"),
        ("run.json", "{", "damaged"),
        ("notes.txt", "Mine.", "holds other files"),
    ],
)
def test_a_folder_that_is_not_ours_to_write_is_left_untouched(tmp_path, name, content, complaint):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=complaint), Results.to_write(tmp_path):
        pass
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: content}


def test_a_damaged_trial_is_named_by_its_line(tmp_path):
    arm = Arm(mode="plain", model="local")
    with Results.to_write(tmp_path) as results:
        results.begin("cases", RunLimits(max_tokens=1, rounds=2), [arm], ["0"])
        results.save(Trial(case="0", arm=arm))
    with (tmp_path / "trials.jsonl").open("a") as file:
        file.write("<<<<<<< HEAD\n")
    with pytest.raises(InputError, match=r"damaged, in line 2 of trials\.jsonl"):
        Results(tmp_path)


def test_the_table_says_which_roles_had_other_models(tmp_path):
    terms = RunLimits(max_tokens=1, rounds=2, role_models={"developer": "openai:large"})
    with Results.to_write(tmp_path) as results:
        results.begin("cases", terms, [Arm(mode="team", model="local")], ["0"])
    assert "models of their own: developer openai:large." in comparison(report_of(results))
