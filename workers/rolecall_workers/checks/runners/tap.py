"""Reads the Test Anything Protocol, which tape, Bats and many others print."""

import re

from rolecall_workers.checks.runners import javascript
from rolecall_workers.checks.runners.interface import Runner
from rolecall_workers.checks.runners.outcomes import ParsedOutcomes
from rolecall_workers.checks.runners.reports import Reports

_TEST = re.compile(r"^\s*(not )?ok \d+ (?:- )?(.*?)( # (?i:skip|todo).*)?$", re.MULTILINE)


def _read(reports: Reports) -> ParsedOutcomes | None:
    # The JavaScript runners can print TAP too, and their tests must not count twice.
    if javascript.has_reported(reports) or not _TEST.search(reports.output):
        return None
    return _outcomes(reports)


def _outcomes(reports: Reports) -> ParsedOutcomes:
    for failed, title, directive in _TEST.findall(reports.output):
        file = list(javascript.file_outcome(title, bool(failed), reports))
        yield from file or [(title, "skipped" if directive else "failed" if failed else "passed")]


RUNNER = Runner("tap", _read)
