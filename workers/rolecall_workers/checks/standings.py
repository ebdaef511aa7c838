"""Decides, from how often one test passed and failed, what it shows and whether it has to run again.

A test that passes with probability p looks deciding with probability (p(1-p))^(repeats+1). With five
repeats that is at most 1 in 4,096. Nothing here does I/O.
"""

from dataclasses import dataclass, field
from typing import Literal

Version = Literal["after", "before", "without"]
"""These are the final files, the user's snapshot, and the snapshot with the final tests."""

Standing = Literal["deciding", "passing", "flaky", "unsteady", "failing"]
"""A `flaky` test varies whatever the change does. An `unsteady` one varies only with the change."""

FAILURES_TO_BLAME = 3
"""Fewer failures than this are as likely to come from a test that was always a little flaky."""


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0

    @property
    def runs(self) -> int:
        return self.passed + self.failed

    @property
    def is_mixed(self) -> bool:
        return bool(self.passed and self.failed)

    @property
    def always_failed(self) -> bool:
        return bool(self.failed and not self.passed)


@dataclass
class Record:
    """This counts one test's outcomes on each version of the files."""

    after: Tally = field(default_factory=Tally)
    before: Tally = field(default_factory=Tally)
    without: Tally = field(default_factory=Tally)

    def on(self, version: Version) -> Tally:
        return {"after": self.after, "before": self.before, "without": self.without}[version]


def most_runs(repeats: int) -> int:
    """Returns the limit on the runs of one version. Only a test that varies with the change reaches it."""
    return 3 * repeats + 1


def version_to_repeat(record: Record, repeats: int, must_be_steady: bool) -> Version | None:
    """Returns the version on which the test has to run next, or None if its standing is settled."""
    after, before, without = record.after, record.before, record.without
    if after.always_failed and after.runs <= repeats:
        return "after"
    if before.is_mixed or not after.runs:
        return None
    if after.failed:
        if 0 < before.runs < (most_runs(repeats) if after.passed else repeats + 1):
            return "before"
        is_suspect = after.passed and before.passed and after.failed < FAILURES_TO_BLAME
        return "after" if is_suspect and after.runs < most_runs(repeats) else None
    if without.always_failed and without.runs <= repeats:
        return "without"
    return "after" if (without.always_failed or must_be_steady) and after.runs <= repeats else None


def standing(record: Record, repeats: int) -> Standing:
    after, before, without = record.after, record.before, record.without
    if before.is_mixed:
        return "flaky"
    if after.always_failed:
        return "failing"
    if after.failed:
        is_blamed = before.always_failed or (before.passed and after.failed >= FAILURES_TO_BLAME)
        return "unsteady" if is_blamed else "flaky"
    if without.is_mixed:
        return "flaky"
    return "deciding" if min(after.passed, without.failed) > repeats else "passing"
