"""Finds out whether tests that pass have anything to do with the change."""

import re
from collections.abc import Collection
from typing import Literal

from rolecall.protocol.evidence import Check, DecidingTest
from rolecall_workers.checks.behaviour.differences import side_effects
from rolecall_workers.checks.behaviour.observing import calls_in, observe
from rolecall_workers.checks.coverage.measurement import Measurement
from rolecall_workers.checks.coverage.tracing import changed_pieces, trace_tests
from rolecall_workers.checks.edits import Edits, user_has_tests
from rolecall_workers.checks.judging import WHOLE_COMMAND, listed
from rolecall_workers.checks.languages import language_of
from rolecall_workers.checks.trials import Trials
from rolecall_workers.context import WorkerContext

MAX_LISTED = 200
"""This is the most tests or places that one list of a result holds."""


class Evidence:
    """This examines the final files, once `trials` has shown that they pass."""

    def __init__(self, context: WorkerContext, edits: Edits, trials: Trials) -> None:
        self._context, self._edits, self._trials = context, edits, trials
        self._before = trials.before.outcomes if trials.before else {}
        self._altered = {name for _, name in edits.altered() if name}
        self._changed = changed_pieces(context, edits)
        self._measured = self._measure()

    def gather(self) -> None:
        """Runs the tests without the change, and repeats those that it seems to matter to."""
        expected_values = self._measured.read_by_tests()
        if self._changed.keys() - expected_values:
            passed = [name for name, status in self._before.items() if status == "passed"]
            not_new = {name for name in passed if not self._is_altered(name)}
            self._trials.compare_without_change(self._edits.without_change(expected_values), not_new)
        everything = self._trials.first.outcomes or {WHOLE_COMMAND}
        at_risk = self._measured.tests_that_run_it() if self._trials.selects else everything
        self._trials.settle(must_be_steady=at_risk if self._changed else ())

    def added_to(self, check: Check, users_tests: Collection[str]) -> Check:
        """`users_tests` are those that run when the team's additions are left out."""
        candidates = [] if "after" in self._trials.stopped else self._trials.names("deciding")
        running = self._that_run_the_change(candidates)
        deciding = [
            DecidingTest(name=name, owner=self._owner(name, users_tests), runs_change=bool(running) or None)
            for name in running or (candidates if self._measured.may_act_unseen() else [])
        ]
        return check.but(
            fails_without_change=bool(deciding),
            deciding=tuple(deciding[:MAX_LISTED]),
            repeats=self._context.settings.test_repeats,
            doubt=None if deciding else self._doubt(candidates),
            is_green=not candidates and self._stays_green(check),
            unexercised=tuple(self._measured.unexercised()[:MAX_LISTED]),
            unmeasured=tuple(self._measured.unmeasured()[:MAX_LISTED]),
            side_effects=tuple(self._side_effects()),
        )

    def _measure(self, only: Collection[str] = ()) -> Measurement:
        trace = trace_tests(self._context, self._trials.first.run.command, self._changed, only)
        return Measurement(
            self._changed, trace, self._context.workspace.listing(), self._edits.layout.is_test
        )

    def _side_effects(self) -> list[str]:
        context, before = self._context, self._trials.before
        calls = calls_in(self._measured.trace, before.names_with("passed") if before else ())
        old = observe(context, context.history.base, calls)
        return side_effects(old, observe(context, context.workspace.commit, list(old)))

    def _that_run_the_change(self, candidates: list[str]) -> list[str]:
        if not candidates or self._measured.acts_at_import():
            return candidates
        seen = self._measured.tests_that_run_it()
        if running := [name for name in candidates if name in seen]:
            return running
        # The trace does not say which test ran a line, or an earlier test did the work and cached it.
        are_all = WHOLE_COMMAND in candidates or len(candidates) == self._trials.first.run.passed
        return candidates if seen and (are_all or self._measure(candidates).tests_that_run_it()) else []

    def _owner(self, name: str, users_tests: Collection[str]) -> Literal["user", "team"]:
        # A test that passed before can only fail without the change because the team added to it.
        is_rewritten = self._trials.record(name).before.passed or self._is_altered(name)
        file, edited = self._edits.layout.file_of(name), self._edits.of_tests
        is_untouched = file not in edited if file and language_of(file) != "Rust" else False
        is_users = name in users_tests or name in self._before or name == WHOLE_COMMAND or is_untouched
        return "user" if user_has_tests(self._context) and is_users and not is_rewritten else "team"

    def _is_altered(self, test: str) -> bool:
        return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", test) for name in self._altered)

    def _doubt(self, candidates: list[str]) -> str:
        stopped = self._trials.stopped
        if limit := stopped.get("after") or stopped.get("without"):
            which = "with" if "after" in stopped else "without"
            return f"A run {which} the change was stopped at the limit on {limit}, which is no evidence."
        if candidates:
            return f"These tests fail without the change, but run none of its code: {listed(candidates)}."
        if expected_values := self._measured.read_by_tests():
            return (
                "No test fails without the change, apart from the change to what the tests"
                f" themselves read: {listed(expected_values)}."
            )
        return "No test fails without the change, so the tests do not verify it."

    def _stays_green(self, check: Check) -> bool:
        """Says whether the user's tests, left as they were, passed both before the change and after it."""
        trials = self._trials
        before = [trials.record(name).before for name in trials.names("passing")]
        return bool(
            user_has_tests(self._context)
            and any(tally.passed for tally in before)
            and not any(tally.failed for tally in before)
            and not trials.stopped
            and not (check.removed_tests or self._measured.read_by_tests())
            and all(self._edits.altered().values())
        )
