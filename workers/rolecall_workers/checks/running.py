"""Runs the test command once, in a fresh folder, and reads what it reported."""

import re
import secrets
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import msgpack

from rolecall.protocol.evidence import SuiteRun
from rolecall.terminal_output import last_state
from rolecall.text import clip, printable
from rolecall_workers.checks.fresh_runs import Ran, Run, run_afresh, run_once
from rolecall_workers.checks.judging import SuiteResult
from rolecall_workers.checks.runners import Reading, Recording
from rolecall_workers.context import WorkerContext
from rolecall_workers.sandbox import Outcome
from rolecall_workers.workspace import Workspace
from rolecall_workers.workspace.folders import Folder

Watch = Callable[[Folder], AbstractContextManager[str]]

OUTPUT_KEPT = 6000

_REPORT_LINE = re.compile(r"^-+ generated xml file: .*\n", re.MULTILINE)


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
    watch: Watch | None = None,
) -> SuiteResult:
    """Runs the tests of a commit, with the variables of `env` beside those that the runners need.

    `only` names tests to repeat. A runner that cannot select them runs more, or the whole suite.
    `watch` is entered around the run, and gives shell commands to go before the test command.
    """
    outcome, reading = _run(context, command, commit, only, env or {}, watch)
    # Jest and others call the tests that were left out skipped.
    outcomes = {
        name: status
        for name, status in reading.outcomes.items()
        if not only or name in only or status != "skipped"
    }
    name = None
    if outcomes and not only and commit == context.history.base:  # only the baseline's are ever compared with
        name = f"outcomes-{secrets.token_hex(8)}"
        context.attempt.attach(name, zlib.compress(msgpack.packb(outcomes)))
    statuses = list(outcomes.values())
    run = SuiteRun(
        command=command,
        status=outcome.status,
        output=clip(outcome.output, OUTPUT_KEPT),
        runner=reading.runner,
        passed=statuses.count("passed"),
        failed=statuses.count("failed"),
        skipped=statuses.count("skipped"),
        stopped=outcome.stopped,
        outcomes=name,
    )
    return SuiteResult(run, outcomes, reading.is_partial, outcome.seconds)


def _run(
    context: WorkerContext,
    command: str,
    commit: str,
    only: Collection[str],
    env: Mapping[str, str],
    watch: Watch | None,
) -> tuple[Outcome, Reading]:
    facts = {"command": command, "files": _files(context, commit), "selected": len(only)}

    def run(fresh: Workspace) -> Ran:
        recording = Recording(command, fresh.folder.work, only, env)
        context.attempt.note("test", **facts)
        context.attempt.checkpoint()
        with watch(fresh.folder) if watch else nullcontext("") as prelude:
            outcome = fresh.run(prelude + recording.script, context.job.testing.timeout, recording.variables)
        printed = printable(outcome.output)
        shown = _REPORT_LINE.sub("", last_state(outcome.output).replace(f"{fresh.folder.work}/", "./"))
        return replace(outcome, output=shown), recording.read(printed, fresh.listing())

    context.attempt.checkpoint()
    if watch:
        outcome, reading = run_afresh(context, commit, run)
    else:
        outcome, reading = _noting_reuse(context, facts, commit, [command, sorted(only), env], run)
    assert reading
    return outcome, reading


def run_check(context: WorkerContext, command: str) -> SuiteRun:
    """Each check gets a fresh folder, so that one which rewrites files cannot help the next."""

    def run(fresh: Workspace) -> Ran:
        context.attempt.note("test", command=command)
        context.attempt.checkpoint()
        outcome = fresh.run(command, context.job.testing.timeout)
        return replace(outcome, output=printable(outcome.output).replace(f"{fresh.folder.work}/", "./")), None

    context.attempt.checkpoint()
    outcome, _ = _noting_reuse(context, {"command": command}, context.workspace.commit, command, run)
    output = clip(outcome.output, OUTPUT_KEPT)
    return SuiteRun(command=command, status=outcome.status, output=output, stopped=outcome.stopped)


def _noting_reuse(context: WorkerContext, facts: dict[str, Any], commit: str, what: object, run: Run) -> Ran:
    ran, is_reused = run_once(context, commit, what, run)
    if is_reused:
        context.attempt.note("test", **facts, reused=True)
    return ran


def _files(context: WorkerContext, commit: str) -> str:
    """Says, for the job's log, which files a run is on."""
    if commit == context.history.base:
        return "without the change"
    return "with the change" if commit == context.workspace.commit else "with part of the change"
