"""Keeps an agent aware of the files in its change, so that none is delivered unnoticed."""

import re
from collections.abc import Collection, Iterable, Sequence

from rolecall.models.interface import Observation
from rolecall.protocol.journal import Leftovers
from rolecall.text import well_formed
from rolecall_workers.context import WorkerContext

FILES_NAMED = 20

_BY_PRODUCT = re.compile(
    r"(\.(orig|rej|bak|backup|old|sw[op]|te?mp|log|out|pid|patch|diff|o|class|prof)|~"
    r"|(^|/)(core(\.\d+)?|out(put)?\.txt))$"
)
_SCRATCH = re.compile(r"(^|/)_?(scratch|te?mp|debug|repro|reproduce|try)([_-][^/]*|\d*)(\.\w+$|/)")
_TEST_DATA = re.compile(r"(^|/)_*(fixtures|testdata|snapshots|golden)_*/")
_SCRIPT_RUN = re.compile(
    r"(?:(?<![\w.-])(?:python[\d.]*|node|(?:ba)?sh|ruby|perl|tsx)\s+(?:\./)?|\./)([\w.-]+)(?![\w./-])"
)


def note_on_step(context: WorkerContext, before: str, is_command: bool) -> str:
    """Says which files a command changed, and which new files git would ignore."""
    workspace = context.workspace
    changes = context.history.repository.changes(context.history.fetch(before), workspace.commit)
    added = [path for path, (old, _) in changes.items() if not old]
    if not is_command:
        ignored = workspace.ignored(added)
        return f"[Git ignores {_named(ignored)}, but it is now part of the change.]" if ignored else ""
    kinds = {
        "added": added,
        "changed": [path for path, (old, new) in changes.items() if old and new],
        "deleted": [path for path, (_, new) in changes.items() if not new],
    }
    listed = "; ".join(f"{kind} {_named(paths)}" for kind, paths in kinds.items() if paths)
    return f"[The command {listed}.]" if listed else ""


def leftovers(context: WorkerContext, seen: Sequence[Observation]) -> list[str]:
    """Returns the files that this round added, and that may not be meant for the user."""
    workspace, assignment = context.workspace, context.assignment
    if workspace.commit == workspace.start or not context.job.snapshot:
        return []
    added = workspace.listing().keys() - workspace.listing(workspace.start).keys()
    commands = [str(each.call.arguments.get("command")) for each in seen if each.call.name == "run_command"]
    asked_for = f"{assignment.job.goal} {assignment.task.instruction} {assignment.job.testing.test}"
    return doubtful(added, workspace.ignored(added), commands, asked_for)


def doubtful(
    added: Iterable[str], ignored: Collection[str], commands: Sequence[str], asked_for: str
) -> list[str]:
    """Picks by-products, ignored files and scratch scripts, unless the task names them."""
    scripts = {name for name in _SCRIPT_RUN.findall("\n".join(commands)) if "test" not in name}

    def looks_left_over(path: str) -> bool:
        return bool(_BY_PRODUCT.search(path) or _SCRATCH.search(path)) and not _TEST_DATA.search(path)

    return sorted(
        path
        for path in added
        if (path in ignored or path in scripts or looks_left_over(path))
        and path.rpartition("/")[2] not in asked_for
    )


def question_before_finish(context: WorkerContext, seen: Sequence[Observation]) -> str | None:
    """Returns a question about leftovers, if there are any. A clean change costs no model call."""
    journal = context.journal
    if journal.is_replaying:
        recorded = journal.replay(Leftovers) if journal.comes_next(Leftovers) else None
        return recorded.question if recorded else None
    if not (paths := leftovers(context, seen)):
        return None
    question = (
        f"Not finished yet. Your change holds these files:\n{context.workspace.diff('--name-status')[:4000]}"
        f"These look like leftovers, or git ignores them: {_named(paths)}."
        " Delete those that the user should not get, then call finish again."
    )
    return journal.record(Leftovers(question=context.redact(question))).question


def remark_on(paths: Collection[str]) -> list[str]:
    return [f"These new files may be leftovers: {_named(paths)}."] if paths else []


def _named(paths: Collection[str]) -> str:
    more = f" and {len(paths) - FILES_NAMED:,} more" if len(paths) > FILES_NAMED else ""
    return well_formed(", ".join(sorted(paths)[:FILES_NAMED])) + more
