"""Reads Vitest by the report that hooks/vitest.mjs writes."""

from rolecall_workers.checks.runners import javascript
from rolecall_workers.checks.runners.interface import Runner

RUNNER = Runner("vitest", javascript.reader("vitest"), javascript.prepare)
