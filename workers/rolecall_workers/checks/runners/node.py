"""Reads `node --test` by the report that hooks/node.mjs writes.

Where that cannot be added, as with `node a.test.js` or `tsx --test`, its printed list is read.
"""

import re

from rolecall_workers.checks.runners import javascript
from rolecall_workers.checks.runners.interface import Runner
from rolecall_workers.checks.runners.outcomes import ParsedOutcomes, Status
from rolecall_workers.checks.runners.reports import Reports

_MARKS: dict[str, Status] = {"✔": "passed", "✖": "failed", "﹣": "skipped"}
_LISTED = re.compile(r"^\s*([✔✖﹣]) (.*) \([\d.]+ms\)( #.*)?$", re.MULTILINE)


def _read(reports: Reports) -> ParsedOutcomes | None:
    if javascript.has_reported(reports):
        return javascript.reader("node")(reports)
    return _printed(reports) if "ℹ tests " in reports.output else None


def _printed(reports: Reports) -> ParsedOutcomes:
    for mark, title, directive in _LISTED.findall(reports.output.partition("✖ failing tests:")[0]):
        file = list(javascript.file_outcome(title, mark == "✖", reports))
        yield from file or [(title, "skipped" if directive else _MARKS[mark])]


RUNNER = Runner("node", _read, javascript.prepare)
