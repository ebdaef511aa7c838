"""Reads Jest by the report that hooks/jest.cjs writes."""

from rolecall_workers.checks.runners import javascript
from rolecall_workers.checks.runners.interface import Runner

RUNNER = Runner("jest", javascript.reader("jest"), javascript.prepare)
