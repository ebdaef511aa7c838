"""Running a job's tests: before the change, after it, and without it. Each run has a fresh folder."""

import re
import secrets
import zlib
from pathlib import Path

import msgpack

from rolecall.errors import JobFailed
from rolecall.files.repository import Blob
from rolecall.protocol.deliverables import Check, Deliverable, SuiteRun
from rolecall.text import clip, printable
from rolecall_workers.checks import judging, protection
from rolecall_workers.checks.detection import usual_test_command
from rolecall_workers.checks.judging import Tested
from rolecall_workers.checks.runners import is_partial, read_outcomes, reporting_variables
from rolecall_workers.workspace import Workspace

OUTPUT_KEPT = 6000
MAX_REPORT_BYTES = 100 * 2**20
NOT_FOUND, NOT_EXECUTABLE = 127, 126

_NO_SUCH_COMMAND = re.compile(
    r"python[\d.]*: (No module named|can't open file)|Missing script: |No rule to make target .test"
    r"|^ERROR: (usage:|file or directory not found)|^\S*sh: 0: cannot open",
    re.MULTILINE,
)
_ASKS_FOR_SKIPS = re.compile(r"skip|xfail|expectedFailure", re.IGNORECASE)
_PROJECT_FILES = {"package.json", "Cargo.toml", "go.mod", "Makefile", "pyproject.toml"}


def baseline(workspace: Workspace) -> Deliverable:
    """Also shows, before any model is paid, that the setup and the test command work."""
    command = test_command(workspace)
    if not command:
        if workspace.attempt.assignment.job.testing.setup:
            _ = workspace.folder
        return Deliverable(summary="The project has no tests that Rolecall recognises.", check=Check())
    run = _run(workspace, command, workspace.commit).run
    # In an empty workspace, the files that the command names are the team's to write.
    has_files = workspace.attempt.assignment.job.snapshot
    is_missing = run.status in (NOT_FOUND, NOT_EXECUTABLE) and (has_files or not command.startswith("./"))
    if not run.passed + run.failed and (
        is_missing or (has_files and run.status and _NO_SUCH_COMMAND.search(run.output))
    ):
        raise JobFailed(
            f"The test command `{command}` cannot be run: {clip(run.output.strip(), 500)}\n"
            "Name another with --test, or install what it needs with --setup."
        )
    return Deliverable(summary=f"Before the change, `{command}`: {run}.", check=Check(run=run))


def verify(workspace: Workspace) -> Deliverable:
    """The last gate. It also finds out whether the tests have anything to do with the change."""
    check, after = _check(workspace)
    if after and not check.problems:
        check = _without_new_tests(workspace, check, after.run.command)
    if after and not check.problems:
        check = check.but(fails_without_change=_fails_without_change(workspace, after))
    summary = f"`{check.run.command}`: {check.run}." if check.run else "There are no tests to run."
    return _judged(Deliverable(summary=summary), check)


def tested(workspace: Workspace, deliverable: Deliverable) -> Deliverable:
    """A tester's verdict comes from the run, whatever the model has said."""
    return _judged(deliverable, _check(workspace)[0])


def test_command(workspace: Workspace) -> str | None:
    assignment = workspace.attempt.assignment
    if known := assignment.job.testing.test or (assignment.baseline and assignment.baseline.command):
        return known
    listing = workspace.listing()
    return usual_test_command(listing, lambda path: workspace.text_of(listing[path]))


def guarded_command(workspace: Workspace) -> str | None:
    """The command of the user's own tests, where there are some and they may not be edited."""
    assignment = workspace.attempt.assignment
    if assignment.job.testing.allow_test_edits or not _user_has_tests(workspace) or not assignment.baseline:
        return None
    return assignment.baseline.command


def _user_has_tests(workspace: Workspace) -> bool:
    assignment = workspace.attempt.assignment
    run = assignment.baseline
    return bool(assignment.job.snapshot and run and (not run.runner or run.passed + run.failed + run.skipped))


def _judged(deliverable: Deliverable, check: Check) -> Deliverable:
    return deliverable.but(check=check, verdict="revise" if check.problems else "approve")


def _check(workspace: Workspace) -> tuple[Check, Tested | None]:
    restored = _tampered_with(workspace)
    workspace.commit = workspace.amended(restored)
    command = test_command(workspace)
    if not command:
        return Check(), None
    before, after = _before(workspace), _run(workspace, command, workspace.commit)
    testing = workspace.attempt.assignment.job.testing
    if after.found_no_tests and not testing.test and not _user_has_tests(workspace):
        return Check(), None
    problems, excused = _problems(workspace, after, before)
    if altered := _altered_inline_tests(workspace):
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
        own_tests_only=not _user_has_tests(workspace),
    )
    return check, after


def _problems(workspace: Workspace, after: Tested, before: Tested | None) -> tuple[list[str], list[str]]:
    """Why the run is no pass, and the failures that are tolerated."""
    listing = workspace.listing()

    def skips_itself(test: str) -> bool:
        blob = listing.get(test.partition("::")[0])
        return blob is None or bool(_ASKS_FOR_SKIPS.search(workspace.searchable(blob)))

    tolerates = workspace.attempt.assignment.job.testing.tolerate_failing
    excused = judging.tolerated(after, before) if tolerates else []
    return judging.problems(after, before, excused, skips_itself), excused


def _without_new_tests(workspace: Workspace, check: Check, command: str) -> Check:
    """A new test runs in the same process as the user's, and could patch the code under them."""
    before = _before(workspace)
    added = [
        path
        for path, (old, _) in workspace.changes().items()
        if not old and protection.is_test(path, command)
    ]
    # Without names to go by, the command may be one that needs the new tests.
    if not (added and guarded_command(workspace) and before and before.outcomes):
        return check
    alone = _run(workspace, command, workspace.amended(dict.fromkeys(added)))
    if problems := _problems(workspace, alone, before)[0]:
        return check.but(
            run=alone.run, problems=("The user's tests pass only beside the team's new ones.", *problems)
        )
    return check


def _altered_inline_tests(workspace: Workspace) -> list[str]:
    changes = workspace.changes() if guarded_command(workspace) else {}
    return [
        f"{name} in {path}"
        for path, (old, new) in changes.items()
        if old and path.endswith(".rs")
        for name in protection.altered_inline_tests(
            workspace.searchable(old), workspace.searchable(new) if new else ""
        )
    ]


def _tampered_with(workspace: Workspace) -> dict[str, Blob | None]:
    """Each protected path that was changed, with what the user had there."""
    command = guarded_command(workspace)

    def is_tampering(path: str, old: Blob | None, new: Blob | None) -> bool:
        if protection.is_protected(path, old is not None, command or ""):
            return True
        texts = (workspace.searchable(blob) if blob else "" for blob in (old, new))
        return protection.holds_settings(path) and protection.settings_differ(path, *texts)

    changes = workspace.changes() if command else {}
    return {path: old for path, (old, new) in changes.items() if is_tampering(path, old, new)}


def _fails_without_change(workspace: Workspace, after: Tested) -> bool:
    command, changes, before = after.run.command, workspace.changes(), _before(workspace)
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
    without = workspace.amended(tests, workspace.history.base)
    return judging.shows_the_change(after, _run(workspace, command, without))


def _before(workspace: Workspace) -> Tested | None:
    run = workspace.attempt.assignment.baseline
    if not run or not run.outcomes:
        return Tested(run) if run else None
    return Tested(run, msgpack.unpackb(zlib.decompress(workspace.attempt.attachment(run.outcomes))))


def _run(workspace: Workspace, command: str, commit: str) -> Tested:
    attempt = workspace.attempt
    attempt.checkpoint()
    with Workspace(attempt, commit) as fresh:
        report = fresh.folder.root / f"report-{secrets.token_hex(8)}.xml"
        attempt.note("test", command=command)
        attempt.checkpoint()
        outcome = fresh.run(command, attempt.assignment.job.testing.timeout, reporting_variables(str(report)))
        printed = printable(outcome.output)
        output = printed.replace(f"{fresh.folder.work}/", "./")
        runner, outcomes = read_outcomes(printed, _read_report(report))
    name = None
    if outcomes and commit == workspace.history.base:  # only the baseline's are ever compared with
        name = f"outcomes-{secrets.token_hex(8)}"
        attempt.attach(name, zlib.compress(msgpack.packb(outcomes)))
    statuses = list(outcomes.values())
    run = SuiteRun(
        command=command,
        status=outcome.status,
        output=clip(re.sub(r"(?m)^-+ generated xml file: .*\n", "", output), OUTPUT_KEPT),
        runner=runner,
        passed=statuses.count("passed"),
        failed=statuses.count("failed"),
        skipped=statuses.count("skipped"),
        stopped=outcome.stopped,
        outcomes=name,
    )
    return Tested(run, outcomes, is_partial(output))


def _read_report(path: Path) -> bytes | None:
    """The tests could have left anything in its place."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_REPORT_BYTES:
        return None
    return path.read_bytes()
