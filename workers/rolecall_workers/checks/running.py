"""Runs the test command once, in a fresh folder, and reads what it reported."""

import re
import secrets
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import msgpack

from rolecall.protocol.evidence import SuiteRun
from rolecall.text import clip, printable
from rolecall_workers.checks.judging import SuiteResult
from rolecall_workers.checks.runners import combined, is_partial, read_outcomes, reporting_variables
from rolecall_workers.context import WorkerContext
from rolecall_workers.workspace import Workspace
from rolecall_workers.workspace.folders import Folder

OUTPUT_KEPT = 6000
MAX_REPORT_BYTES = 100 * 2**20


def baseline_result(context: WorkerContext) -> SuiteResult | None:
    run = context.assignment.baseline
    if not run or not run.outcomes:
        return SuiteResult(run) if run else None
    return SuiteResult(run, msgpack.unpackb(zlib.decompress(context.attempt.attachment(run.outcomes))))


def run_suite(
    context: WorkerContext,
    command: str,
    commit: str,
    only: Collection[str] = (),
    env: Mapping[str, str] | None = None,
    watch: Callable[[Folder], AbstractContextManager[str]] = lambda _: nullcontext(""),
) -> SuiteResult:
    """Runs the tests of a commit, with the variables of `env` beside those that the runners need.

    `only` names tests to repeat. A runner that cannot select them runs more, or the whole suite.
    `watch` is entered around the run, and gives shell commands to go before the test command.
    """
    context.attempt.checkpoint()
    with Workspace(context, commit) as fresh:
        report = fresh.folder.root / f"report-{secrets.token_hex(8)}.xml"
        context.attempt.note("test", command=command)
        context.attempt.checkpoint()
        variables = combined(reporting_variables(str(report), only), env or {})
        with watch(fresh.folder) as prelude:
            outcome = fresh.run(prelude + command, context.job.testing.timeout, variables)
        printed = printable(outcome.output)
        output = printed.replace(f"{fresh.folder.work}/", "./")
        runner, outcomes = read_outcomes(printed, _read_report(report))
    name = None
    if outcomes and not only and commit == context.history.base:  # only the baseline's are ever compared with
        name = f"outcomes-{secrets.token_hex(8)}"
        context.attempt.attach(name, zlib.compress(msgpack.packb(outcomes)))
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
    return SuiteResult(run, outcomes, is_partial(output))


def _read_report(path: Path) -> bytes | None:
    """Reads the report only if it is a plain file, since the tests could have left anything there."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_REPORT_BYTES:
        return None
    return path.read_bytes()
