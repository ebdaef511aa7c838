"""The tracers, on the real runners: which changed lines ran, and whether that can stand for the change."""

import subprocess

import pytest

from rolecall_workers.checks import protection
from rolecall_workers.checks.coverage.measurement import Measurement, pieces_of
from rolecall_workers.checks.coverage.traces import Tracer
from rolecall_workers.checks.runners import Recording
from support.runners import INSTALLED, search_path
from support.scripts import BROKEN, FIXED, TESTS, project

slow = pytest.mark.slow


@pytest.fixture
def measure(tmp_path, pytestconfig):
    """Traces a command on `files`, of which those in `old` were changed from what it holds."""

    def measure(command, files, old, *runners):
        changed = {path: pieces_of(path, text, files[path]) for path, text in old.items()}
        path, work = search_path(pytestconfig, *runners), project(tmp_path / "work", files, commit=False)
        if "npm" in runners:
            (work / "node_modules").symlink_to(INSTALLED / "npm/node_modules")
        tracer, recording = Tracer(changed), Recording(command, work)
        variables = {"PATH": path, "HOME": str(tmp_path), "CI": "true"} | recording.variables
        with tracer.watch(tmp_path, tmp_path / "work") as prelude:
            subprocess.run(["bash", "-c", prelude + recording.script], cwd=work, env=variables, check=True)
        return Measurement(changed, tracer.trace, files, lambda path: protection.is_test(path, command))

    return measure


def idle(measurement):
    return [str(lines) for lines in measurement.unexercised()]


UNITTEST = (
    "import unittest, calc\nclass T(unittest.TestCase):\n    def test_sum(self):\n        calc.add(2, 3)\n"
)
CHILD = (
    "import subprocess, sys\ndef test_sum():\n"
    "    subprocess.run([sys.executable, '-c', 'import calc; calc.add(2, 3)'], env={}, check=True)\n"
)
OWN_TRACER = "import sys, calc\ndef test_sum():\n    sys.settrace(None)\n    calc.add(2, 3)\n"


@pytest.mark.parametrize(
    ("command", "tests", "expected"),
    [
        pytest.param("PYTHONPATH=. pytest -q -k sum", TESTS, "test_calc.py::test_sum", id="pytest"),
        pytest.param("python -m unittest", UNITTEST, "test_calc.py::T::test_sum", id="unittest"),
        pytest.param("python -c 'import test_calc as t; t.test_sum()'", CHILD, "", id="a child process"),
        pytest.param("python -c 'import test_calc as t; t.test_sum()'", OWN_TRACER, "", id="another tracer"),
    ],
)
def test_python_lines_are_traced_to_the_test_that_ran_them(measure, command, tests, expected):
    code = "def add(a, b):\n    if a is None:\n        return b  # Rare.\n    return a + b\n"
    measured = measure(command, {"calc.py": code, "test_calc.py": tests}, {"calc.py": BROKEN})
    assert (measured.tests_that_run_it(), idle(measured)) == ({expected}, ["calc.py:3"])


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        pytest.param(FIXED, "# Adds.\n" + FIXED.replace("b\n", "b  # sum\n"), False, id="comments"),
        pytest.param("N = 1\n" + FIXED, "N = 2\n" + FIXED, True, id="a constant"),
        pytest.param("import os\n" + FIXED, FIXED, True, id="a removed import"),
        pytest.param(BROKEN, "import os\n__all__ = ['add']\n" + FIXED, False, id="names beside a body"),
        pytest.param(
            "N = 1\n", "N = 2\ndef median(): raise NotImplementedError\n", False, id="a one-line def"
        ),
        pytest.param('"""\n>>> 1\n2\n"""\n', '"""\n>>> 1\n1\n"""\n', False, id="a doc test's value"),
    ],
)
def test_what_runs_at_import_stands_only_for_itself(measure, old, new, counts):
    measured = measure("python -c 'import calc'", {"calc.py": new}, {"calc.py": old})
    assert (measured.acts_at_import(), measured.tests_that_run_it()) == (counts, set())
    assert not measured.may_act_unseen()


def test_an_overload_is_not_listed_as_code_that_no_test_runs(measure):
    new = f"from typing import overload\n@overload\ndef add(a: int, b: int): ...\n{FIXED}"
    assert not idle(measure("python -c 'import calc'", {"calc.py": new}, {"calc.py": FIXED}))


def test_a_removed_line_counts_when_its_function_runs(measure):
    old = FIXED.replace("    return", "    a = 0\n    return")
    assert measure(
        "python -c 'import calc; calc.add(1, 2)'", {"calc.py": FIXED}, {"calc.py": old}
    ).tests_that_run_it()


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("python test_a.py", {"a.py": "open('rates.json')\n", "test_a.py": "import a\nopen('sum.json')\n"}),
        ("node a.test.js", {"a.js": "require('./rates')", "a.test.js": "require('./a'); require('./sum')"}),
    ],
    ids=["python", "node"],
)
def test_data_that_only_the_tests_read_is_told_from_the_products(measure, command, files):
    measured = measure(
        command, files | {"rates.json": "1", "sum.json": "1"}, {"rates.json": "", "sum.json": ""}
    )
    assert (measured.read_by_tests(), measured.acts_at_import()) == (["sum.json"], True)


SOURCE = """// Größen 😀
{export}function add(a{type}, b{type}) {{
  if (a < 0) {{
    throw new Error("negative");
  }}
  return a + b;
}}

{export}function median(all{type}) {{
  throw new Error("to do");
}}
{exports}"""
COMMON = SOURCE.format(export="", type="", exports="module.exports = { add, median };\n")
MODULE = SOURCE.format(export="export ", type="", exports="")
TYPED = SOURCE.format(
    export="export ", type=": number", exports="export interface Sum {\n  total: number;\n}\n"
)
CALL = "('sum', () => { calc.add(2, 3); calc.median; });\n"
REQUIRE, IMPORT = "const calc = require('./calc');\n", "import * as calc from './calc.{}';\n"
NODE_TEST, VITEST = "import test from 'node:test';\n", "import { test } from 'vitest';\n"
SLOW_TO_END = (
    "process.on('SIGTERM', () => setTimeout(() => process.reallyExit(+!process.emit('exit')), 1500));\n"
)


def case(name, command, source, tests, *runners):
    return pytest.param(command, source, tests, runners, id=name, marks=[slow] if runners else [])


@pytest.mark.parametrize(
    ("command", "source", "tests", "runners"),
    [
        case("node", "node --test", ("calc.js", COMMON), ("a.test.js", f"{REQUIRE}require('node:test')")),
        case(
            "node modules",
            "NODE_OPTIONS= node --test",
            ("calc.mjs", MODULE),
            ("a.test.mjs", f"{NODE_TEST}{IMPORT.format('mjs')}test"),
        ),
        case(
            "node types",
            "node --test",
            ("calc.mts", TYPED),
            ("a.test.mts", f"{NODE_TEST}{IMPORT.format('mts')}test"),
            "node24",
        ),
        case("mocha", "mocha a.test.js", ("calc.js", COMMON), ("a.test.js", f"{REQUIRE}it"), "npm", "node24"),
        case(
            "tsx",
            "node --import tsx --test a.test.ts",
            ("calc.ts", TYPED),
            ("a.test.ts", f"{NODE_TEST}{IMPORT.format('ts')}test"),
            "npm",
        ),
        case("jest", "jest", ("calc.js", COMMON), ("a.test.js", f"{REQUIRE}test"), "npm"),
        case(
            "vitest",
            "vitest run",
            ("calc.ts", TYPED),
            ("a.test.ts", f"{VITEST}{IMPORT.format('ts')}test"),
            "npm",
        ),
        case(
            "vitest with a worker that is slow to end",
            "vitest run",
            ("calc.ts", TYPED),
            ("a.test.ts", f"{VITEST}{IMPORT.format('ts')}{SLOW_TO_END}test"),
            "npm",
        ),
    ],
)
def test_javascript_lines_are_traced_through_transpilers(measure, command, source, tests, runners):
    (path, code), (test_path, start) = source, tests
    measured = measure(
        command, {path: code, test_path: start + CALL, "package.json": "{}"}, {path: ""}, *runners
    )
    assert idle(measured) == [f"{path}:4", f"{path}:9-10"]
    assert measured.tests_that_run_it()
    assert not measured.unmeasured()


def test_a_node_build_without_a_source_map_is_reported_as_not_measured(measure):
    measured = measure("cp calc.js built.js && node built.js", {"calc.js": COMMON}, {"calc.js": ""})
    assert (measured.unmeasured(), idle(measured), measured.may_act_unseen()) == (["calc.js"], [], True)
