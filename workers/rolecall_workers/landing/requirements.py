"""Says what a combination of changes has to pass, and judges a run by that. Nothing here does I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rolecall.protocol.landing import Change
from rolecall_workers.checks import judging
from rolecall_workers.checks.judging import WHOLE_COMMAND, SuiteResult
from rolecall_workers.checks.varying_names import renamings


@dataclass
class Requirement:
    """This is one command that has to pass, for the sake of the `jobs` that were checked with it."""

    command: str
    is_suite: bool
    """This is false for a `--check` command, of which only the exit status counts."""
    jobs: list[str] = field(default_factory=list)
    own_tests: dict[str, str] = field(default_factory=dict)
    """This maps each test that verified a change to that change's job."""
    removed: set[str] = field(default_factory=set)
    flaky: set[str] = field(default_factory=set)

    def broken_in(self, after: SuiteResult, before: SuiteResult) -> list[str]:
        """Returns the tests that fail, and then those that should have run and did not.

        A test that failed `before`, on the present files, is excused unless it is a change's own.
        """
        if after.run.stopped:
            return [WHOLE_COMMAND]
        excused = {*judging.tolerated(after, before), *self.flaky} - self.own_tests.keys()
        failed = after.names_with("failed")
        expected = dict.fromkeys([*self.own_tests, *before.names_with("passed")])
        for name in (*self.removed, WHOLE_COMMAND):
            expected.pop(name, None)
        renamed = renamings({**expected, **before.outcomes}, after.outcomes)
        unseen = None if after.is_partial else "skipped"
        not_run = [
            name for name in expected if after.outcomes.get(renamed.get(name, name), unseen) == "skipped"
        ]
        broken = [*(name for name in failed if name not in excused), *not_run]
        # Failures that are excused explain a status only if it is the one that they gave before.
        is_explained = failed and (after.run.status == before.run.status or self.flaky.intersection(failed))
        is_unexplained = after.run.status and (WHOLE_COMMAND in self.own_tests or not is_explained)
        return broken or ([WHOLE_COMMAND] if is_unexplained else [])


def requirements_of(changes: Sequence[Change]) -> list[Requirement]:
    """Returns each command that any of the changes was verified with, the test commands first."""
    suites: dict[str, Requirement] = {}
    checks: dict[str, Requirement] = {}
    for change in (change for change in changes if change.is_chosen and change.check.run):
        assert change.check.run
        suite = suites.setdefault(change.check.run.command, Requirement(change.check.run.command, True))
        suite.jobs.append(change.job)
        suite.own_tests = {test.name: change.job for test in change.check.deciding} | suite.own_tests
        for run in change.check.checks:
            checks.setdefault(run.command, Requirement(run.command, False)).jobs.append(change.job)
    for suite in suites.values():
        suite.removed = {name for change in changes for name in change.check.removed_tests}
        suite.flaky = {name for change in changes for name in change.check.flaky}
    return [*suites.values(), *(check for check in checks.values() if check.command not in suites)]
