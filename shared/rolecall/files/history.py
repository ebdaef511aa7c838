"""Keeps a job's snapshot and commits in Redis, and caches them on each host that needs them."""

import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import msgpack
from filelock import FileLock

from rolecall.config import cache_folder
from rolecall.files.repository import Changes, Repository
from rolecall.lazy import lazy
from rolecall.protocol.job_spec import snapshot_blob
from rolecall.protocol.jobs import JobRecord
from rolecall.store.blobs import Blobs

EMPTY = "56943f5367f5919e569958cb3461caa64a358868"
"""A job without a repository starts from this commit, which has no files."""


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
        folder = cache_folder() / "snapshots" / self.base
        folder.parent.mkdir(exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                self._download(folder)
            os.utime(folder)
        return Repository(folder)

    def fetch(self, commit: str) -> str:
        """Makes sure that the commit and all before it are in the cache."""
        packs: dict[str, bytes] = {}
        wanted = [commit]
        while wanted:
            other = wanted.pop()
            if other != self.base and other not in packs and not self._marker(other).exists():
                parents, packs[other] = msgpack.unpackb(self._attachment(f"commit-{other}"))
                wanted += parents
        for pack in packs.values():
            self.repository.unpack(pack)
        for other in packs:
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

    def _download(self, folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            repository = Repository.create(Path(scratch, "repository"))
            (repository.folder / "complete").mkdir()
            if self.base == EMPTY:
                repository.commit([], {})
            else:
                with Path(scratch, "pack").open("w+b") as pack:
                    pack.writelines(self._blobs.chunks(snapshot_blob(self.base)))
                    pack.seek(0)
                    repository.unpack(pack)
            repository.folder.rename(folder)
