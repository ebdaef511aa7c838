"""Each runner is really run, and what it reported is read test by test."""

import itertools
import json

import pytest

from rolecall_workers.checks.detection import usual_test_command
from rolecall_workers.checks.runners import BUILD, UNFINISHED, WHOLE_FILE
from support.runners import CARGO, GO, GRADLE, INSTALLED, MAVEN, record, search_path

PYTHON = '''import unittest
class T(unittest.TestCase):
    def test_good(self):
        """With a docstring."""
    def test_bad(self): self.fail()
    @unittest.skip("no")
    def test_idle(self): pass
'''
SUITE = """describe('T', () => {
  it('good', () => {}); it('bad', () => { throw Error() }); it.skip('idle', () => {});
})"""
NODE = {"a.test.js": "const { describe, it } = require('node:test');" + SUITE}
RUST = '#[test] fn good() {}\n#[test] fn bad() { panic!() }\n#[test] #[ignore = "no"] fn idle() {}\n'
GO_TESTS = """package calc
import ("fmt"; "testing")
func TestGood(t *testing.T) { fmt.Print("no end of line") }
func TestBad(t *testing.T) { t.Fatal("wrong") }
func TestIdle(t *testing.T) { t.Skip() }
"""
JAVA_FILE = "src/test/java/calc/CalcTest.java"
JAVA = """package calc;
import org.junit.*;
public class CalcTest {
    @Test public void good() {}
    @Test public void bad() { Assert.fail(); }
    @Test @Ignore public void idle() {}
}
"""


def script(command):
    return {"package.json": json.dumps({"scripts": {"test": command}})}


def needing(*runners):
    return [pytest.mark.slow, pytest.mark.runners(*runners)]


def case(name, *values, needs=()):
    return pytest.param(*values, id=name, marks=needing(*needs) if needs else ())


@pytest.fixture
def run(request, tmp_path):
    marker = request.node.get_closest_marker("runners")
    path, numbers = search_path(request.config, *(marker.args if marker else ())), itertools.count()

    def run(files, command, **options):
        reading, run.process = record(tmp_path / f"run é {next(numbers)}", files, command, path, **options)
        return reading

    return run


SELECTING = [
    case("pytest", "pytest", {"test_a.py": PYTHON}, "pytest -q", "test_a.py::T::test_{}"),
    case("node", "node", NODE | script("node --test"), "npm test", "a.test.js::T::{}"),
    case("node with tap", "node", NODE, "node --test --test-reporter=tap", "a.test.js::T::{}"),
    case("node 24", "node", NODE, "node --test", "a.test.js::T::{}", needs=["node24"]),
    case(
        "jest", "jest", {"a.test.js": SUITE} | script("jest"), "npm test", "a.test.js::T::{}", needs=["npm"]
    ),
    case(
        "jest with its own NODE_OPTIONS",
        "jest",
        {"a.test.js": SUITE} | script("NODE_OPTIONS=--no-warnings jest --json --outputFile=own.json"),
        "npm test",
        "a.test.js::T::{}",
        needs=["npm"],
    ),
    case("vitest", "vitest", {"a.test.js": SUITE}, "vitest --globals", "a.test.js::T::{}", needs=["npm"]),
    case(
        "mocha",
        "mocha",
        {"test/a.js": SUITE},
        "mocha -R dot --no-warnings",
        "test/a.js::T::{}",
        needs=["npm"],
    ),
    case("go", "go", GO | {"a_test.go": GO_TESTS}, "go test ./...", "calc::Test{}", needs=["go"]),
    case(
        "maven",
        "maven",
        MAVEN | {JAVA_FILE: JAVA},
        "mvn -q test",
        JAVA_FILE + "::CalcTest::{}",
        needs=["gradle"],
    ),
    case(
        "gradle",
        "gradle",
        GRADLE | {JAVA_FILE: JAVA},
        "gradle test",
        JAVA_FILE + "::CalcTest::{}",
        needs=["gradle"],
    ),
]


@pytest.mark.parametrize(("runner", "files", "command", "form"), SELECTING)
def test_each_outcome_is_read_and_one_test_can_be_repeated(run, runner, files, command, form):
    good, bad, idle = (
        form.format(word.title() if runner == "go" else word) for word in ("good", "bad", "idle")
    )
    whole = run(files, command)
    assert (whole.runner, whole.outcomes) == (runner, {good: "passed", bad: "failed", idle: "skipped"})
    assert run.process.returncode
    alone = run(files, command, only=[good])
    assert {name for name, status in alone.outcomes.items() if status != "skipped"} == {good}
    assert not run.process.returncode


@pytest.mark.parametrize(
    ("runner", "files", "command", "form"),
    [
        case("unittest", "unittest", {"test_a.py": PYTHON}, "python -m unittest -v", "test_a.py::T::test_{}"),
        case("cargo", "cargo", CARGO | {"src/lib.rs": RUST}, "cargo test", "src/lib.rs::{}"),
        case(
            "cargo -q",
            "cargo",
            CARGO | {"tests/a.rs": RUST, "src/lib.rs": ""},
            "cargo -q test",
            "tests/a.rs::{}",
        ),
        case(
            "cargo --nocapture",
            "cargo",
            CARGO | {"src/lib.rs": RUST.replace("good() {}", 'good() { println!("hello") }')},
            "cargo test --no-fail-fast -- --nocapture --test-threads 1",
            "src/lib.rs::{}",
        ),
        case("tap", "tap", {"a": ""}, r"printf 'ok 1 good\nnot ok 2 - bad\nok 3 idle # SKIP\n'", "{}"),
    ],
)
def test_each_outcome_is_read_from_the_output(run, runner, files, command, form):
    reading = run(files, command)
    expected = {"good": "passed", "bad": "failed", "idle": "skipped"}
    assert reading.runner == runner
    assert reading.outcomes == {form.format(word): status for word, status in expected.items()}


MISSING = "require('./missing');"


@pytest.mark.parametrize(
    ("files", "command", "name"),
    [
        case("pytest", {"test_a.py": "import missing"}, "pytest", "test_a.py" + WHOLE_FILE),
        case("unittest", {"test_a.py": "import missing"}, "python -m unittest -v", "test_a.py" + WHOLE_FILE),
        case("node", {"a.test.js": MISSING}, "node --test", "a.test.js" + WHOLE_FILE),
        case("node 24", {"a.test.js": MISSING}, "node --test", "a.test.js" + WHOLE_FILE, needs=["node24"]),
        case(
            "node 24 past the wrapper",
            {"a.test.js": MISSING},
            '"$(node -p process.execPath)" --test',
            "a.test.js" + WHOLE_FILE,
            needs=["node24"],
        ),
        case("jest", {"a.test.js": MISSING} | script(""), "jest", "a.test.js" + WHOLE_FILE, needs=["npm"]),
        case("vitest", {"a.test.js": MISSING}, "vitest run", "a.test.js" + WHOLE_FILE, needs=["npm"]),
        case("mocha", {"test/a.js": MISSING}, "mocha", BUILD, needs=["npm"]),
        case("cargo -q", CARGO | {"src/lib.rs": "use missing;"}, "cargo test -q", BUILD),
        case(
            "cargo nextest",
            CARGO | {"src/lib.rs": "use missing;"},
            "cargo nextest run",
            BUILD,
            needs=["nextest"],
        ),
        case(
            "go",
            GO | {"a_test.go": "package calc\nvar _ = missing"},
            "go test",
            "calc" + WHOLE_FILE,
            needs=["go"],
        ),
        case(
            "maven", MAVEN | {JAVA_FILE: "class A extends Missing {}"}, "mvn -q test", BUILD, needs=["gradle"]
        ),
        case(
            "gradle",
            GRADLE | {JAVA_FILE: "class A extends Missing {}"},
            "gradle -q test",
            BUILD,
            needs=["gradle"],
        ),
    ],
)
def test_tests_that_cannot_be_loaded_are_one_failure(run, files, command, name):
    assert run(files, command).outcomes == {name: "failed"}


HOOK = "describe('T', () => { %s(() => { throw Error() }); it('good', () => {}) })"


@pytest.mark.parametrize(
    ("files", "command", "name"),
    [
        case(
            "unittest",
            {"test_a.py": PYTHON + "    @classmethod\n    def setUpClass(cls): 1 / 0\n"},
            "python -m unittest -v",
            "test_a.py::T",
        ),
        case("mocha", {"test/a.js": HOOK % "before"}, "mocha", "test/a.js::T", needs=["npm"]),
        case("vitest", {"a.test.js": HOOK % "beforeAll"}, "vitest --globals", "a.test.js::T", needs=["npm"]),
    ],
)
def test_a_group_that_cannot_be_set_up_is_one_failure(run, files, command, name):
    assert run(files, command).outcomes == {name + WHOLE_FILE: "failed"}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        case(
            "unittest",
            {"test_a.py": PYTHON.replace("self.fail()", "__import__('os')._exit(0)")},
            "python -m unittest -v",
        ),
        case("cargo", CARGO | {"src/lib.rs": "#[test] fn a() { std::process::exit(0) }"}, "cargo test"),
        case("mocha", {"test/a.js": "it('a', () => process.exit(0))"}, "mocha", needs=["npm"]),
        case("jest", {"a.test.js": "it('a', () => process.exit(0))"} | script(""), "jest", needs=["npm"]),
    ],
)
def test_a_run_that_exits_half_way_is_a_failure(run, files, command):
    assert run(files, command).outcomes[UNFINISHED] == "failed"


@pytest.mark.slow
@pytest.mark.runners("nextest")
def test_cargo_nextest_goes_on_after_a_failure(run):
    reading = run(CARGO | {"src/lib.rs": "", "tests/a.rs": RUST}, "cargo nextest run -j 1")
    ran = {name: status for name, status in reading.outcomes.items() if status != "skipped"}
    assert (reading.runner, ran) == ("nextest", {"tests/a.rs::bad": "failed", "tests/a.rs::good": "passed"})


@pytest.mark.slow
@pytest.mark.runners("go")
def test_a_makefile_can_hand_goflags_to_go_build(run):
    makefile = "test:\n\tgo build $(GOFLAGS) ./...\n\tgo test $(GOFLAGS) ./...\n"
    files = GO | {"Makefile": makefile, "a.go": "package calc", "a_test.go": GO_TESTS}
    assert run(files, "make test").outcomes["calc::TestGood"] == "passed"
    assert "a_test.go:4: wrong" in run.process.stdout


@pytest.mark.parametrize(
    ("files", "command"),
    [
        case(
            "pytest",
            {"test_a.py": "import pytest\n@pytest.mark.parametrize('p', [__file__])\ndef test_a(p): pass"},
            "pytest",
        ),
        case("node", {"a.test.js": "require('node:test')(`reads ${__filename}`, () => {})"}, "node --test"),
    ],
)
def test_a_name_with_an_absolute_path_is_the_same_in_each_folder(run, files, command):
    first, second = run(files, command), run(files, command)
    assert list(first.outcomes.values()) == ["passed"]
    assert first.outcomes == second.outcomes


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q --junitxml=out/own.xml",
        "pytest --junit-xml '../own report'",
        "sh ./run",
        "exec pytest --junitxml a.xml",
    ],
)
def test_the_users_own_junit_report_is_read(run, command):
    reading = run({"test_a.py": PYTHON, "run": "pytest --junitxml=own.xml"}, command)
    assert sorted(reading.outcomes.values()) == ["failed", "passed", "skipped"]
    assert run.process.returncode == 1


def test_node_with_no_tests_leaves_the_exit_status_to_judge(run):
    assert run({"calc.js": ""}, "node --test").runner is None


@pytest.mark.slow
@pytest.mark.runners("npm")
def test_an_assertion_of_tape_is_named_after_its_test(run):
    tests = "const test = require('tape'); for (const n of [1, 2]) test(`is ${n}`, async (t) => t.ok(n > 1));"
    reading = run({"a.js": tests}, "tape a.js", env={"NODE_PATH": str(INSTALLED / "npm/node_modules")})
    assert reading.outcomes == {"is 1 > should be truthy": "failed", "is 2 > should be truthy": "passed"}


def test_a_report_that_the_run_did_not_write_is_not_read(run):
    report = '<testsuite><testcase classname="A" name="good"/></testsuite>'
    assert run({"target/surefire-reports/TEST-A.xml": report}, "true").runner is None


def test_reports_that_are_damaged_or_no_plain_files_are_passed_over(run):
    command = (
        "echo '<testsuite' >a.xml; mkfifo b.xml; ln -s real c.xml;"
        ' echo \'<?xml version="1.0" encoding="none"?><a/>\' >d.xml'
    )
    assert run({"real": '<testsuite name="rolecall-pytest"/>'}, command).runner is None


def test_unittest_is_read_through_logs_and_subtests(run):
    tests = '''import logging, sys, unittest
class T(unittest.TestCase):
    def test_logs(self):
        logging.warning("ok")
        sys.stderr.write("ERROR: all is well")
    def test_logs_and_skips(self):
        logging.warning("about to skip")
        self.skipTest("no")
    def test_some_parts_fail(self):
        """With a docstring."""
        for number in range(3):
            with self.subTest(number=number):
                self.assertEqual(number, 2)
    def test_one_part_skips(self):
        with self.subTest("first"):
            self.skipTest("no")
    def test_the_last(self): pass
'''
    outcomes = run({"tests/test_a.py": tests}, "python -m unittest discover -v -s tests").outcomes
    assert {name.removeprefix("tests/test_a.py::T::test_"): status for name, status in outcomes.items()} == {
        "logs": "passed",
        "logs_and_skips": "skipped",
        "some_parts_fail": "failed",
        "one_part_skips": "passed",
        "the_last": "passed",
    }


def test_an_inherited_test_is_named_after_the_file_that_runs_it(run):
    files = {
        "base.py": "class Base:\n    def test_good(self): pass",
        "test_a.py": "import base\nclass TestA(base.Base): pass",
    }
    assert run(files, "pytest").outcomes == {"test_a.py::TestA::test_good": "passed"}


def test_a_runner_that_a_test_starts_is_not_counted_with_node(run):
    starts = "import subprocess\ndef test_a():\n    assert subprocess.call(['node', '--test']) == 1"
    assert run(NODE | {"test_a.py": starts}, "pytest").outcomes == {"test_a.py::test_a": "passed"}


def test_node_runs_a_subtest_with_its_parent_and_a_plain_script_as_a_test(run):
    files = {
        "a.test.js": "const test = require('node:test'); test('a', (t) => t.test('b (c)')); test('d');",
        "b.test.js": "require('assert')(true)",
    }
    outcomes = run(files, "node --test", only=["a.test.js::a > b (c)"]).outcomes
    passed = {name for name, status in outcomes.items() if status == "passed"}
    assert passed == {"a.test.js::a", "a.test.js::a > b (c)", "b.test.js::(the script)"}


def test_the_callers_variables_combine_with_those_for_node(run):
    files = {"a.test.js": "require('node:test')('a', () => require('assert').equal(process.title, 'given'))"}
    reading = run(files, "node --test", env={"NODE_OPTIONS": "--title=given"})
    assert reading.outcomes == {"a.test.js::a": "passed"}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pom.xml": ""}, "mvn -B test"),
        ({"pom.xml": "", "mvnw": "", "tools/test_release.py": ""}, "./mvnw -B test"),
        ({"build.gradle.kts": ""}, "gradle test --continue"),
        ({"settings.gradle": "", "gradlew": ""}, "./gradlew test --continue"),
        ({"package.json": '{"devDependencies": {"vitest": "4"}}'}, "npx --no vitest run"),
        ({"package.json": '{"devDependencies": {"jest": "30"}}'}, "npx --no jest"),
        ({"package.json": '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}'}, "npm test"),
        ({"package.json": '{"scripts": 1}'}, None),
        ({"package.json": "[]"}, None),
    ],
)
def test_the_usual_command_is_found(files, command):
    assert usual_test_command(files, files.get) == command
