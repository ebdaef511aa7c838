"""Decides which runs of the tests a job needs: before the change, after it, and without it."""

import re

from rolecall.files.repository import Blob
from rolecall.protocol.evidence import Check
from rolecall_workers.checks import judging, protection
from rolecall_workers.checks.detection import usual_test_command
from rolecall_workers.checks.judging import SuiteResult
from rolecall_workers.checks.running import baseline_result, run_suite
from rolecall_workers.context import WorkerContext

_ASKS_FOR_SKIPS = re.compile(r"skip|xfail|expectedFailure", re.IGNORECASE)
_PROJECT_FILES = {"package.json", "Cargo.toml", "go.mod", "Makefile", "pyproject.toml"}


def verify(context: WorkerContext) -> Check:
    """Checks the final files, and finds out whether the tests have anything to do with the change."""
    check, after = _check(context)
    if after and not check.problems:
        check = _without_new_tests(context, check, after.run.command)
    if after and not check.problems:
        check = check.but(fails_without_change=_fails_without_change(context, after))
    return check


def check_files(context: WorkerContext) -> Check:
    return _check(context)[0]


def test_command(context: WorkerContext) -> str | None:
    assignment = context.assignment
    if known := assignment.job.testing.test or (assignment.baseline and assignment.baseline.command):
        return known
    listing = context.workspace.listing()
    return usual_test_command(listing, lambda path: context.workspace.text_of(listing[path]))


def guarded_command(context: WorkerContext) -> str | None:
    """Returns the command of the user's own tests, if there are some and they may not be edited."""
    assignment = context.assignment
    if assignment.job.testing.allow_test_edits or not _user_has_tests(context) or not assignment.baseline:
        return None
    return assignment.baseline.command


def _user_has_tests(context: WorkerContext) -> bool:
    assignment = context.assignment
    run = assignment.baseline
    return bool(assignment.job.snapshot and run and (not run.runner or run.passed + run.failed + run.skipped))


def _check(context: WorkerContext) -> tuple[Check, SuiteResult | None]:
    restored = _tampered_with(context)
    context.workspace.commit = context.workspace.amended(restored)
    command = test_command(context)
    if not command:
        return Check(), None
    before, after = baseline_result(context), run_suite(context, command, context.workspace.commit)
    testing = context.job.testing
    if after.found_no_tests and not testing.test and not _user_has_tests(context):
        return Check(), None
    problems, excused = _problems(context, after, before)
    if altered := _altered_inline_tests(context):
        problems.append(f"The user's tests were changed or removed: {', '.join(altered)}. Put them back.")
    if problems and restored:
        problems.append(
            f"The user's tests and test settings were restored first: {', '.join(restored)}."
            " Only --allow-test-edits lets them be changed."
        )
    check = Check(
        run=after.run,
        problems=tuple(problems),
        tolerated=tuple(excused),
        restored=tuple(restored),
        own_tests_only=not _user_has_tests(context),
    )
    return check, after


def _problems(
    context: WorkerContext, after: SuiteResult, before: SuiteResult | None
) -> tuple[list[str], list[str]]:
    """Returns why the run is no pass, and the failures that are tolerated."""
    listing = context.workspace.listing()

    def skips_itself(test: str) -> bool:
        blob = listing.get(test.partition("::")[0])
        return blob is None or bool(_ASKS_FOR_SKIPS.search(context.workspace.searchable(blob)))

    tolerates = context.job.testing.tolerate_failing
    excused = judging.tolerated(after, before) if tolerates else []
    return judging.problems(after, before, excused, skips_itself), excused


def _without_new_tests(context: WorkerContext, check: Check, command: str) -> Check:
    """Runs the user's tests alone, since a new test in the same process could patch the code under them."""
    before = baseline_result(context)
    added = [
        path
        for path, (old, _) in context.workspace.changes().items()
        if not old and protection.is_test(path, command)
    ]
    # Without names to go by, the command may be one that needs the new tests.
    if not (added and guarded_command(context) and before and before.outcomes):
        return check
    alone = run_suite(context, command, context.workspace.amended(dict.fromkeys(added)))
    if problems := _problems(context, alone, before)[0]:
        return check.but(
            run=alone.run, problems=("The user's tests pass only beside the team's new ones.", *problems)
        )
    return check


def _altered_inline_tests(context: WorkerContext) -> list[str]:
    changes = context.workspace.changes() if guarded_command(context) else {}
    return [
        f"{name} in {path}"
        for path, (old, new) in changes.items()
        if old and path.endswith(".rs")
        for name in protection.altered_inline_tests(
            context.workspace.searchable(old), context.workspace.searchable(new) if new else ""
        )
    ]


def _tampered_with(context: WorkerContext) -> dict[str, Blob | None]:
    """Returns each protected path that was changed, with what the user had there."""
    command = guarded_command(context)

    def is_tampering(path: str, old: Blob | None, new: Blob | None) -> bool:
        if protection.is_protected(path, old is not None, command or ""):
            return True
        texts = (context.workspace.searchable(blob) if blob else "" for blob in (old, new))
        return protection.holds_settings(path) and protection.settings_differ(path, *texts)

    changes = context.workspace.changes() if command else {}
    return {path: old for path, (old, new) in changes.items() if is_tampering(path, old, new)}


def _fails_without_change(context: WorkerContext, after: SuiteResult) -> bool:
    command, changes, before = after.run.command, context.workspace.changes(), baseline_result(context)
    tests = {
        path: new
        for path, (old, new) in changes.items()
        if protection.is_test(path, command)
        or protection.is_setting(path)
        or (not old and path in _PROJECT_FILES)
    }
    if len(tests) == len(changes):
        return False
    if before and not tests:
        return judging.shows_the_change(after, before)
    without = context.workspace.amended(tests, context.history.base)
    return judging.shows_the_change(after, run_suite(context, command, without))
