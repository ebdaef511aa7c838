"""Reading and judging test runs. Each runner is really run on a passing, a failing and a skipped test."""

import subprocess
import sys

import pytest

from rolecall.protocol.evidence import SuiteRun
from rolecall.text import printable
from rolecall_workers.checks import judging, protection
from rolecall_workers.checks.detection import usual_test_command
from rolecall_workers.checks.runners import read_outcomes
from support.scripts import project

UNITTEST = '''import unittest
class T(unittest.TestCase):
    def test_good(self):
        """With a docstring."""
    def test_bad(self): self.fail()
    @unittest.skip("no")
    def test_idle(self): pass
'''
NODE = (
    "const test = require('node:test'); test('good', () => {}); test('bad', () => { throw 1 });"
    " test('idle', {skip: true}, () => {});"
)
RUST = '#[test] fn good() {}\n#[test] fn bad() { panic!() }\n#[test] #[ignore = "no"] fn idle() {}\n'


@pytest.mark.parametrize(
    ("runner", "files", "command"),
    [
        ("unittest", {"test_a.py": UNITTEST}, f"{sys.executable} -m unittest -v"),
        ("tap", {"a.test.js": NODE}, "node --test --test-reporter=tap"),
        ("node", {"a.test.js": NODE}, "node --test --test-reporter=spec"),
        (
            "cargo",
            {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"', "src/lib.rs": RUST},
            "cargo test",
        ),
    ],
)
def test_each_tests_outcome_is_read(tmp_path, runner, files, command):
    done = subprocess.run(
        f"{command} 2>&1",
        shell=True,
        cwd=project(tmp_path, files, commit=False),
        capture_output=True,
        text=True,
    )
    found, outcomes = read_outcomes(printable(done.stdout), None)
    assert found == runner
    by_word = {name.rpartition("_")[2]: status for name, status in outcomes.items()}
    assert by_word == {"good": "passed", "bad": "failed", "idle": "skipped"}


def run_of(output, status):
    runner, outcomes = read_outcomes(output, None)
    statuses = list(outcomes.values())
    counts = {name: statuses.count(name) for name in ("passed", "failed", "skipped")}
    return judging.SuiteResult(
        SuiteRun(command="t", status=status, output=output, runner=runner, **counts), outcomes
    )


def problems(after, before):
    return judging.problems(after, before, judging.tolerated(after, before), lambda name: False)


def test_an_old_failure_does_not_excuse_a_new_build_error():
    before = run_of("--- FAIL: TestOld (0.00s)\n--- FAIL: TestSum (0.00s)\n", 1)
    after = run_of("--- FAIL: TestOld (0.00s)\n--- PASS: TestSum (0.00s)\nFAIL\tcalc/cmd [build failed]\n", 1)
    assert "calc/cmd" in problems(after, before)[0]


def test_a_failure_named_after_its_error_may_go_but_not_leave_a_gap():
    before = run_of("ok 1 loads\nnot ok 2 Error: boom\n", 1)
    fixed = run_of("ok 1 loads\nok 2 null\n", 0)
    assert not problems(fixed, before)
    assert judging.shows_the_change(fixed, before)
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
