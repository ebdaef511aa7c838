"""Finds the calls that the tests make to changed functions, and makes them again on any commit."""

import json
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib.resources import files

from pydantic import ValidationError

from rolecall_workers.checks.behaviour.calls import Call, with_variations
from rolecall_workers.checks.behaviour.differences import Behaviour, Seen
from rolecall_workers.checks.coverage.traces import Trace
from rolecall_workers.context import WorkerContext
from rolecall_workers.workspace import Workspace
from rolecall_workers.workspace.folders import run_in, text_left_in

SECONDS = 60
MAX_SEEN_BYTES = 20 * 2**20


def calls_in(trace: Trace, passed_before: Collection[str]) -> list[Call]:
    return with_variations(
        Call(path, module, source, is_asked_for=test not in passed_before)
        for path, module, source, test in trace.calls()
    )


def observe(context: WorkerContext, commit: str, calls: Sequence[Call]) -> Behaviour:
    """The calls have odd arguments and lack the tests' mocks, so they need a sandbox and get no network."""
    calls = [call for call in calls if call.path in context.workspace.listing(commit)]
    if not calls or context.settings.sandbox == "none":
        return {}
    context.attempt.checkpoint()
    context.workspace.reopen()
    with Workspace(context, commit) as fresh:
        folder = fresh.folder.root / "probing"
        folder.mkdir()
        (folder / "probe.py").write_bytes((files(__package__) / "probe.py").read_bytes())
        listed = [[call.import_root, call.module, call.source] for call in calls]
        (folder / "calls.json").write_text(json.dumps(listed))
        script = f'"$(command -v python || command -v python3)" {shlex.quote(str(folder / "probe.py"))}'
        with context.admission.cores():
            run_in(fresh.folder, context, script, SECONDS, network=False, env={"PYTHONHASHSEED": "0"})
        lines = text_left_in(folder / "seen", MAX_SEEN_BYTES).splitlines()
    behaviour = {}
    for call, line in zip(calls, lines, strict=False):
        with suppress(ValidationError):
            behaviour[call] = Seen.model_validate_json(line)
    return behaviour
