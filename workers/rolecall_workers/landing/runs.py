"""Runs commands on combinations of changes. Each run is journalled, and none is made twice."""

from collections.abc import Callable

from rolecall.errors import JobFailed
from rolecall.protocol.evidence import SuiteRun
from rolecall.protocol.journal import JournalEntry
from rolecall_workers.checks.judging import SuiteResult
from rolecall_workers.checks.runners import Status
from rolecall_workers.checks.running import baseline_result, run_suite
from rolecall_workers.context import WorkerContext
from rolecall_workers.landing.combining import Combiner

MAX_RUNS = 2000


class RecordedRun(JournalEntry):
    tag = "suite_run"
    tree: str
    is_repeat: bool = False
    run: SuiteRun
    outcomes: dict[str, Status] = {}
    is_partial: bool = False


class Runs:
    def __init__(self, context: WorkerContext, combiner: Combiner, prepare: Callable[[str], None]) -> None:
        """`prepare` is called with each commit before a command runs on it."""
        self._context, self._combiner, self._prepare = context, combiner, prepare
        self._results: dict[tuple[str, str, bool], SuiteResult] = {}
        if baseline := baseline_result(context):
            self._results[baseline.run.command, combiner.base_tree, False] = baseline
        while recorded := context.journal.replay(RecordedRun):
            result = SuiteResult(recorded.run, recorded.outcomes, recorded.is_partial)
            self._results[recorded.run.command, recorded.tree, recorded.is_repeat] = result

    def __len__(self) -> int:
        return len(self._results)

    def of(self, command: str, tree: str, is_repeat: bool = False) -> SuiteResult:
        if (command, tree, is_repeat) not in self._results:
            self._results[command, tree, is_repeat] = self._run(command, tree, is_repeat)
        return self._results[command, tree, is_repeat]

    def _run(self, command: str, tree: str, is_repeat: bool) -> SuiteResult:
        if len(self) >= MAX_RUNS:
            raise JobFailed(f"The changes were not sorted out in {MAX_RUNS:,} runs. Land fewer at a time.")
        commit = self._combiner.commit(tree)
        self._prepare(commit)
        result = run_suite(self._context, command, commit)
        self._context.journal.record(
            RecordedRun(
                tree=tree,
                is_repeat=is_repeat,
                run=result.run,
                outcomes=result.outcomes,
                is_partial=result.is_partial,
            )
        )
        self._context.attempt.checkpoint()
        return result
