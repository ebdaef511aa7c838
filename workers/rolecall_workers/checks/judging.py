"""Judges a run of the tests by comparing it with an earlier one. Nothing here does I/O."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from rolecall.protocol.evidence import SuiteRun
from rolecall_workers.checks.runners import UNFINISHED, WHOLE_FILE, Outcomes, Status

NO_TESTS_COLLECTED = 5
NAMES_SHOWN = 10

WHOLE_COMMAND = "(the test command)"
"""This names the command's exit status, which is judged like a test where no named test explains it."""


@dataclass(frozen=True)
class SuiteResult:
    run: SuiteRun
    outcomes: Outcomes = field(default_factory=dict)
    is_partial: bool = False
    """This is true if some tests that ran are not among the outcomes."""
    seconds: float = 0

    def names_with(self, status: Status) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if outcome == status]

    @property
    def found_no_tests(self) -> bool:
        return self.run.runner == "pytest" and not self.outcomes and self.run.status == NO_TESTS_COLLECTED


def tolerated(after: SuiteResult, before: SuiteResult | None) -> list[str]:
    failed_before = set(before.names_with("failed") if before else ()) - {UNFINISHED}
    return [name for name in after.names_with("failed") if name in failed_before]


def problems(
    after: SuiteResult,
    before: SuiteResult | None,
    excused: list[str],
    skips_itself: Callable[[str], bool],
    flaky: Collection[str] = (),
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
        "Failed": sorted(set(after.names_with("failed")) - {*excused, *flaky}),
        "Now skipped": [
            name
            for name in after.names_with("skipped")
            if earlier.get(name) != "skipped" and (name in earlier or not skips_itself(name))
        ],
        "No longer run": dropped(after, before),
    }
    reasons = [f"{what}: {listed(names)}." for what, names in found.items() if names]
    is_as_before = excused and before and run.status == before.run.status
    is_by_chance = any(name == WHOLE_COMMAND or after.outcomes.get(name) == "failed" for name in flaky)
    if not reasons and run.status and not is_as_before and not is_by_chance:
        reasons.append(f"The test command ended with status {run.status}.")
    if not reasons and run.runner and not run.passed and not excused and not flaky:
        reasons.append("No test passed.")
    return reasons


def outcome_of_command(result: SuiteResult, after: SuiteResult) -> Outcomes:
    """Returns the outcome of WHOLE_COMMAND in a run that is to be compared with `after`."""
    if not result.run.status:
        return {WHOLE_COMMAND: "passed"}
    is_explained = result.names_with("failed") and after.run.runner and not after.is_partial
    return {} if is_explained else {WHOLE_COMMAND: "failed"}


def kept_from_running(after: SuiteResult, without: SuiteResult) -> list[str]:
    """Returns the tests that did not run without the change, because they failed to load or to build."""
    absent = [name for name in after.names_with("passed") if name not in without.outcomes]
    if without.run.status and not without.outcomes:
        return absent
    lost = {*after.outcomes, *dropped(after, without), UNFINISHED}
    files = {name.partition("::")[0] for name in without.names_with("failed") if name not in lost}
    if files <= {name.partition("::")[0] for name in absent}:
        return [name for name in absent if name.partition("::")[0] in files]
    return absent


def dropped(after: SuiteResult, before: SuiteResult | None) -> list[str]:
    """Returns the tests that ran before, and no longer do."""
    if not before or not after.run.runner or after.is_partial:
        return []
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


def listed(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
