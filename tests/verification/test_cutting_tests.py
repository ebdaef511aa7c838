"""A single test is found by the name that its runner reports, and cut out without harm to the rest."""

import pytest

from rolecall_workers.checks.spans import reported_as, spans_in, without

HEAD = "import unittest\n"
OLD = "\n\nclass Old(unittest.TestCase):\n    def test_empty(self):\n        pass\n"
NEW = "\n\nclass New(unittest.TestCase):\n    size = 1\n\n    def test_empty(self):\n        pass\n"
TEXT = '\n\n@mark.parametrize("n", [1, 2])\ndef test_text(n):\n    assert """\nat the margin\n"""\n'
SUM, WRONG_SUM = (f'\ntest("{name}", () => {{\n  ok(1);\n}});\n' for name in ("sum", "wrong sum"))
JAVA = "\n    @ParameterizedTest\n    @ValueSource(ints = {1, 2})\n    void adds(int n) {\n    }\n"
GO = "\nfunc TestSum(t *testing.T) {\n\tok()\n}\n"
RUST = "\n#[test]\nfn sums() {\n    assert!(true);\n}\n"


@pytest.mark.parametrize(
    ("path", "before", "test", "after", "reported"),
    [
        ("test_a.py", HEAD + OLD, NEW, TEXT, "test_a.py::New::test_empty"),
        ("test_a.py", HEAD, TEXT, OLD, "test_a.py::test_text[2]"),
        (
            "test_a.py",
            (HEAD + OLD).replace("\n", "\r\n"),
            NEW.replace("\n", "\r\n"),
            "",
            "test_a.New.test_empty",
        ),
        ("a.test.js", f"load();\n{SUM}", WRONG_SUM, "", "a.test.js::adding wrong sum"),
        ("a.test.js", "load();\n", SUM, WRONG_SUM, "a.test.js::adding sum"),
        ("ATest.java", "class ATest {\n", JAVA, "}\n", "ATest::adds(int)[1]"),
        ("a_test.go", "package a\n", GO, GO.replace("Sum", "SumAll"), "example/a::TestSum/two"),
        ("tests/a.rs", "use a;\n", RUST, RUST.replace("sums", "all_sums"), "tests/a.rs::sums"),
    ],
)
def test_only_the_reported_test_is_cut_out(path, before, test, after, reported):
    source = before + test + after
    spans = spans_in(path, source)
    assert without(source, spans, {reported_as(reported, spans).key}) == before + after
