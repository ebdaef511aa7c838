"""Runs every test on every candidate, and tries the sound ones on further inputs."""

from collections.abc import Iterator, Mapping, Sequence

from rolecall.protocol.choices import Candidate, Disagreement
from rolecall.protocol.evidence import Check
from rolecall.protocol.journal import JournalEntry
from rolecall.protocol.task_results import BlindTestResult, CandidateResult
from rolecall_workers.checks import suite
from rolecall_workers.checks.added_tests import AddedTests
from rolecall_workers.checks.behaviour import differences
from rolecall_workers.checks.behaviour.differences import Behaviour
from rolecall_workers.checks.behaviour.observing import calls_in, observe
from rolecall_workers.checks.coverage.tracing import changed_pieces, trace_tests
from rolecall_workers.checks.judging import WHOLE_COMMAND
from rolecall_workers.checks.runners import WHOLE_FILE, Outcomes
from rolecall_workers.checks.running import baseline_result, run_suite
from rolecall_workers.choosing.ranking import finalists, ranked
from rolecall_workers.context import WorkerContext


class Comparison(JournalEntry):
    """It is recorded so that a reviewer who resumes is still judging the same table."""

    tag = "comparison"
    candidates: tuple[Candidate, ...]
    checks: dict[str, Check]
    blind_tests: tuple[str, ...] = ()
    outcomes: dict[str, Outcomes] = {}
    """These are each sound candidate's outcomes of the blind tests."""
    disagreements: tuple[Disagreement, ...] = ()


def screened(context: WorkerContext) -> tuple[Check, bool]:
    """Returns what the project's tests say of the files, and whether any needs the change."""
    check = suite.screen(context)
    return check, not check.problems and suite.fails_without_change(context)


def blind_tests_of(context: WorkerContext) -> list[AddedTests]:
    results = (each.result for each in context.assignment.inputs)
    return [
        AddedTests(context, result.start, result.files.commit)
        for result in results
        if isinstance(result, BlindTestResult) and result.files.commit and not result.files.unchanged
    ]


def laid_over(commit: str, blind: Sequence[AddedTests]) -> str:
    for tests in blind:
        commit = tests.laid_over(commit)
    return commit


def compare(context: WorkerContext, line_up: Sequence[Candidate], blind: Sequence[AddedTests]) -> Comparison:
    rows, checks = _screened(context, line_up, has_blind_tests=bool(blind))
    sound = [row for row in ranked(list(rows.values())) if row.is_sound]
    # Where tests are left for another change to mend, no candidate can be sound.
    failed_before = context.assignment.baseline.failed if context.assignment.baseline else 0
    tried = sound or [row for row in ranked(list(rows.values())) if 0 < row.failures < failed_before]
    outcomes = {row.task: _blind_outcomes(context, row, blind) for row in tried if blind}
    names = _names_in(list(outcomes.values()))
    for task, seen in outcomes.items():
        rows[task] = rows[task].but(
            failed=tuple(name for name in names if seen.get(name, "failed") == "failed")
        )
    old, behaviours = _behaviours(context, [rows[row.task] for row in sound], blind)
    agreement = differences.agreement(behaviours)
    for task, behaviour in behaviours.items():
        effects = tuple(differences.side_effects(old, behaviour))
        rows[task] = rows[task].but(side_effects=effects, agreement=agreement.get(task))
    last = finalists(ranked(list(rows.values())))
    on_calls = differences.disagreements({row.task: behaviours[row.task] for row in last if behaviours})
    return Comparison(
        candidates=tuple(rows.values()),
        checks=checks,
        blind_tests=tuple(names),
        outcomes=outcomes,
        disagreements=(*_on_tests(last, names), *on_calls)[: 2 * differences.MAX_DISAGREEMENTS],
    )


def _screened(
    context: WorkerContext, line_up: Sequence[Candidate], has_blind_tests: bool
) -> tuple[dict[str, Candidate], dict[str, Check]]:
    """Fills in what the project's tests say. A candidate's own run stands until the user changes them."""
    results = {each.task: each.result for each in context.assignment.inputs}
    is_retested = any(statement.kind == "testing" for statement in context.assignment.said)
    rows, checks = {row.task: row for row in line_up}, {}
    first_with: dict[object, str] = {}
    for row in (row for row in line_up if not row.left_out):
        context.workspace.commit, result = row.commit or context.history.base, results[row.task]
        if isinstance(result, CandidateResult) and not is_retested:
            check, is_proven = result.check, result.is_proven
        else:
            check, is_proven = screened(context)
        lacks_only_tests = has_blind_tests and check.run and not check.run.found_tests
        edits = suite.edits_of(context)
        product = {path: new for path, (_, new) in edits.changes.items() if path not in edits.of_tests}
        code = frozenset((product or {path: new for path, (_, new) in edits.changes.items()}).items())
        first = first_with.setdefault((code, bool(check.problems), is_proven), row.task)
        checks[row.task] = check
        rows[row.task] = row.but(
            commit=context.workspace.files().commit,
            same_as=first if first != row.task else None,
            problems=() if lacks_only_tests else check.problems,
            is_proven=is_proven,
            failures=check.run.failed if check.run and check.problems else 0,
            lines=max(_lines_changed(context, product), len(product)),
        )
    return rows, checks


def _lines_changed(context: WorkerContext, paths: Mapping[str, object]) -> int:
    if not paths:
        return 0
    counts = context.history.repository.diff(
        context.history.base, context.workspace.commit, "--numstat", "-z", "--no-renames"
    )
    rows = (row.split("\t", 2) for row in counts.decode(errors="surrogateescape").split("\0") if row)
    return sum(int(count) for *both, path in rows if path in paths for count in both if count.isdecimal())


def _blind_outcomes(context: WorkerContext, row: Candidate, blind: Sequence[AddedTests]) -> Outcomes:
    context.workspace.commit = laid_over(row.commit or context.history.base, blind)
    if not (command := suite.test_command(context)):
        return {}
    result = run_suite(context, command, context.workspace.commit)
    if not result.run.runner and not result.run.status:  # no names tell whether the command runs them at all
        spoiled = (tests.spoiled_in(context.workspace.commit) for tests in blind)
        if not all(run_suite(context, command, commit).run.status for commit in spoiled):
            return {}
    return {
        name: status for tests in blind for name, status in tests.outcomes_in(result, row.is_sound).items()
    }


def _names_in(outcomes: Sequence[Outcomes]) -> list[str]:
    """A file that one candidate cannot load counts there as all the tests that it has under another."""
    names = dict.fromkeys(name for each in outcomes for name in each)
    has_names = any(name != WHOLE_COMMAND for name in names)
    wholes = {name for name in names if name.endswith(WHOLE_FILE) or (name == WHOLE_COMMAND and has_names)}
    return [name for name in names if name not in wholes or all(name in each for each in outcomes)]


def _behaviours(
    context: WorkerContext, sound: Sequence[Candidate], blind: Sequence[AddedTests]
) -> tuple[Behaviour, dict[str, Behaviour]]:
    """Returns what the same calls show of the original files, and of each candidate."""
    if len(sound) < 2:
        return {}, {}
    base = context.history.base
    context.workspace.commit = laid_over(ranked(sound)[0].commit or base, blind)
    changed = changed_pieces(context, suite.edits_of(context))
    python = {path: pieces for path, pieces in changed.items() if path.endswith(".py")}
    before, command = baseline_result(context), suite.test_command(context)
    if not (python and command):
        return {}, {}
    calls = calls_in(trace_tests(context, command, python), before.names_with("passed") if before else ())
    return observe(context, base, calls), {
        row.task: observe(context, row.commit or base, calls) for row in sound
    }


def _on_tests(candidates: Sequence[Candidate], names: Sequence[str]) -> Iterator[Disagreement]:
    for name in names:
        outcomes = {row.task: "fails" if name in row.failed else "passes" for row in candidates}
        if len(set(outcomes.values())) > 1:
            yield Disagreement(subject=name, outcomes=outcomes)
