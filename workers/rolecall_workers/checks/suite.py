"""Decides which runs a job needs: its tests, the user's tests as they were, its checks, and the evidence."""

import re
from collections.abc import Collection
from dataclasses import replace

from rolecall.protocol.evidence import Check, SuiteRun
from rolecall_workers.checks import judging
from rolecall_workers.checks.detection import usual_test_command
from rolecall_workers.checks.edits import Edits, user_has_tests
from rolecall_workers.checks.evidence import MAX_LISTED, Evidence
from rolecall_workers.checks.judging import SuiteResult, listed
from rolecall_workers.checks.running import baseline_result, run_check, run_suite
from rolecall_workers.checks.trials import Trials
from rolecall_workers.context import WorkerContext

QUICK_SECONDS = 10
"""A suite that runs in less time is repeated whole, which also finds any test that has become flaky."""

_ASKS_FOR_SKIPS = re.compile(r"skip|xfail|expectedFailure", re.IGNORECASE)


def verify(context: WorkerContext) -> Check:
    """Checks the final files, and finds out whether the tests have anything to do with the change."""
    check, edits, trials, users_tests = _full_check(context, context.settings.test_repeats)
    if not trials or check.problems:
        return check
    evidence = Evidence(context, edits, trials)
    evidence.gather()
    check = _judged(context, check, edits, trials)  # a repeat may have failed
    return check if check.problems else evidence.added_to(check, users_tests)


def check_files(context: WorkerContext) -> Check:
    return _check(context, context.settings.test_repeats)[0]


def screen(context: WorkerContext, repeats: int = 1) -> Check:
    """Says whether the files pass all that the user asked for. It gathers no evidence, so it is quick."""
    return _full_check(context, min(repeats, context.settings.test_repeats))[0]


def fails_without_change(context: WorkerContext) -> bool:
    """Looks once, which is enough to rank candidates by. It takes `verify` to call a test deciding."""
    baseline, edits, command = context.assignment.baseline, edits_of(context), test_command(context)
    if baseline and baseline.status and baseline.found_tests and not context.job.testing.tolerate_failing:
        return True
    if not (command and edits.of_tests) or len(edits.of_tests) == len(edits.changes):
        return False
    run = run_suite(context, command, edits.without_change(())).run
    return run.failed > (baseline.failed if baseline else 0) if run.runner else bool(run.status)


def test_command(context: WorkerContext) -> str | None:
    assignment = context.assignment
    if known := assignment.job.testing.test or (assignment.baseline and assignment.baseline.command):
        return known
    listing = context.workspace.listing()
    return usual_test_command(listing, lambda path: context.workspace.text_of(listing[path]))


def objection_to(context: WorkerContext, path: str, content: bytes) -> str | None:
    """Returns why an agent may not write this to the file, or None if it may."""
    return edits_of(context).objection(path, content.decode(errors="replace"))


def edits_of(context: WorkerContext, ran: Collection[str] = ()) -> Edits:
    before = baseline_result(context)
    return Edits(context, test_command(context) or "", [*(before.outcomes if before else ()), *ran])


def _full_check(context: WorkerContext, repeats: int) -> tuple[Check, Edits, Trials | None, Collection[str]]:
    check, edits, trials = _check(context, repeats)
    users_tests: Collection[str] = ()
    if trials and not check.problems:
        check, users_tests = _with_original_tests(context, check, edits, trials)
    return check if check.problems else _with_checks(context, check), edits, trials, users_tests


def _check(context: WorkerContext, repeats: int) -> tuple[Check, Edits, Trials | None]:
    restored = edits_of(context).forbidden()
    context.workspace.commit = context.workspace.amended(restored)
    check, command = Check(restored=tuple(restored)), test_command(context)
    trials = _trials(context, command, context.workspace.commit, repeats) if command else None
    is_expected = context.job.testing.test or user_has_tests(context)
    if not trials or (trials.first.found_no_tests and not is_expected):
        return check, edits_of(context), None
    trials.settle()
    edits = edits_of(context, trials.first.outcomes)
    return (
        _judged(context, check.but(own_tests_only=not user_has_tests(context)), edits, trials),
        edits,
        trials,
    )


def _trials(context: WorkerContext, command: str, commit: str, repeats: int) -> Trials:
    def run(commit: str, only: Collection[str]) -> SuiteResult:
        return run_suite(context, command, commit, only)

    first = run(commit, ())
    trials = Trials(run, commit, first, repeats, selects=first.seconds > QUICK_SECONDS)
    if before := baseline_result(context):
        trials.compare_with_baseline(context.history.base, before)
    return trials


def _judged(context: WorkerContext, check: Check, edits: Edits, trials: Trials) -> Check:
    after, altered = trials.settled(), edits.altered()
    removed = [] if edits.is_guarded else _removed_by_edits(after, trials.before, edits)
    flaky = list(dict.fromkeys([*check.flaky, *trials.names("flaky")]))
    problems, excused = _problems(context, trials, flaky, removed)
    # Tests inside a source file cannot be put back, as other tests are.
    inline = [f"{name} in {path}" for (path, name), is_kept in altered.items() if not is_kept]
    if inline and edits.is_guarded:
        problems.append(f"The user's tests were changed or removed: {listed(inline)}. Put them back.")
    if problems and check.restored:
        problems.append(_restored_first(check))
    changed = [
        f"{name} in {path}" if name else path
        for path, name in altered
        if not (name and any(test.endswith(name) for test in removed))
    ]
    return check.but(
        run=after.run,
        problems=tuple(problems),
        tolerated=tuple(excused),
        flaky=tuple(flaky[:MAX_LISTED]),
        removed_tests=tuple(removed),
        changed_tests=tuple(changed),
    )


def _restored_first(check: Check) -> str:
    return (
        f"The user's tests and settings were restored first: {', '.join(check.restored)}."
        " Tests may be added, but only --allow-test-edits lets one be changed."
    )


def _removed_by_edits(after: SuiteResult, before: SuiteResult | None, edits: Edits) -> list[str]:
    """Returns the tests that no longer run because tests were edited, and not because the code stops them."""
    edited = {path for path, _ in edits.altered()}
    earlier = before.outcomes if before else {}
    skipped = [name for name in after.names_with("skipped") if earlier.get(name, "skipped") != "skipped"]
    files = {name: edits.layout.file_of(name) for name in (*earlier, *after.outcomes)}
    affects_all = edited.union(edits.of_tests) - set(files.values())  # settings, helpers or data
    return [
        name
        for name in (*judging.dropped(after, before), *skipped)
        if affects_all or files[name] in edited.union(edits.of_tests)
    ]


def _problems(
    context: WorkerContext, trials: Trials, flaky: Collection[str], removed: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """Returns why the runs are no pass, and the failures that are tolerated."""
    after, before, listing = trials.settled(), trials.before, context.workspace.listing()
    if before:
        kept = {name: status for name, status in before.outcomes.items() if name not in removed}
        before = replace(before, outcomes=kept)

    def skips_itself(test: str) -> bool:
        blob = listing.get(test.partition("::")[0])
        return blob is None or bool(_ASKS_FOR_SKIPS.search(context.workspace.searchable(blob)))

    tolerated = judging.tolerated(after, before) if context.job.testing.tolerate_failing else []
    excused = [name for name in tolerated if name not in flaky]
    problems = judging.problems(after, before, excused, skips_itself, flaky)
    if unsteady := [name for name in trials.names("unsteady") if name not in (*excused, *flaky)]:
        problems.append(f"Steady before the change, and now passing only at times: {listed(unsteady)}.")
    return problems, excused


def _with_original_tests(
    context: WorkerContext, check: Check, edits: Edits, trials: Trials
) -> tuple[Check, Collection[str]]:
    """Runs the user's tests as they were, since an addition could weaken them or patch the code under them.

    It also returns their names.
    """
    if not edits.of_tests:
        is_rust = any(path.endswith(".rs") for path in edits.changes)
        return check, () if is_rust else trials.first.outcomes
    # Without names to go by, the command may be one that needs the new tests.
    has_names = trials.before and trials.before.outcomes
    if not edits.is_guarded or not (has_names or any(edits.changes[path][0] for path in edits.of_tests)):
        return check, ()
    alone = _trials(context, trials.first.run.command, edits.with_original_tests(), trials.repeats)
    alone.settle(known_flaky=check.flaky)
    check = check.but(flaky=tuple(dict.fromkeys([*check.flaky, *alone.names("flaky")])))
    if problems := _problems(context, alone, check.flaky)[0]:
        reason = "The user's tests pass only beside the team's new ones, or as the team has edited them."
        check = check.but(run=alone.settled().run, problems=(reason, *problems))
    return check, alone.first.outcomes


def _with_checks(context: WorkerContext, check: Check) -> Check:
    runs = [run_check(context, command) for command in context.job.testing.checks]
    problems = [f"The check `{run.command}` failed: {_ending(run)}." for run in runs if run.status]
    if problems and check.restored:
        problems.append(f"The user's tests and settings were restored first: {', '.join(check.restored)}.")
    return check.but(checks=tuple(runs), problems=tuple(problems))


def _ending(run: SuiteRun) -> str:
    return f"it was stopped at the limit on {run.stopped}" if run.stopped else f"exit status {run.status}"
