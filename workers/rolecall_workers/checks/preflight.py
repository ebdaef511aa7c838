"""Tries the job's commands on the user's own files, so that a wrong one is found before a model is paid."""

import re
from collections.abc import Iterator

from rolecall.errors import JobFailed
from rolecall.protocol.evidence import SuiteRun
from rolecall.text import clip
from rolecall_workers.checks.running import run_check, run_suite
from rolecall_workers.checks.suite import test_command
from rolecall_workers.context import WorkerContext
from rolecall_workers.workspace.manifests import dependencies_in, is_lock_file, is_manifest
from rolecall_workers.workspace.setup import set_up_once, setup_command, usual_setup_of

NOT_FOUND, NOT_EXECUTABLE = 127, 126
MAX_MANIFESTS_READ = 50

_NO_SUCH_COMMAND = re.compile(
    r"python[\d.]*: (No module named|can't open file)|Missing script: "
    r"|^error: (Failed to spawn|no such command)"
    r"|No rule to make target .[\w-]+.\.  Stop|^make.*\] Error 12[67]$|^npm (error|ERR!) npx canceled"
    r"|^ERROR: (usage:|file or directory not found)|^\S*sh: 0: cannot open",
    re.MULTILINE,
)
_NEEDS_NETWORK = re.compile(
    r"(Cannot access|has not been downloaded).* offline mode|No cached version .* offline mode"
    r"|you're using offline mode|--offline was specified|module lookup disabled by GOPROXY=off|\bENOTCACHED\b"
    r"|(?i:network (connectivity is|was) disabled)|^Exception in thread .* java.net.UnknownHostException",
    re.MULTILINE,
)
_MISSING_MODULE = re.compile(
    r"(?:No module named|Cannot find (?:module|package)) '(@[\w.-]+/[\w.-]+|[\w-]+)'"
)


def run_baseline(context: WorkerContext) -> SuiteRun | None:
    """Runs the setup, the checks and the tests, where there are any. Returns the run of the tests."""
    if context.job.testing.setup:
        set_up_once(context, {})
    for check in context.job.testing.checks:
        _require_runnable(context, run_check(context, check), "check")
    command = test_command(context)
    run = run_suite(context, command, context.workspace.commit).run if command else None
    if run:
        _require_runnable(context, run, "test")
    return run


def cannot_run(run: SuiteRun, has_files: bool) -> bool:
    """Tells a command that did not get to its work from one whose work failed."""
    if not run.status or run.passed:
        return False
    if _NEEDS_NETWORK.search(run.output):
        return True
    # In an empty workspace, the files that the command names are the team's to write.
    is_missing = run.status in (NOT_FOUND, NOT_EXECUTABLE) and (has_files or not run.command.startswith("./"))
    return not run.failed and (is_missing or (has_files and bool(_NO_SUCH_COMMAND.search(run.output))))


def _require_runnable(context: WorkerContext, run: SuiteRun, option: str) -> None:
    if missing := sorted(set(_uninstalled(context, run))):
        reason = f"the project depends on {', '.join(missing)}, which is not installed."
    elif cannot_run(run, bool(context.job.snapshot)):
        reason = clip(run.output.strip(), 500)
    else:
        return
    usual = None if setup_command(context) else usual_setup_of(context)
    raise JobFailed(
        f"The {option} command `{run.command}` cannot be run: {reason}\n"
        f"Name another with --{option}, or install what it needs with --setup."
        + (f" The usual setup here is `{usual}`, which `--setup auto` runs." if usual else "")
    )


def _uninstalled(context: WorkerContext, run: SuiteRun) -> Iterator[str]:
    """Finds the missing modules that a manifest names. Any other may be the team's to write."""
    modules = set(_MISSING_MODULE.findall(run.output)) if run.status and not run.passed else set()
    listing = context.workspace.listing() if modules else {}
    paths = sorted((path for path in listing if is_manifest(path) and not is_lock_file(path)), key=len)
    for path in paths[:MAX_MANIFESTS_READ]:
        if not path.endswith(("setup.py", "setup.cfg")):  # these name the project's own modules too
            declared = dependencies_in(path, context.workspace.text_of(listing[path]))
            names = set(re.findall(r"[@\w./-]+", re.sub("#.*", "", declared).lower().replace("_", "-")))
            yield from (name for name in modules if name.lower().replace("_", "-") in names)
