"""Tries the job's commands on the user's own files, so that a wrong one is found before a model is paid."""

import re

from rolecall.errors import JobFailed
from rolecall.protocol.evidence import SuiteRun
from rolecall.text import clip
from rolecall_workers.checks.running import run_suite
from rolecall_workers.checks.suite import test_command
from rolecall_workers.context import WorkerContext

NOT_FOUND, NOT_EXECUTABLE = 127, 126

_NO_SUCH_COMMAND = re.compile(
    r"python[\d.]*: (No module named|can't open file)|Missing script: |No rule to make target .test"
    r"|^ERROR: (usage:|file or directory not found)|^\S*sh: 0: cannot open",
    re.MULTILINE,
)


def run_baseline(context: WorkerContext) -> SuiteRun | None:
    """Runs the tests, if any, so that a wrong setup or test command is found before a model is paid."""
    command = test_command(context)
    if not command:
        if context.job.testing.setup:
            _ = context.workspace.folder
        return None
    run = run_suite(context, command, context.workspace.commit).run
    # In an empty workspace, the files that the command names are the team's to write.
    has_files = context.job.snapshot
    is_missing = run.status in (NOT_FOUND, NOT_EXECUTABLE) and (has_files or not command.startswith("./"))
    if not run.passed + run.failed and (
        is_missing or (has_files and run.status and _NO_SUCH_COMMAND.search(run.output))
    ):
        raise JobFailed(
            f"The test command `{command}` cannot be run: {clip(run.output.strip(), 500)}\n"
            "Name another with --test, or install what it needs with --setup."
        )
    return run
