"""Copies earlier jobs' changes into blobs of a new job, and reads them back."""

import hashlib
import tempfile
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from rolecall.files.cache import scratch_folder
from rolecall.files.history import History
from rolecall.files.repository import Repository
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.landing import Change, Changes, Sources
from rolecall.store.blobs import Blobs


def copy_commits(
    jobs: Sequence[JobRecord], snapshot: str, blobs: Blobs
) -> tuple[str, dict[str, tuple[str, str]]]:
    """Stores the files before and after each job, but for what the snapshot already has.

    It returns the blob's name, and each job's two commits.
    """
    present = History(snapshot, blobs, lambda _: b"")
    histories = {job.id: History.of_job(job, blobs) for job in jobs}
    with scratch_folder() as scratch:
        both = Repository.create(scratch / "repository")
        both.borrow_from(*dict.fromkeys(history.repository for history in (present, *histories.values())))
        commits = {}
        for job in jobs:
            history = histories[job.id]
            old = both.commit([snapshot], {}, both.tree_of(history.base))
            new = both.commit([old], {}, both.tree_of(history.fetch(job.files or history.base)))
            commits[job.id] = old, new
        everything = both.commit([new for _, new in commits.values()], {})
        with Path(scratch, "pack").open("w+b") as pack:
            both.pack(everything, without=[snapshot], into=pack)
            pack.seek(0)
            blobs.put(f"commits-{everything}", pack)
    return f"commits-{everything}", commits


def fetch_commits(sources: Sources, blobs: Blobs, repository: Repository) -> None:
    """Adds the copied commits to the repository of the job's snapshot."""
    with tempfile.TemporaryFile(dir=repository.folder) as pack:
        pack.writelines(blobs.chunks(sources.pack))
        pack.seek(0)
        repository.unpack(pack)


def store_changes(changes: Sequence[Change], blobs: Blobs) -> str:
    content = Changes(changes=tuple(changes)).encode().encode()
    name = f"changes-{hashlib.sha256(content).hexdigest()}"
    blobs.put(name, BytesIO(content))
    return name


def read_changes(sources: Sources, blobs: Blobs) -> dict[str, Change]:
    """Returns the changes by their jobs' ids, in the order in which they land."""
    manifest = Changes.model_validate_json(b"".join(blobs.chunks(sources.manifest)))
    return {change.job: change for change in manifest.changes}
