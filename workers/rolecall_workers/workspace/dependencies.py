"""Decides whether setup may run on manifests that an agent has changed.

That gives the agent's words network, and the variables of --setup-env, so it is the user's to allow. Each
decision is stored with the job, under a digest of the dependencies, for all of its tasks to follow.
"""

import hashlib
import json
from dataclasses import dataclass

from rolecall.files.repository import Blob
from rolecall.runtime.context import TaskContext
from rolecall_workers.workspace.manifests import dependencies_in, is_lock_file, is_manifest

_REFUSED = "refused"


@dataclass(frozen=True)
class DependencyChange:
    """The dependencies of `commit` differ from those of the user's snapshot."""

    context: TaskContext
    commit: str
    key: str

    @classmethod
    def of(cls, context: TaskContext, commit: str) -> "DependencyChange | None":
        def dependencies(path: str, blob: Blob | None) -> str:
            content = context.history.repository.read(blob) if blob else b""
            return dependencies_in(path, content.decode("utf-8-sig", errors="replace"))

        changed = {
            path: after
            for path, (old, new) in _changed_manifests(context, commit).items()
            if (after := dependencies(path, new)) != dependencies(path, old)
        }
        # A decision does not outlive a retry that allows installs, or that shows the setup other secrets.
        terms = [changed, context.job.testing.allow_installs, context.job.testing.setup_env]
        digest = hashlib.sha256(json.dumps(terms, sort_keys=True).encode()).hexdigest()
        return cls(context, commit, f"dependencies-{digest[:32]}") if changed else None

    @property
    def paths(self) -> list[str]:
        return list(_changed_manifests(self.context, self.commit))

    def decision(self) -> str | None:
        """Returns the commit whose manifests were allowed, "refused", or None if nobody has been asked."""
        context, testing = self.context, self.context.job.testing
        stored = context.attempt.lease.pending.attachments.get(self.key)
        if stored := stored or context.store.blobs.find_attachment(context.job_id, self.key):
            return stored.decode()
        # Secrets are shown only to manifests that a person has seen.
        return self.commit if testing.allow_installs and not testing.setup_env else None

    def decide(self, allowed_commit: str | None) -> None:
        self.context.attempt.attach(self.key, (allowed_commit or _REFUSED).encode())

    def allowed_manifests(self) -> dict[str, Blob | None]:
        """Returns the files as they were allowed. A later edit, as of an install script, is not in them."""
        decision = self.decision()
        if decision is None or decision == _REFUSED:
            return {}
        return {path: new for path, (_, new) in _changed_manifests(self.context, decision).items()}


def _changed_manifests(context: TaskContext, commit: str) -> dict[str, tuple[Blob | None, Blob | None]]:
    history = context.history
    changes = (
        history.repository.changes(history.base, history.fetch(commit)) if commit != history.base else {}
    )
    manifests = {path: blobs for path, blobs in changes.items() if is_manifest(path)}
    # Beside a changed manifest, a lock file is setup's to update.
    return {path: blobs for path, blobs in manifests.items() if not is_lock_file(path)} or manifests
