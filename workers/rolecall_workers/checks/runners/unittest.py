"""Reads the output of `unittest -v`, which has no structured report.

What a test prints or logs comes between its name and its verdict. So the verdict is taken from the
list of failures at the end, and a test that started and is not listed there has passed.
"""

import re

from rolecall_workers.checks.runners.interface import Runner
from rolecall_workers.checks.runners.outcomes import UNFINISHED, WHOLE_FILE, Outcomes, ParsedOutcomes
from rolecall_workers.checks.runners.reports import Reports

_TEST = r"(\w+) \(([\w.]+)\)"
# The second line, if there is one, is the first of the test's docstring.
_STARTED = re.compile(rf"(?:^|(?<= \.\.\. )){_TEST}(?=(?:\n.*?)? \.\.\. )", re.MULTILINE)
_FAILED = re.compile(rf"^={{70}}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_TEST}", re.MULTILINE)
_SKIPPED = re.compile(r"(?:^| \.\.\. )(?:skipped ['\"].*|expected failure)$", re.MULTILINE)
_SKIPPED_SUBTEST = re.compile(rf"^  {_TEST} .*(?:\n.*)?? \.\.\. skipped .*", re.MULTILINE)
_TOTAL = re.compile(r"^-{70}\nRan \d+ tests? in .*", re.MULTILINE)
_FIXTURES = {"setUpClass", "tearDownClass", "setUpModule", "tearDownModule"}


def _read(reports: Reports) -> ParsedOutcomes | None:
    return _outcomes(reports) if _STARTED.search(reports.output) else None


def _outcomes(reports: Reports) -> ParsedOutcomes:
    *finished, rest = _TOTAL.split(reports.output)
    for run in finished:
        yield from _of_one_run(run, reports).items()
    if _STARTED.search(rest):
        yield UNFINISHED, "failed"


def _of_one_run(output: str, reports: Reports) -> Outcomes:
    first_failure = _FAILED.search(output)
    listing = _SKIPPED_SUBTEST.sub("", output[: first_failure.start()] if first_failure else output)
    _, *parts = _STARTED.split(listing)
    outcomes: Outcomes = {
        _name(method, place, reports): "skipped" if _SKIPPED.search(printed) else "passed"
        for method, place, printed in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    }
    for method, place in _FAILED.findall(output):
        outcomes[_name(method, place, reports)] = "failed"
    return outcomes


def _name(method: str, place: str, reports: Reports) -> str:
    if unloaded := re.match(r"unittest\.loader\.(?:_FailedTest|ModuleSkipped)\.?(.*)", place):
        return reports.in_python_file(unloaded[1] or method) + WHOLE_FILE
    if method in _FIXTURES:
        return reports.in_python_file(place) + WHOLE_FILE
    owner = place.removesuffix(f".{method}")  # Python names the method twice since 3.11
    return f"{reports.in_python_file(owner)}::{method}"


RUNNER = Runner("unittest", _read)
