"""Finds what the project's owners ask of those who work on it."""

import posixpath
from dataclasses import dataclass

from rolecall.files.history import History
from rolecall.text import decode
from rolecall_workers.context import WorkerContext

RULES_FILES = ("AGENTS.md", "CLAUDE.md")
MAX_CHARACTERS = 16_000
INNER_FILES_NAMED = 20

_LINK_MODE = "120000"


@dataclass(frozen=True)
class ProjectRules:
    path: str | None
    """The file at the project's top, if there is one."""
    text: str
    is_cut: bool
    inner: list[str]
    """The files with rules for the folders that they are in."""


def project_rules(context: WorkerContext) -> ProjectRules:
    """Reads the rules from the user's own snapshot, so that no agent can write another's instructions."""
    history, past = context.history, context.job.past
    if past and past.gave_files:  # this job's snapshot holds an earlier job's change
        history = History(past.first_snapshot, context.store.blobs, context.attempt.attachment)
        listing = history.repository.listing(history.base)
    else:
        listing = context.workspace.listing(history.base)

    def text_of(path: str) -> str:
        blob = listing.get(path)
        if blob and blob.mode == _LINK_MODE:
            blob = listing.get(posixpath.normpath(history.repository.read(blob).decode(errors="replace")))
        return (decode(history.repository.read(blob)) or "").strip() if blob else ""

    path, text = next(((name, text) for name in RULES_FILES if (text := text_of(name))), (None, ""))
    inner = [name for name in listing if name.endswith(f"/{path or RULES_FILES[0]}")]
    text = context.redact(text).replace("\r\n", "\n")
    return ProjectRules(path, text[:MAX_CHARACTERS], len(text) > MAX_CHARACTERS, inner[:INNER_FILES_NAMED])
