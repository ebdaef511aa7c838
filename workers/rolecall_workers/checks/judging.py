"""Judges a run of the tests by comparing it with an earlier one. Nothing here does I/O."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from rolecall.protocol.evidence import SuiteRun
from rolecall_workers.checks.runners import UNFINISHED, WHOLE_FILE, Outcomes, Status

NO_TESTS_COLLECTED = 5
NAMES_SHOWN = 10


@dataclass(frozen=True)
class SuiteResult:
    run: SuiteRun
    outcomes: Outcomes = field(default_factory=dict)
    is_partial: bool = False
    """This is true if some tests that ran are not among the outcomes."""

    def names_with(self, status: Status) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if outcome == status]

    @property
    def found_no_tests(self) -> bool:
        return self.run.runner == "pytest" and not self.outcomes and self.run.status == NO_TESTS_COLLECTED


def tolerated(after: SuiteResult, before: SuiteResult | None) -> list[str]:
    failed_before = set(before.names_with("failed") if before else ()) - {UNFINISHED}
    return [name for name in after.names_with("failed") if name in failed_before]


def problems(
    after: SuiteResult, before: SuiteResult | None, excused: list[str], skips_itself: Callable[[str], bool]
) -> list[str]:
    """Returns the reasons why the run is no pass. `skips_itself` says if a test's file asks for skips."""
    run, earlier = after.run, before.outcomes if before else {}
    if run.stopped:
        advice = " If it only needs longer, raise --test-timeout." if run.stopped == "time" else ""
        return [
            f"The test command did not end by itself: it was stopped at the limit on {run.stopped}.{advice}"
        ]
    is_silent = (earlier and not run.runner) or (
        re.search(r"\bpytest\b", run.command) and "pytest" not in (run.runner or "")
    )
    if is_silent and not run.status:
        return ["The test command exited early, without reporting its tests."]
    found = {
        "Failed": sorted(set(after.names_with("failed")) - set(excused)),
        "Now skipped": [
            name
            for name in after.names_with("skipped")
            if earlier.get(name) != "skipped" and (name in earlier or not skips_itself(name))
        ],
        "No longer run": _dropped(after, before) if before and run.runner and not after.is_partial else [],
    }
    reasons = [f"{what}: {_listed(names)}." for what, names in found.items() if names]
    is_as_before = excused and before and run.status == before.run.status
    if not reasons and run.status and not is_as_before:
        reasons.append(f"The test command ended with status {run.status}.")
    if not reasons and run.runner and not run.passed and not excused:
        reasons.append("No test passed.")
    return reasons


def shows_the_change(after: SuiteResult, without: SuiteResult) -> bool:
    """Says whether a test that passes with the change fails without it."""
    if not (after.run.runner and without.run.runner) or after.is_partial:  # no names can be compared
        return bool(without.run.status or without.run.stopped)
    passed, dropped = set(after.names_with("passed")), _dropped(after, without)
    gone = (
        name for name in without.names_with("failed") if name not in after.outcomes and name not in dropped
    )
    return not passed.isdisjoint(without.names_with("failed")) or any(name != UNFINISHED for name in gone)


def _dropped(after: SuiteResult, before: SuiteResult) -> list[str]:
    ran = [name for name, status in before.outcomes.items() if status != "skipped" and name != UNFINISHED]
    # These runners can name a failure after its error. The fix ends that name, but not the test.
    if re.search("tap|mocha", after.run.runner or "") and after.run.passed + after.run.failed >= len(ran):
        ran = before.names_with("passed")
    return [name for name in ran if _is_dropped(name, after)]


def _is_dropped(name: str, after: SuiteResult) -> bool:
    if name in after.outcomes:
        return False
    if not name.endswith(WHOLE_FILE):
        return f"{name.partition('::')[0]}{WHOLE_FILE}" not in after.outcomes
    # A file that could not be loaded has to have become tests that ran. Only pytest says which those are.
    file = name.removesuffix(WHOLE_FILE) if name.endswith(f".py{WHOLE_FILE}") else ""
    return not any(other.startswith(file) and status != "skipped" for other, status in after.outcomes.items())


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
