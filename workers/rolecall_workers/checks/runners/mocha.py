"""Reads Mocha by the report that hooks/mocha.cjs writes."""

from rolecall_workers.checks.runners import javascript
from rolecall_workers.checks.runners.interface import Runner

RUNNER = Runner("mocha", javascript.reader("mocha"), javascript.prepare)
