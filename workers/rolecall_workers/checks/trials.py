"""Repeats the tests that are in doubt until each has a standing. The caller supplies the runs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from rolecall_workers.checks import judging
from rolecall_workers.checks.fresh_runs import TIMED_OUT
from rolecall_workers.checks.judging import WHOLE_COMMAND, SuiteResult
from rolecall_workers.checks.runners import Outcomes
from rolecall_workers.checks.standings import (
    Record,
    Standing,
    Version,
    most_runs,
    standing,
    version_to_repeat,
)
from rolecall_workers.checks.varying_names import renamings

Run = Callable[[str, Collection[str]], SuiteResult]
"""This runs the named tests of a commit, or all of them if none is named."""

_ORDER: tuple[Version, ...] = ("before", "without", "after")


class Trials:
    """This holds the runs that judge one commit. Tests go by the names that they had in its first run."""

    def __init__(self, run: Run, commit: str, first: SuiteResult, repeats: int, selects: bool) -> None:
        self.first = first
        self.before: SuiteResult | None = None
        self.selects = selects
        """If this is true, a repeat runs only the tests that are in doubt."""
        self.stopped: dict[Version, str] = {}
        """This holds the limit that stopped a run of a version. Such a run is no evidence."""
        self._run, self.repeats = run, repeats
        self._commits: dict[Version, str] = {"after": commit}
        self._whole: dict[Version, list[SuiteResult]] = defaultdict(list)
        self._selected: dict[Version, list[SuiteResult]] = defaultdict(list)
        self._records: dict[str, Record] = defaultdict(Record)
        self._asked: Counter[tuple[Version, str]] = Counter()
        self._runs_left = len(_ORDER) * most_runs(repeats)
        self._fixed_names: Collection[str] = ()
        self._not_new: Collection[str] = ()
        self._add("after", first)

    def compare_with_baseline(self, commit: str, baseline: SuiteResult) -> None:
        # A name that is gone has only varied if another run of the same files lacks it too.
        if renamings(baseline.outcomes, self.first.outcomes):
            self._fixed_names = baseline.outcomes.keys() & self._run(commit, ()).outcomes.keys()
        self._commits["before"] = commit
        self.before = self.renamed(baseline)
        self._add("before", self.before)

    def compare_without_change(self, commit: str, not_new: Collection[str]) -> None:
        """Adds the version that lacks the change. `not_new` are the tests that passed before, as they are.

        They show nothing by merely failing to load beside a new test.
        """
        self._commits["without"], self._not_new = commit, not_new
        if commit != self._commits.get("before"):
            self._add("without", self.renamed(self._run(commit, ())))
            return
        if limit := self.stopped.get("before"):
            self.stopped["without"] = limit
        for runs, is_whole in ((self._whole, True), (self._selected, False)):
            for result in runs["before"]:
                self._add("without", result, is_whole)

    def settle(self, must_be_steady: Collection[str] = (), known_flaky: Collection[str] = ()) -> None:
        """Repeats tests until none is in doubt. Those that `must_be_steady` run again even if they passed."""
        while wanted := self._in_doubt(must_be_steady, known_flaky):
            version = min(wanted, key=_ORDER.index)
            only = wanted[version] if self.selects and WHOLE_COMMAND not in wanted[version] else ()
            result = self.renamed(self._run(self._commits[version], only))
            self._asked.update((version, name) for name in wanted[version])
            self._runs_left -= 1
            if only and not result.run.stopped and result.outcomes.keys().isdisjoint(only):
                self.selects = False  # the runner could not find them, as when their names vary
                continue
            for same in (each for each in _ORDER if self._commits.get(each) == self._commits[version]):
                self._add(same, result, is_whole=not only)
        if self._depends_on_other_tests():
            self._forget_selected_runs()
            self.settle(must_be_steady, known_flaky)

    def names(self, *standings: Standing) -> list[str]:
        found = [name for name, record in self._records.items() if self._standing(record) in standings]
        return [name for name in found if name != WHOLE_COMMAND] or found

    def record(self, name: str) -> Record:
        return self._records[name]

    def settled(self) -> SuiteResult:
        """Returns the run that shows the result best, with each test's outcome as the repeats left it."""
        blamed, runs = set(self.names("failing", "unsteady")), self._whole["after"] or [self.first]
        shown = min(runs, key=lambda run: (blamed.isdisjoint(run.names_with("failed")), run.run.failed))
        outcomes = {name: status for run in (*runs, shown) for name, status in run.outcomes.items()}
        return replace(shown, outcomes=outcomes | dict.fromkeys(blamed - {WHOLE_COMMAND}, "failed"))

    def renamed(self, result: SuiteResult) -> SuiteResult:
        names = renamings(result.outcomes, self.first.outcomes)
        names = {old: new for old, new in names.items() if old not in self._fixed_names}
        return replace(result, outcomes={names.get(name, name): of for name, of in result.outcomes.items()})

    def _standing(self, record: Record) -> Standing | None:
        return standing(record, self.repeats) if record.after.runs else None

    def _in_doubt(self, steady: Collection[str], known_flaky: Collection[str]) -> Mapping[Version, list[str]]:
        wanted = defaultdict(list)
        for name, record in self._records.items():
            version = version_to_repeat(record, self.repeats, name in steady)
            if version and name not in known_flaky and self._may_run(version, name):
                wanted[version].append(name)
        return wanted

    def _may_run(self, version: Version, name: str) -> bool:
        """Bounds the repeats even of a test that some runs leave out, as after another's failure."""
        is_stopped = version in self.stopped or "after" in self.stopped
        return not is_stopped and self._runs_left > 0 and self._asked[version, name] < most_runs(self.repeats)

    def _add(self, version: Version, result: SuiteResult, is_whole: bool = True) -> None:
        if result.run.stopped or result.run.status == TIMED_OUT:
            self.stopped[version] = result.run.stopped or "time"
            return
        (self._whole if is_whole else self._selected)[version].append(result)
        command = judging.outcome_of_command(result, self.first) if is_whole else {}
        for name, status in (self._outcomes(version, result) | command).items():
            tally = self._records[name].on(version)
            tally.passed += status == "passed"
            tally.failed += status == "failed"

    def _outcomes(self, version: Version, result: SuiteResult) -> Outcomes:
        unloaded = judging.kept_from_running(self.first, result) if version == "without" else []
        failed: Outcomes = {name: "failed" for name in unloaded if name not in self._not_new}
        return failed | result.outcomes

    def _depends_on_other_tests(self) -> bool:
        """Says whether some test always had one outcome alone, and always the other in the whole suite."""
        for version, selected in self._selected.items():
            for name in (name for name, record in self._records.items() if record.on(version).is_mixed):
                alone, together = (
                    {run.outcomes.get(name) for run in runs} - {None}
                    for runs in (selected, self._whole[version])
                )
                if alone and alone.isdisjoint(together):
                    return True
        return False

    def _forget_selected_runs(self) -> None:
        whole, self.selects = dict(self._whole), False
        for counted in (self._whole, self._selected, self._records, self._asked):
            counted.clear()
        self._runs_left = len(_ORDER) * most_runs(self.repeats)
        for version, runs in whole.items():
            for result in runs:
                self._add(version, result)
