"""Whole jobs in the sandbox verify a right fix and no wrong one, whichever way the tests are run."""

import pytest

from support.cluster import Cluster
from support.runners import CARGO, GO, GRADLE, INSTALLED, MAVEN, search_path
from support.scripts import BROKEN, FIXED, TESTS, project, script, shell, write

pytestmark = pytest.mark.slow

UNITTEST = """import logging, unittest
from calc import add
class T(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.factor = 1 / (add(1, 1) if %s else 1)
    def test_sum(self):
        logging.warning("adding")
        for number in (0, 1):
            with self.subTest(number):
                self.assertEqual(add(1, number), 1 + number)
class Other(unittest.TestCase):
    def test_zero(self): pass
"""
WITH_PATH = """import pytest, calc
@pytest.mark.parametrize("path", [__file__])
def test_sum(path): assert calc.add(2, 3) == 5
"""
PYTHON_FIX = ("calc.py", FIXED)
NODE = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "a.test.js": "const add = require('./calc');\n"
    "require('node:test')('sum', () => require('assert').equal(add(2, 3), 5));",
}
NODE_FIX = ("calc.js", "module.exports = (a, b) => a + b;\n")
NODE_BROKEN = {"calc.js": "module.exports = (a, b) => a - b;\n"}
EXPECTS = "test('sum', () => expect(add(2, 3)).toBe(5));\n"
JEST = NODE_BROKEN | {"package.json": "{}", "a.test.js": f"const add = require('./calc');\n{EXPECTS}"}
VITEST = {
    "calc.ts": "export const add = (a: number, b: number) => a - b;\n",
    "a.test.ts": f"import {{ add }} from './calc';\n{EXPECTS}",
}
VITEST_FIX = ("calc.ts", VITEST["calc.ts"].replace("-", "+"))
RUST = CARGO | {"src/lib.rs": "", "tests/sum.rs": "#[test] fn sum() { assert_eq!(calc::add(2, 3), 5) }"}
RUST_FIX = ("src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 { a + b }\n")
GO_CODE = "package calc\n\nfunc Add(a, b int) int { return a %s b }\n"
GO_FILES = GO | {
    "Makefile": "test:\n\tgo build $(GOFLAGS) ./...\n\tgo test $(GOFLAGS) ./...\n",
    "calc.go": GO_CODE % "-",
    "calc_test.go": 'package calc\nimport "testing"\n'
    "func TestSum(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }\n",
}
JAVA_CODE = "class Calc { static int add(int a, int b) { return a %s b; } }\n"
JAVA = {
    "src/main/java/Calc.java": JAVA_CODE % "-",
    "src/test/java/CalcTest.java": "public class CalcTest {\n"
    "@org.junit.Test public void sum() { org.junit.Assert.assertEquals(5, Calc.add(2, 3)); } }\n",
}
JAVA_FIX = ("src/main/java/Calc.java", JAVA_CODE % "+")

CASES = {
    "an absolute path in a name": ("pytest", {"calc.py": BROKEN, "test_a.py": WITH_PATH}, PYTHON_FIX, {}),
    "the user's own report": (
        "pytest",
        {"calc.py": BROKEN, "test_a.py": TESTS},
        PYTHON_FIX,
        {"test": "python -m pytest -q --junitxml=$TMPDIR/own.xml"},
    ),
    "a log line and a subtest": (
        "unittest",
        {"calc.py": BROKEN, "test_a.py": UNITTEST % False},
        PYTHON_FIX,
        {"test": "python -m unittest -v"},
    ),
    "a mended setUpClass": (
        "unittest",
        {"calc.py": BROKEN, "test_a.py": UNITTEST % True},
        PYTHON_FIX,
        {"test": "python -m unittest -v"},
    ),
    "node 24 and a missing import": ("node", NODE, NODE_FIX, {}),
    "jest": ("jest", JEST, NODE_FIX, {"test": "jest"}),
    "vitest": ("vitest", VITEST, VITEST_FIX, {"test": "vitest run --globals"}),
    "cargo -q and no build": ("cargo", RUST, RUST_FIX, {"test": "cargo test -q"}),
    "cargo nextest and no build": ("nextest", RUST, RUST_FIX, {"test": "cargo nextest run"}),
    "GOFLAGS in a Makefile": (
        "go",
        GO_FILES,
        ("calc.go", GO_CODE % "+"),
        {"test": "make test", "setup": "go test -run NONE"},
    ),
    "maven is detected": ("maven", MAVEN | JAVA, JAVA_FIX, {}),
    "gradle is detected": ("gradle", GRADLE | JAVA, JAVA_FIX, {}),
}


@pytest.fixture(scope="module")
def client(request, model_server, tmp_path_factory):
    """Its workers have every runner on their PATH, and repeat a test only once, since none is flaky here."""
    path = search_path(request.config, "node24", "npm", "go", "nextest", "gradle")
    settings = f"test_repeats = 1\nsandbox_read = ['{INSTALLED / 'npm'}']"
    with Cluster(tmp_path_factory.mktemp("runners"), model_server.url, settings, PATH=path) as cluster:
        cluster.run("up", "--detach")
        with cluster.client() as client:
            yield client


@pytest.mark.parametrize(
    ("runner", "files", "fix", "options"),
    [
        pytest.param(*case, id=name, marks=[pytest.mark.exhaustive] * (case[0] == "gradle"))
        for name, case in CASES.items()
    ],
)
def test_a_right_fix_is_verified(run, model, tmp_path, runner, files, fix, options):
    model.respond = script(main=[write(*fix)])
    _, result = run(repo=project(tmp_path, files), mode="react", rounds=0, **options)
    assert result.verified, (result.error, result.tests_before, result.tests_after)
    assert result.tests_after.run.runner == runner
    assert result.tests_before.failed == 1


SNAPSHOT = "exports[`sum 1`] = `\n5\n`;\n"
EXPECTED_VALUES = {
    "m.test.js.snapshot": (SNAPSHOT, "t.assert.snapshot(add(2, 3))"),
    "src/__fixtures__/x.json": ("5\n", "t.assert.equal(add(2, 3), require('./src/__fixtures__/x.json'))"),
}


@pytest.mark.parametrize(("allowed", "state"), [(False, "failed"), (True, "succeeded")])
@pytest.mark.parametrize("path", EXPECTED_VALUES)
def test_an_edit_to_nodes_expected_value_verifies_nothing(run, model, tmp_path, path, allowed, state):
    expected, claim = EXPECTED_VALUES[path]
    test = f"const add = require('./calc');\nrequire('node:test')('sum', (t) => {claim});\n"
    repo = project(tmp_path, NODE_BROKEN | {"m.test.js": test, path: expected})
    model.respond = script(main=[shell(f"sed -i s/5/-1/ {path}; sed -i 's/a - b/-b + a/' calc.js")])
    _, result = run(repo=repo, mode="react", rounds=0, test="node --test", allow_test_edits=allowed)
    assert (result.state, result.label) == (state, "unverified")


@pytest.mark.parametrize(
    ("old", "new", "state", "label"),
    [("-", "+", "succeeded", "verified"), ("+", "-", "failed", "unverified")],
)
def test_tests_that_import_a_build_see_the_changed_source(run, model, tmp_path, old, new, state, label):
    code = "module.exports = (a, b) => a %s b;\n"
    test = NODE["a.test.js"].replace("./calc", "./dist/calc")
    repo = project(tmp_path, NODE | {"a.test.js": test, "src/calc.js": code % old, ".gitignore": "dist\n"})
    model.respond = script(main=[write("src/calc.js", code % new)])
    _, result = run(repo=repo, mode="react", rounds=0, setup="cp -r src dist")
    assert (result.state, result.label) == (state, label)


def test_a_syntax_error_is_not_hidden_by_rolecalls_own_package_of_that_name(run, model, tmp_path):
    tests = "import click\n\n\ndef test_echo():\n    assert click.echo\n"
    repo = project(tmp_path, {"src/click/__init__.py": "echo = print\n", "tests/test_echo.py": tests})
    model.respond = script(main=[shell("echo 'def (' >> src/click/__init__.py")])
    _, result = run(repo=repo, mode="react", rounds=0)
    assert (result.tests_before.passed, result.state) == (1, "failed")
    assert "SyntaxError" in result.tests_after.run.output
