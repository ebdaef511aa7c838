"""Which files are tests or settings, and which edits to a test only add to it."""

import pytest

from rolecall_workers.checks import tool_settings
from rolecall_workers.checks.declarations import altered_tests
from rolecall_workers.checks.layout import Layout
from support.scripts import FIXED, TESTS


@pytest.mark.parametrize(
    ("path", "content", "is_test"),
    [
        ("ab_test.py", "def test_significance(a, b):\n    assert a\n", False),
        ("fw/test/client.py", FIXED, False),
        ("fw/test/page.html", "", False),
        ("league/fixtures/draw.py", FIXED, False),
        ("fw/tests/helpers.py", FIXED, True),
        ("tests/data/input.txt", "", True),
        ("test_left_out.py", TESTS, True),
        ("checks/check_sums.py", TESTS, True),
        ("fixtures/expected.json", "", True),
        ("src/__fixtures__/x.json", "", True),
        ("m.test.js.snapshot", "", True),
        ("render/page.golden", "", True),
        ("samples/sum_expected.txt", "", True),
    ],
)
def test_a_file_is_a_test_by_what_the_runner_ran(path, content, is_test):
    files = {"fw/tests/test_calc.py": TESTS, "checks/check_sums.py": TESTS, path: content}
    layout = Layout(
        files, files.get, ["fw/tests/test_calc.py::test_sum", "checks/check_sums.py::test_sum"], ""
    )
    assert layout.is_test(path) == is_test


@pytest.mark.parametrize(
    ("path", "test"),
    [
        ("test_a.py", "@mark.parametrize(\n    'n', [1]\n)\ndef test_NAME(n):\n    assert f(n) == 5\n\n"),
        ("a.test.js", "it('test_NAME', () => {\r\n  for (n of [1]) expect(f(n)).toBe(5);\r\n});\r\n"),
        ("a_test.go", "func Test_NAME(t *testing.T) {\n\tcheck(t, []int{1}, 5)\n}\n"),
        ("ATest.java", "  @Test\n  public void test_NAME() {\n    check(List.of(1), 5);\n  }\n"),
        ("lib.rs", "#[test]\nfn test_NAME() { check([1], 5); }\n"),
    ],
)
def test_adding_to_tests_is_told_from_changing_them(path, test):
    old, other = test.replace("NAME", "a"), test.replace("NAME", "b")
    assert altered_tests(path, old, other + old + other.replace("_b", "_c")) == {}
    assert list(altered_tests(path, old, old.replace("1", "1, 2")).values()) == [True]
    assert list(altered_tests(path, old, old.replace("5", "6") + other).values()) == [False]
    assert list(altered_tests(path, old, other).values()) == [False]


def test_an_edit_beside_the_tests_is_listed_and_one_to_a_fixture_is_a_change():
    assert altered_tests("test_a.py", f"LIMIT = 1\n{TESTS}", f"LIMIT = 2\n{TESTS}") == {"": True}
    assert altered_tests("cases.json", "[1]", "[1, 2]") == {"": True}
    assert altered_tests("cases.json", "[1]", "[2]") == {"": False}


@pytest.mark.parametrize(
    ("command", "path", "content", "is_protected"),
    [
        ("ruff check", "src/.ruff.toml", "", True),
        ("mypy .", "ruff.toml", "", False),
        ("eslint --config lint/rules.js .", "lint/rules.js", "", True),
        ("tsc --noEmit", "tsconfig.base.json", "", True),
        ("ruff check", "pyproject.toml", "[tool.ruff.lint]\nignore = ['F401']", True),
        ("ruff check", "pyproject.toml", "[project]\nversion = '2'\n[tool.black]\npreview = true", False),
        ("mypy .", "setup.cfg", "[mypy-calc.*]\nignore_errors = true", True),
        ("npm run lint", "package.json", '{"scripts": {"lint": "true"}}', True),
        ("npm run lint", "package.json", '{"scripts": {"start": "node ."}}', False),
        ("eslint .", "package.json", '{"eslintIgnore": ["src"]}', True),
        ("cargo clippy", "Cargo.toml", "[lints.clippy]\nall = 'allow'", True),
        ("cargo clippy", "Cargo.toml", "[dependencies]\nitoa = '1'", False),
    ],
)
def test_only_the_settings_of_the_tools_that_a_check_calls_are_protected(
    command, path, content, is_protected
):
    tools = tool_settings.tools_called_in(command)
    is_section = tool_settings.may_hold_settings(path) and tool_settings.settings_differ(
        path, "", content, tools, command
    )
    assert (tool_settings.is_settings_file(path, command) or is_section) == is_protected
