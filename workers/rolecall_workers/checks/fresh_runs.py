"""Runs a command in a fresh folder when the host has room for it, and never makes the same run twice.

A task that asks for the same run again wants another sample, to see whether a test is flaky. So runs are
numbered, and a task's third run of some files is the same as another task's third. The baseline
is the first run of the user's own files.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from typing import Any

import msgpack

from rolecall.files.cache import Hold, entry_named
from rolecall_workers.checks.runners import Reading
from rolecall_workers.context import WorkerContext
from rolecall_workers.sandbox import Outcome
from rolecall_workers.workspace import Workspace
from rolecall_workers.workspace.folders import check_disk_after
from rolecall_workers.workspace.preparation import allowed_manifests

Ran = tuple[Outcome, Reading | None]
Run = Callable[[Workspace], Ran]

ALONE_SECONDS = 3600
TIMED_OUT = 124
"""The `timeout` program exits with this status."""


def run_once(context: WorkerContext, commit: str, what: object, run: Run) -> tuple[Ran, bool]:
    """Returns the result, and whether another task's run gave it. `what` is all that `run` depends on.

    Only a run that ended after this job was submitted or last retried counts, since the user may have mended
    something on the host before that.
    """
    name = _name_of(context, commit, what)
    context.runs_asked[name] += 1
    has_a_sample = commit == context.history.base and context.assignment.baseline is not None
    name += f"-{context.runs_asked[name] + has_a_sample}"
    context.workspace.reopen()  # whoever waits while holding a folder may keep others from the disk
    with context.admission.reserved(name), Hold(entry_named("runs", name)) as hold:
        record = hold.entry / "record"
        with suppress(OSError, ValueError, TypeError):
            ended, outcome, reading = msgpack.unpackb(record.read_bytes())
            if ended > context.store.jobs.begun(context.job_id):
                return (Outcome(*outcome), reading and Reading(*reading)), True
        outcome, reading = run_afresh(context, commit, run)
        if not _met_a_limit(outcome):
            stored = [
                context.store.connection.now(),
                astuple(outcome),
                reading and list(vars(reading).values()),
            ]
            record.write_bytes(msgpack.packb(stored))
    return (outcome, reading), False


def run_afresh(context: WorkerContext, commit: str, run: Run) -> Ran:
    """A run that meets its time limit on a crowded host is made again alone, and only that one counts."""
    alone_until: dict[object, float] = context.shared("runs that need the host", dict)
    project = (context.job.repo, context.job.testing)
    context.workspace.reopen()
    needs_the_host = time.time() < alone_until.get(project, 0)
    for alone in (True,) if needs_the_host else (False, True):
        with Workspace(context, commit) as fresh:
            fresh.get_ready_for_commands()
            with context.admission.cores(alone) as turn:
                outcome, reading = run(fresh)
            check_disk_after(outcome, context)
        is_late = outcome.stopped == "time" or outcome.status == TIMED_OUT
        if alone and not (is_late or needs_the_host) and len(alone_until) < 1000:
            alone_until[project] = time.time() + ALONE_SECONDS
        if not (is_late and turn.was_crowded):
            break
        context.attempt.note_adaptation("A run met its time limit beside others, so it was made again alone.")
    return outcome, reading


def _met_a_limit(outcome: Outcome) -> bool:
    return bool(outcome.stopped) or outcome.status == TIMED_OUT


def _name_of(context: WorkerContext, commit: str, what: object) -> str:
    job, history, settings = context.job, context.history, context.settings
    files: list[Any] = [history.repository.tree_of(history.fetch(commit)), commit == history.base]
    files += [job.blobs, job.subfolder, allowed_manifests(context, commit)]
    variables = [os.environ.get(name) for name in ("PATH", *job.testing.setup_env)]
    host = [settings.home, settings.key_prefix, settings.sandbox, settings.sandbox_read, variables]
    # With network, a run may depend on anything.
    identity = [what, files, job.testing, host, job.testing.network and context.job_id]
    return hashlib.sha256(repr(identity).encode(errors="replace")).hexdigest()[:32]
