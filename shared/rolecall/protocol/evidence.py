"""The evidence for a result: checked quotations, a reviewer's issues, and runs of the tests."""

from typing import Literal

from pydantic import Field

from rolecall.protocol.data import Data

Verdict = Literal["approve", "revise"]

Label = Literal["verified", "green", "unverified"]
"""A `green` change, such as a refactor, is one that no test needs and that keeps the user's tests passing."""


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
    place: str | None = None
    """Says where the quotation is, in a source with sheets, slides, cells or chapters."""
    code: str | None = None
    """If this is set, the finding is computed: the quotation is what this Python prints."""
    follows: bool | None = None
    """A model's judgement of whether the claim follows from the quotation. `verified` ignores it."""


class Unsupported(Data):
    """A sentence of an answer that its findings do not bear out."""

    sentence: str
    problem: str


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

    @property
    def found_tests(self) -> bool:
        return not self.runner or bool(self.passed + self.failed + self.skipped)

    def __str__(self) -> str:
        if self.stopped:
            return f"stopped at the limit on {self.stopped}"
        if not self.runner:
            return f"exit status {self.status} (exit status only)"
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        return f"{self.passed} passed, {self.failed} failed{skipped}"


class DecidingTest(Data):
    """A test that failed every time without the change, and passed every time with it."""

    name: str
    owner: Literal["user", "team"]
    runs_change: bool | None = None
    """This is true if it was seen to run the changed code, and None if that was not measured."""


class Lines(Data):
    """Consecutive lines of a file, as they are numbered after the change."""

    path: str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.path}:{self.first}" + (f"-{self.last}" if self.last > self.first else "")


class Check(Data):
    """What code concluded from running the tests. With no `run`, there were none."""

    run: SuiteRun | None = None
    problems: tuple[str, ...] = ()
    tolerated: tuple[str, ...] = ()
    restored: tuple[str, ...] = ()
    own_tests_only: bool = False
    fails_without_change: bool | None = None
    """This is true if some test is deciding. It is None until the final files have passed."""
    deciding: tuple[DecidingTest, ...] = ()
    repeats: int = 0
    """Each deciding test was run this many more times, both with the change and without it."""
    doubt: str | None = None
    """This says why tests that pass do not verify the change."""
    is_green: bool = False
    flaky: tuple[str, ...] = ()
    unexercised: tuple[Lines, ...] = ()
    """No test ran this changed code."""
    unmeasured: tuple[str, ...] = ()
    """It is not known what the tests ran of these changed files."""
    removed_tests: tuple[str, ...] = ()
    changed_tests: tuple[str, ...] = ()
    checks: tuple[SuiteRun, ...] = ()
    """These are the runs of the commands that were given with `--check`."""
    side_effects: tuple[str, ...] = ()
    """Each says how a function now behaves differently, in a way that no test asks for."""

    @property
    def verified(self) -> bool:
        return self.run is not None and not self.problems and bool(self.fails_without_change)

    @property
    def verdict(self) -> Verdict:
        return "revise" if self.problems else "approve"

    @property
    def failed_runs(self) -> list[SuiteRun]:
        """These are the runs whose output explains the problems."""
        failed_checks = [run for run in self.checks if run.status]
        return failed_checks or ([self.run] if self.run and self.problems else [])
