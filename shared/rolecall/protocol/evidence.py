"""The evidence for a result: checked quotations, a reviewer's issues, and runs of the tests."""

from typing import Literal

from pydantic import Field

from rolecall.protocol.data import Data

Verdict = Literal["approve", "revise"]


class Finding(Data):
    """A claim with its quotation. Only the code that found the quotation sets `verified`."""

    claim: str
    source: str
    quote: str
    confidence: float = Field(ge=0, le=1)
    verified: bool = False
    problem: str | None = None
    page: int | None = None
    date: str | None = None


class Issue(Data):
    """A fault that a reviewer points to."""

    problem: str
    path: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part)
        return f"{place}: {self.problem}" if place else self.problem


class SuiteRun(Data):
    """One run of the test command. Without a `runner` that we can read, only its status counts."""

    command: str
    status: int
    output: str
    runner: str | None = None
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    stopped: str | None = None
    outcomes: str | None = None
    """The name of the job's attachment that holds each test's outcome."""

    def __str__(self) -> str:
        if self.stopped:
            return f"stopped at the limit on {self.stopped}"
        if not self.runner:
            return f"exit status {self.status} (exit status only)"
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        return f"{self.passed} passed, {self.failed} failed{skipped}"


class Check(Data):
    """What code concluded from running the tests. With no `run`, there were none."""

    run: SuiteRun | None = None
    problems: tuple[str, ...] = ()
    tolerated: tuple[str, ...] = ()
    restored: tuple[str, ...] = ()
    own_tests_only: bool = False
    fails_without_change: bool | None = None

    @property
    def verified(self) -> bool:
        return self.run is not None and not self.problems and bool(self.fails_without_change)
