"""Reads the Test Anything Protocol, which tape, Bats and many others print."""

import re

from rolecall_workers.checks.runners import javascript
from rolecall_workers.checks.runners.interface import Runner
from rolecall_workers.checks.runners.outcomes import ParsedOutcomes
from rolecall_workers.checks.runners.reports import Reports

_TEST = re.compile(r"^\s*(not )?ok \d+ (?:- )?(.*?)( # (?i:skip|todo).*)?$", re.MULTILINE)
_COMMENT = re.compile(r"^# (.*)$", re.MULTILINE)


def _read(reports: Reports) -> ParsedOutcomes | None:
    # The JavaScript runners can print TAP too, and their tests must not count twice.
    if javascript.has_reported(reports) or not _TEST.search(reports.output):
        return None
    return _outcomes(reports)


def _outcomes(reports: Reports) -> ParsedOutcomes:
    # tape reports each assertion, most with a stock title, under a comment that names their test.
    is_tape = "TAP version 13\n# " in reports.output and "# Subtest" not in reports.output
    parts = ["", *_COMMENT.split(reports.output)] if is_tape else ["", reports.output]
    for heading, output in zip(parts[::2], parts[1::2], strict=True):
        for failed, title, directive in _TEST.findall(output):
            file = list(javascript.file_outcome(title, bool(failed), reports))
            name = f"{heading}{javascript.SUBTEST}{title}" if heading else title
            yield from file or [(name, "skipped" if directive else "failed" if failed else "passed")]


RUNNER = Runner("tap", _read)
