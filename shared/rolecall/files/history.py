"""Keeps a job's snapshot and commits with the cluster, and caches them on each host that needs them."""

from collections.abc import Callable, Sequence
from functools import partial
from graphlib import TopologicalSorter
from pathlib import Path

import msgpack

from rolecall.files.packs import EMPTY, repository_with
from rolecall.files.repository import Changes, Repository
from rolecall.lazy import lazy
from rolecall.protocol.job_spec import snapshot_blob
from rolecall.protocol.jobs import JobRecord
from rolecall.store.blobs import Blobs


class History:
    def __init__(self, snapshot: str | None, blobs: Blobs, attachment: Callable[[str], bytes]) -> None:
        self.base = snapshot or EMPTY
        self._blobs = blobs
        self._attachment = attachment

    @classmethod
    def of_job(cls, job: JobRecord, blobs: Blobs) -> "History":
        return cls(job.spec.snapshot, blobs, partial(blobs.attachment, job.id))

    @lazy
    def repository(self) -> Repository:
        return repository_with(snapshot_blob(self.base), self._blobs)

    def close(self) -> None:
        """Lets the host delete its copy when it needs the room."""
        vars(self).pop("repository", None)

    def fetch(self, commit: str) -> str:
        """Makes sure that the commit and all before it are in the cache."""
        packs: dict[str, bytes] = {}
        parents: dict[str, list[str]] = {}
        wanted = [commit]
        while wanted:
            other = wanted.pop()
            if other != self.base and other not in packs and not self._marker(other).exists():
                parents[other], packs[other] = msgpack.unpackb(self._attachment(f"commit-{other}"))
                wanted += parents[other]
        for other in filter(packs.__contains__, TopologicalSorter(parents).static_order()):
            self.repository.unpack(packs[other])
            self._marker(other).touch()
        return commit

    def commit(self, parent: str, changes: Changes, attach: Callable[[str, bytes], None]) -> str:
        """Commits the changes, and shares the commit with other hosts through `attach`."""
        commit = self.repository.commit([parent], changes)
        self.share(commit, [parent], attach)
        return commit

    def share(self, commit: str, parents: Sequence[str], attach: Callable[[str, bytes], None]) -> None:
        attach(f"commit-{commit}", msgpack.packb([parents, self.repository.pack(commit, without=parents)]))
        self._marker(commit).touch()

    def _marker(self, commit: str) -> Path:
        """Returns the file that marks a commit as complete. It is written after the commit's objects."""
        return self.repository.folder / "complete" / commit
