"""Reads pytest by its JUnit XML report."""

import re
import shlex
from xml.etree.ElementTree import Element

from rolecall_workers.checks.runners.interface import Preparation, Request, Runner
from rolecall_workers.checks.runners.outcomes import (
    UNFINISHED,
    WHOLE_FILE,
    ParsedOutcomes,
    merged,
    unnumbered,
)
from rolecall_workers.checks.runners.reports import Reports, junit_status

# The user's own --junitxml outranks ours. This name tells that report from other files, wherever it goes.
_SUITE = "rolecall-pytest"
_OWN_REPORT = re.compile(r"--junit-?xml[= ]+(\"[^\"]*\"|'[^']*'|[^\s;&|()<>'\"`]+)")
_TOTALS = re.compile(r"^=* ?\d+ (?:passed|failed|errors?)\b.* in [\d.]+s", re.MULTILINE)
_DETAILS = re.compile(
    r"^=+ (?:FAILURES|ERRORS) =+$(?:.*?^=+ short test summary|.*)", re.MULTILINE | re.DOTALL
)


def without_details(output: str) -> str:
    """Removes what failing tests printed, which could be mistaken for another runner's report."""
    return _DETAILS.sub("", output)


def is_partial(reports: Reports) -> bool:
    """Says whether pytest ran more often than it left reports, in which case one overwrote another."""
    return len(_TOTALS.findall(reports.output)) > max(1, len(_own(reports)))


def _prepare(request: Request) -> Preparation:
    options = [f"--junitxml={request.folder}/pytest.xml", "--continue-on-collection-errors"]
    options += ["-o", "junit_family=xunit1", "-o", f"junit_suite_name={_SUITE}"]
    functions = {unnumbered(name).partition("[")[0].rpartition("::")[2] for name in request.only}
    if functions and all(name.isidentifier() for name in functions):
        options += ["-k", " or ".join(sorted(functions))]
    # A report outside the project, as in /tmp, may be gone with the sandbox.
    copies = "; ".join(
        f"cp {path} {shlex.quote(str(request.folder))}/pytest-{number}.xml 2>/dev/null || :"
        for number, path in enumerate(_OWN_REPORT.findall(request.command))
    )
    shell = f"trap {shlex.quote(copies)} EXIT" if copies else ""
    return Preparation({"PYTEST_ADDOPTS": shlex.join(options)}, shell)


def _read(reports: Reports) -> ParsedOutcomes | None:
    suites = _own(reports)
    return _outcomes(suites, reports) if suites else None


def _own(reports: Reports) -> list[Element]:
    """Returns the suite of each run. A copy of a report has the same attributes, the time among them."""
    suites = (suite for root in reports.junit() for suite in root.iter("testsuite"))
    return list({str(suite.attrib): suite for suite in suites if suite.get("name") == _SUITE}.values())


def _outcomes(suites: list[Element], reports: Reports) -> ParsedOutcomes:
    for suite in suites:
        cases = (case for case in suite.iter("testcase") if case.get("name"))
        yield from merged((_name(case, reports), junit_status(case)) for case in cases)
    if re.search(r"^!+ (_pytest\.outcomes\.Exit|KeyboardInterrupt)", reports.output, re.MULTILINE):
        yield UNFINISHED, "failed"


def _name(case: Element, reports: Reports) -> str:
    told, owner, name = case.get("file", ""), case.get("classname"), case.get("name", "")
    file = reports.file_ending(told) or told
    if not owner:
        return file + WHOLE_FILE
    module = told.removesuffix(".py").replace("/", ".")
    if not f"{owner}.".startswith(f"{module}."):  # the test is inherited, and `file` is its parent's
        return f"{reports.in_python_file(owner)}::{name}"
    return "::".join(filter(None, (file, owner.removeprefix(module).lstrip("."), name)))


RUNNER = Runner("pytest", _read, _prepare)
