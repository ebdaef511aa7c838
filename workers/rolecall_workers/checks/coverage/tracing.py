"""Runs the tests under the tracers. It is a run of its own, so that a tracer can never change a verdict."""

from collections.abc import Collection

from rolecall_workers.checks.coverage.changed_code import Pieces
from rolecall_workers.checks.coverage.measurement import pieces_of
from rolecall_workers.checks.coverage.traces import Trace, Tracer
from rolecall_workers.checks.edits import Edits
from rolecall_workers.checks.languages import is_prose, language_of
from rolecall_workers.checks.running import run_suite
from rolecall_workers.context import WorkerContext


def changed_pieces(context: WorkerContext, edits: Edits) -> Pieces:
    """Returns the changed code in each file of the product."""
    return {
        path: pieces_of(path, *(context.workspace.searchable(blob) if blob else "" for blob in blobs))
        if language_of(path)
        else None
        for path, blobs in edits.changes.items()
        if path not in edits.of_tests
    }


def trace_tests(context: WorkerContext, command: str, changed: Pieces, only: Collection[str] = ()) -> Trace:
    if not any(pieces or not (language_of(path) or is_prose(path)) for path, pieces in changed.items()):
        return Trace()
    tracer, commit = Tracer(changed), context.workspace.commit
    run = run_suite(context, command, commit, only, watch=lambda at: tracer.watch(at.root, at.work)).run
    is_broken = run.stopped or (run.status and not run.passed)
    return Trace() if is_broken else tracer.trace
