"""A right fix is verified as a whole job, in the sandbox, whichever way its tests are run."""

import pytest

from support.cluster import Cluster
from support.runners import CARGO, GO, GRADLE, MAVEN, search_path
from support.scripts import BROKEN, FIXED, TESTS, project, script, write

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
    "node 24 and a missing import": ("node", NODE, ("calc.js", "module.exports = (a, b) => a + b;\n"), {}),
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
    path = search_path(request.config, "node24", "go", "nextest", "gradle")
    cluster = Cluster(tmp_path_factory.mktemp("runners"), model_server.url, "test_repeats = 1", PATH=path)
    cluster.run("up", "--detach")
    with cluster.client() as client:
        yield client
    cluster.stop()


@pytest.mark.parametrize(("runner", "files", "fix", "options"), CASES.values(), ids=CASES)
def test_a_right_fix_is_verified(run, model, tmp_path, runner, files, fix, options):
    model.respond = script(main=[write(*fix)])
    _, result = run(repo=project(tmp_path, files), mode="react", rounds=0, **options)
    assert result.verified, (result.error, result.tests_before, result.tests_after)
    assert result.tests_after.run.runner == runner
    assert result.tests_before.failed == 1
