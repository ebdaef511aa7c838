"""Reads `go test` by its JSON events, which hooks/go/go asks for. A test's name begins with its package.

GOFLAGS would be simpler than a wrapper, but Makefiles hand that variable to `go build` as arguments.
"""

import sys

from rolecall_workers.checks.runners.interface import Preparation, Request, Runner, wrapping
from rolecall_workers.checks.runners.outcomes import WHOLE_FILE, Outcomes, ParsedOutcomes, Status, merged
from rolecall_workers.checks.runners.reports import Reports, json_lines

# A test that starts and never ends has crashed its package.
_ACTIONS: dict[str, Status] = {"run": "failed", "pass": "passed", "fail": "failed", "skip": "skipped"}


def _prepare(request: Request) -> Preparation:
    variables = {"ROLECALL_PYTHON": sys.executable}
    functions = {name.partition("::")[2].partition("/")[0] for name in request.only}
    if functions and all(name.isidentifier() for name in functions):
        variables["ROLECALL_ONLY_FUNCTIONS"] = f"^({'|'.join(sorted(functions))})$"
    return Preparation(variables, wrapping("go", request))


def _read(reports: Reports) -> ParsedOutcomes | None:
    runs = map(_of_one_run, reports.named("go-*.report"))
    return list(merged(test for run in runs for test in run)) or None


def _of_one_run(content: bytes) -> ParsedOutcomes:
    packages: dict[str, Outcomes] = {}
    for event in json_lines(content):
        status, package, test = (
            _ACTIONS.get(str(event.get("Action"))),
            event.get("Package"),
            event.get("Test"),
        )
        tests = packages.setdefault(str(package), {})
        if status and test and not str(test).startswith("Benchmark"):
            name = f"{package}::{test}"
            # With -count a test runs again, and each run that ends has to pass.
            if event["Action"] == "fail":
                yield name, status
            tests[name] = status
        elif status == "failed" and not test and "failed" not in tests.values():
            tests[f"{package}{WHOLE_FILE}"] = status
    for tests in packages.values():
        yield from tests.items()


RUNNER = Runner("go", _read, _prepare)
