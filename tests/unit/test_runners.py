"""Judging test runs."""

from pathlib import Path

import pytest

from rolecall.protocol.evidence import SuiteRun
from rolecall_workers.checks import judging, protection
from rolecall_workers.checks.detection import usual_test_command
from rolecall_workers.checks.runners import read_outcomes
from rolecall_workers.checks.runners.reports import Reports


def run_of(output, status):
    reading = read_outcomes(Reports(output, {}, ()), Path("/run/work"))
    runner, outcomes = reading.runner, reading.outcomes
    statuses = list(outcomes.values())
    counts = {name: statuses.count(name) for name in ("passed", "failed", "skipped")}
    return judging.SuiteResult(
        SuiteRun(command="t", status=status, output=output, runner=runner, **counts), outcomes
    )


def problems(after, before):
    return judging.problems(after, before, judging.tolerated(after, before), lambda name: False)


def test_an_old_failure_does_not_excuse_a_file_that_no_longer_loads():
    before = run_of("not ok 1 old\nnot ok 2 sum\n", 1)
    after = run_of("not ok 1 old\nok 2 sum\nnot ok 3 /run/work/cmd.js\n", 1)
    assert "cmd.js" in problems(after, before)[0]


def test_a_failure_named_after_its_error_may_go_but_not_leave_a_gap():
    before = run_of("ok 1 loads\nnot ok 2 Error: boom\n", 1)
    fixed = run_of("ok 1 loads\nok 2 null\n", 0)
    assert not problems(fixed, before)
    assert judging.kept_from_running(fixed, before) == ["null"]
    assert problems(run_of("ok 1 loads\n", 0), before) == ["No longer run: Error: boom."]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("api_spec.py", False),
        ("specs/api.yaml", False),
        ("spec/a_spec.rb", True),
        ("a.spec.ts", True),
        ("a_test.go", True),
        ("src/FooTest.java", True),
        ("latest.py", False),
    ],
)
def test_which_files_are_tests(path, expected):
    assert protection.is_test(path, "") == expected


def test_a_stray_python_test_does_not_outrank_the_projects_own_command():
    files = {"package.json": '{"scripts": {"test": "node --test"}}', "scripts/test_release.py": ""}
    assert usual_test_command(files, files.get) == "npm test"
    assert "pytest" in usual_test_command([*files, "pyproject.toml"], files.get)
