"""Whole jobs with candidates, a blind tester and a reviewer who runs things."""

import pytest

from support.scripts import asked, finish, plan, project, script, shell, task, write

HEAD = "def median(values):\n"
BROKEN = HEAD + "    return sorted(values)[len(values) // 2]\n"
_MIDDLE = "    return ({0}[len(values) // 2] + {0}[(len(values) - 1) // 2]) / 2\n"
RIGHT = HEAD + "    ordered = sorted(values)\n" + _MIDDLE.format("ordered")
IN_PLACE = HEAD + "    values.sort()\n" + _MIDDLE.format("values")
UNSORTED = HEAD + _MIDDLE.format("values")
TESTS = (
    "from stats import median\n\n\ndef test_odd():\n    assert median([1, 2, 9]) == 2\n\n\n"
    "def test_even():\n    assert median([1, 2, 3, 8]) == 2.5\n"
)
UNORDERED = "\n\ndef test_unordered():\n    assert median([9, 1, 5, 3]) == 4\n"
MISTAKEN = "\n\ndef test_mistaken():\n    assert median([1, 3]) == 3\n"


@pytest.fixture
def repo(tmp_path):
    return project(tmp_path, {"stats.py": BROKEN, "tests/test_stats.py": TESTS})


def attempts(*codes):
    return {f"fix.{number}": [write("stats.py", code)] for number, code in enumerate(codes, 1)}


def added_lines(job):
    return "".join(
        line[1:] for line in job.diff().decode().splitlines(True) if line[0] == "+" and line[1] != "+"
    )


def test_blind_tests_choose_among_candidates_and_a_wrong_one_is_dropped(run, model, repo):
    blind = [
        write("tests/test_stats.py", TESTS + MISTAKEN + UNORDERED),
        write("stats.py", RIGHT + "# mine\n"),
    ]
    model.respond = script(**attempts(UNSORTED, RIGHT, HEAD + "    return 0\n", RIGHT), test=blind)
    tasks = plan(
        task("fix", "developer", candidates=4), task("test", "tester", "fix", blind=True), answer="fix"
    )
    job, result = run("Fix median.", repo=repo, plan=tasks)
    [choice] = result.choices
    assert (result.verified, choice.chosen, result.answer) == (True, "fix.2", "Summary of fix.2.")
    assert [(row.is_sound, len(row.failed), row.same_as) for row in choice.candidates] == [
        (True, 2, None),
        (True, 1, None),
        (False, 0, None),
        (True, 0, "fix.2"),
    ]
    assert added_lines(job) == RIGHT.removeprefix(HEAD) + UNORDERED
    assert not any("ordered = " in request.text for request in asked(model, "test")[:2])
    assert "reviewer" not in {request.role for request in model.requests}
    report = job.report()
    assert "| **fix.2** | openai:scripted | pass | 1 of 2 |" in report
    assert "`tests/test_stats.py::test_mistaken`, as every sound candidate fails it" in report


def test_where_sound_candidates_differ_the_reviewer_judges_an_input_that_shows_it(run, model, repo):
    ruling = finish("The order must not matter.", choice="fix.3")
    model.respond = script(**attempts(UNSORTED, IN_PLACE, RIGHT), fix=[ruling])
    job, result = run("Fix median.", repo=repo, plan=plan(task("fix", "developer", candidates=3)))
    [choice], [request] = result.choices, asked(model, "fix")
    assert (result.verified, choice.chosen, choice.ruling) == (True, "fix.3", "The order must not matter.")
    assert "changes its argument `values`" in choice.candidates[1].side_effects[0]
    [disagreement] = choice.disagreements
    outcomes = {}
    for name, code in (("fix.3", RIGHT), ("fix.1", UNSORTED)):
        exec(code, scope := {})
        outcomes[name] = f"returns {eval(disagreement.subject, scope):g}"
    assert disagreement.outcomes == outcomes
    assert (request.role, str(disagreement) in request.text) == ("reviewer", True)
    assert f"Settled by the reviewer: `{disagreement}`" in job.report()


def test_auto_spends_no_call_beyond_the_developers_and_sends_back_a_side_effect(run, model, repo):
    model.respond = script(main=[write("stats.py", IN_PLACE), finish(), write("stats.py", RIGHT)])
    job, result = run("Fix median for lists of even length", repo=repo)
    assert [request.task for request in model.requests] == ["main"] * 4
    assert "in stats.py now changes its argument `values`" in model.requests[2].text
    assert (result.verified, result.tests_after.side_effects) == (True, ())
    assert added_lines(job) == RIGHT.removeprefix(HEAD)


def test_a_reviewer_works_on_a_copy_and_only_its_failing_test_reaches_the_developer(run, model, repo):
    reviewer = [
        shell("echo '# looked' >> stats.py; touch notes.txt"),
        write("tests/test_stats.py", TESTS + UNORDERED),
        finish("It does not sort.", verdict="revise"),
        shell("rm stats.py"),
    ]
    developer = [write("stats.py", UNSORTED), finish(), shell("cat stats.py"), write("stats.py", RIGHT)]
    model.respond = script(main=developer, critique=reviewer)
    job, result = run("Fix median.", repo=repo, mode="reflect")
    assert result.verified
    assert "FAILED tests/test_stats.py::test_unordered" in asked(model, "main")[2].text
    assert "looked" not in asked(model, "main")[3].last
    assert added_lines(job) == RIGHT.removeprefix(HEAD) + UNORDERED
    assert b"notes.txt" not in job.diff()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tests", "reason"),
    [
        ("from stats import mediane\n" + UNORDERED, "every sound candidate fails it"),
        ("from stats import median  # noisy\n" + UNORDERED, "The check `! grep -r noisy tests` failed"),
    ],
)
def test_blind_tests_that_cannot_load_or_break_a_check_never_fail_the_job(run, model, repo, tests, reason):
    model.respond = script(fix=[write("stats.py", RIGHT)], test=[write("tests/test_more.py", tests)])
    tasks = plan(task("fix", "developer"), task("test", "tester", "fix", blind=True), answer="fix")
    job, result = run("Fix median.", repo=repo, plan=tasks, check="! grep -r noisy tests", rounds=0)
    assert (result.verified, added_lines(job)) == (True, RIGHT.removeprefix(HEAD))
    [dropped] = result.choices[0].dropped
    assert reason in dropped.reason


@pytest.mark.slow
def test_a_blind_testers_and_a_candidates_additions_to_one_file_are_both_kept(run, model, tmp_path):
    def case(name, call, value):
        return f'\ntest("{name}", () => {{\n  assert.equal({call}, {value});\n}});\n'

    head = 'const { test } = require("node:test"), assert = require("assert"), add = require(".");\n'
    tests, own, blind = (
        head + case("sum", "add(1, 2)", 3),
        case("own", "add(2, 2)", 4),
        case("zero", "add(0, 0)", 0),
    )
    repo = project(tmp_path, {"index.js": "module.exports = (a, b) => a - b;\n", "add.test.js": tests})
    model.respond = script(
        **{"fix.1": [write("index.js", "module.exports = (a, b) => 3;\n")]},
        **{
            "fix.2": [
                write("index.js", "module.exports = (a, b) => a + b;\n"),
                write("add.test.js", tests + own),
            ]
        },
        test=[write("add.test.js", tests + case("wrong sum", "add(1, 1)", 5) + blind)],
    )
    tasks = plan(task("fix", "developer", candidates=2), task("test", "tester", blind=True), answer="fix")
    job, result = run("Fix add.", repo=repo, plan=tasks)
    assert result.verified
    assert added_lines(job) == own + blind + "module.exports = (a, b) => a + b;\n"


def with_blind_tester(*others, **options):
    tasks = task("fix", "developer", **options), task("test", "tester", "fix", blind=True), *others
    return plan(*tasks, answer="fix")


@pytest.mark.slow
@pytest.mark.parametrize("path", ["tests/test_stats.py", "tests/test_new.py"])
def test_a_candidates_test_of_the_same_name_neither_hides_a_blind_one_nor_is_lost(run, model, repo, path):
    head = TESTS if path == "tests/test_stats.py" else "from stats import median\n"
    own = write(path, head + UNORDERED.replace("[9, 1, 5, 3]", "[1, 3, 5, 9]"))
    codes = {name: [*steps, own] for name, steps in attempts(UNSORTED, RIGHT).items()}
    model.respond = script(**codes, test=[write(path, head + UNORDERED)])
    _, result = run("Fix median.", repo=repo, plan=with_blind_tester(candidates=2))
    assert (result.choices[0].chosen, result.tests_after.run.passed) == ("fix.2", 4)


@pytest.mark.slow
def test_a_kept_blind_test_gives_way_to_what_the_reviewer_asks_for(run, model, repo):
    blind = TESTS + UNORDERED + "\n\ndef test_kind():\n    assert type(median([1])) is float\n"
    exact = RIGHT.replace(
        "    return", "    if len(values) % 2:\n        return ordered[len(values) // 2]\n    return"
    )
    model.respond = script(
        fix=[write("stats.py", RIGHT), finish(), write("stats.py", exact)],
        test=[write("tests/test_stats.py", blind)],
        review=[finish("Keep integers.", verdict="revise")],
    )
    job, result = run(
        "Fix median.", repo=repo, plan=with_blind_tester(task("review", "reviewer", "test")), rounds=1
    )
    assert (result.verified, added_lines(job)) == (True, exact.removeprefix(HEAD) + UNORDERED)


@pytest.mark.slow
def test_a_candidate_that_only_adds_a_test_or_a_comment_loses_to_one_that_a_test_needs(run, model, tmp_path):
    trivial, real = (
        write("test_more.py", f"import stats\ndef test_mean():\n    assert {each}\n")
        for each in ("1", "stats.mean([1]) == 1")
    )
    steps = {"fix.1": [trivial], "fix.2": [write("stats.py", RIGHT + "# Later.\n"), trivial]}
    model.respond = script(
        **steps,
        **{"fix.3": [write("stats.py", RIGHT + "def mean(xs):\n    return sum(xs) / len(xs)\n"), real]},
    )
    repo = project(tmp_path, {"stats.py": RIGHT, "test_stats.py": TESTS})
    _, result = run("Add mean.", repo=repo, plan=plan(task("fix", "developer", candidates=3)))
    assert (result.verified, result.choices[0].chosen) == (True, "fix.3")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "command", "dropped"),
    [
        ({}, "python -m pytest", []),
        ({"check.py": TESTS + "test_even()\n"}, "python check.py", ["test_more.py"]),
    ],
)
def test_blind_tests_count_only_if_the_command_runs_them(run, model, tmp_path, files, command, dropped):
    model.respond = script(fix=[write("stats.py", RIGHT)], test=[write("test_more.py", TESTS)])
    repo = project(tmp_path, {"stats.py": BROKEN} | files)
    _, result = run("Fix median.", repo=repo, test=command, plan=with_blind_tester(), rounds=0)
    assert (result.verified, [test.name for test in result.choices[0].dropped]) == (True, dropped)
