"""Installs the dependencies that an agent has added to a manifest, once the user allows it."""

import tempfile
from pathlib import Path

from rolecall.protocol.job_spec import JobSpec
from rolecall_workers.context import WorkerContext
from rolecall_workers.workspace.dependencies import DependencyChange
from rolecall_workers.workspace.manifests import updating_locks
from rolecall_workers.workspace.setup import setup_command

MAX_SHOWN_CHARACTERS = 20_000
"""A person is not asked to approve a change to the manifests that is longer than this."""

_NOT_ALLOWED = "[The changed dependencies were not installed: {}. Do without them, or say so at the end.]"


def rules_for(job: JobSpec) -> str:
    """Tells an agent that runs commands what they can reach, and how to get a package."""
    testing = job.testing
    rules = [] if testing.network else ["Commands have no network."]
    if not testing.setup:
        return " ".join(rules + ["No package can be installed."] * (not testing.network))
    is_unasked = testing.allow_installs and not testing.setup_env
    if is_unasked or not job.unattended:
        condition = "" if is_unasked else ", if the user approves"
        rules.append(
            "To add a dependency, edit the project's manifest and not its lock file:"
            f" it is installed before your next command{condition}."
        )
    else:
        rules.append("No dependency can be added.")
    rules.append("If the tests use a build, such as dist/, build again after an edit, as verification will.")
    return " ".join(rules)


def install_new_dependencies(context: WorkerContext) -> str:
    """Runs setup again if the agent's manifests ask for it. Returns what to tell the agent, if anything."""
    workspace = context.workspace
    if not context.job.testing.setup or not setup_command(context):
        return ""
    change = DependencyChange.of(context, workspace.commit)
    if not change and not workspace.is_open:
        return ""
    if change and not change.decision() and (refusal := _ask(context, change)):
        change.decide(None)
        return _NOT_ALLOWED.format(refusal)
    manifests = change.allowed_manifests() if change else {}
    if change and manifests:
        change.decide(change.decision())
    is_new = manifests != workspace.preparation.manifests
    if is_new:
        workspace.reopen()
    if not manifests:
        return ""
    if workspace.preparation.failure:
        return f"[{workspace.preparation.failure}]" * is_new
    updated = _take_lock_files(context)
    news = f"Setup ran again for the changed dependencies{f', and updated {updated}' if updated else ''}"
    return f"[{news}. The project is in a new folder, without your ignored files.]" * is_new


def ask_about_dependencies(context: WorkerContext, commit: str) -> None:
    """Has the user decide on the dependencies of a commit that is tested with no agent's help."""
    change = DependencyChange.of(context, commit) if setup_command(context) else None
    if change and not change.decision() and _ask(context, change):
        change.decide(None)


def _ask(context: WorkerContext, change: DependencyChange) -> str | None:
    """Returns the reason for a refusal. An approval is recorded."""
    if context.job.unattended:
        return "nobody is there to allow it"
    history, names = context.history, ", ".join(context.job.testing.setup_env)
    arguments = ("-r", "-p", "--text", "--no-ext-diff", history.base, change.commit, "--", *change.paths)
    diff = history.repository.git("diff-tree", *arguments).decode(errors="replace")
    if len(diff) > MAX_SHOWN_CHARACTERS:
        return "the change to the manifests is too long for the user to approve"
    command = updating_locks(setup_command(context) or "")
    reach = f"network and the values of {names}" if names else "network"
    question = f"May it run `{command}` with {reach}, on this change? New packages can run code.\n{diff}"
    if context.ask_user("tool", question) is None:
        return "the user has not approved them"
    change.decide(change.commit)
    return None


def _take_lock_files(context: WorkerContext) -> str:
    """Adds the lock files that setup updated to the agent's change, and returns their names."""
    workspace = context.workspace
    locks = workspace.preparation.installed.lock_files
    with tempfile.TemporaryDirectory() as scratch:
        files = {path: Path(scratch, str(number)) for number, path in enumerate(locks)}
        for path, file in files.items():
            file.write_bytes(locks[path].encode())
        repository = context.history.repository
        if not files or not repository.changes(
            workspace.commit, repository.commit([workspace.commit], files)
        ):
            return ""
        workspace.commit = workspace.amended(files)
    workspace.reopen()
    return ", ".join(locks)
