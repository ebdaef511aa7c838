"""Says what the runs show about the changes that were landed."""

from collections.abc import Iterable

from rolecall.protocol.evidence import Check, DecidingTest, SuiteRun
from rolecall_workers.checks import judging
from rolecall_workers.checks.edits import Edits
from rolecall_workers.checks.evidence import MAX_LISTED
from rolecall_workers.checks.judging import WHOLE_COMMAND, SuiteResult, listed
from rolecall_workers.context import WorkerContext
from rolecall_workers.landing.combining import Combiner, Step
from rolecall_workers.landing.examining import SuiteExaminer
from rolecall_workers.landing.requirements import Requirement
from rolecall_workers.landing.runs import Runs


def check_of(
    context: WorkerContext, steps: list[Step], combiner: Combiner, runs: Runs, examiner: SuiteExaminer
) -> Check:
    """The workspace has the files of the last step, which the search has seen to pass.

    Each job has already repeated and traced its own tests. One more run shows which of them still fail
    without the changes, since the present files may have made a change needless.
    """
    earlier = [combiner.changes[step.job].check for step in steps]
    suites: list[SuiteRun] = []
    checks: list[SuiteRun] = []
    flaky, tolerated, needing = [], [], []
    for requirement in examiner.requirements(steps):
        by_chance = examiner.broken(requirement, steps[-1].tree)
        after = runs.of(requirement.command, steps[-1].tree, is_repeat=bool(by_chance))
        flaky += [*by_chance, *(name for name in after.names_with("failed") if name in requirement.flaky)]
        (suites if requirement.is_suite else checks).append(after.run)
        if requirement.is_suite:
            tolerated += judging.tolerated(after, examiner.before(requirement))
            needing += _needing_the_changes(context, requirement, after, runs)
    needed = set(needing) - set(flaky)
    deciding: dict[str, DecidingTest] = {
        test.name: test for check in earlier for test in check.deciding if test.name in needed
    }
    tolerated = [name for name in tolerated if name not in flaky]
    is_red = tolerated and not context.job.testing.tolerate_failing
    problem = f"These tests fail on the present files, with or without the changes: {listed(tolerated)}."
    return Check(
        run=next((run for run in suites if run.command == context.job.testing.test), suites[0]),
        checks=tuple(checks),
        problems=(f"{problem} Mend them, and land again.",) if is_red else (),
        tolerated=() if is_red else _distinct(tolerated),
        flaky=_distinct(flaky),
        fails_without_change=bool(deciding),
        deciding=tuple(deciding.values())[:MAX_LISTED],
        is_green=not deciding and not tolerated and all(check.is_green for check in earlier),
        own_tests_only=all(check.own_tests_only for check in earlier),
        # Lines have moved since the jobs measured them, so only their files can be named.
        unmeasured=_distinct(
            path
            for check in earlier
            for path in (*check.unmeasured, *(each.path for each in check.unexercised))
        ),
        removed_tests=_distinct(name for check in earlier for name in check.removed_tests),
        changed_tests=_distinct(name for check in earlier for name in check.changed_tests),
    )


def _needing_the_changes(
    context: WorkerContext, requirement: Requirement, after: SuiteResult, runs: Runs
) -> list[str]:
    """Returns the jobs' own tests that do not pass on the present code."""
    if not requirement.own_tests:
        return []
    commit = Edits(context, requirement.command, after.outcomes).without_change(())
    without = runs.of(requirement.command, context.history.repository.tree_of(commit))
    if without.run.stopped or not without.run.status:
        return []
    failed = {*without.names_with("failed"), *judging.kept_from_running(after, without), WHOLE_COMMAND}
    return [name for name in requirement.own_tests if name in failed]


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))[:MAX_LISTED]
