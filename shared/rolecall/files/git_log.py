"""Stores the latest commits of the user's repository beside a snapshot, for `git log` and `git blame`."""

import hashlib
import logging
import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from io import BytesIO
from pathlib import Path

import msgpack

from rolecall.files.git import GitError, as_text, users_git
from rolecall.files.packs import base_for, objects_in_packs, repository_with
from rolecall.files.repository import Blob, Repository, quoted
from rolecall.protocol.job_spec import snapshot_blob
from rolecall.store.blobs import Blobs

MAX_BYTES = 4 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
"""More than this is not even tried, which bounds the time that packing takes."""
SEARCHED_PER_COMMIT = 10
"""Most commits do not touch a subfolder, so this many are looked at for each one that is wanted."""


@dataclass(frozen=True)
class GitLog:
    snapshot: str
    head: str
    pack: bytes
    """It holds only what the blob's part lacks, which is the snapshot or an earlier log."""
    shallow: list[str] = field(default_factory=list)
    """The parents of these commits are left out."""
    tags: dict[str, str] = field(default_factory=dict)
    commits: int = 0
    """This many were found to fit."""

    @classmethod
    def read(cls, name: str, blobs: Blobs) -> "GitLog":
        return cls(*msgpack.unpackb(b"".join(blobs.chunks(name))))


def store_git_log(
    folder: Path,
    scratch: Repository,
    snapshot: str,
    hidden: tuple[str, ...],
    commits: int,
    blobs: Blobs,
    project: Sequence[str],
) -> str | None:
    """Stores as many of the checkout's last `commits` as fit, and returns the blob's name if any do.

    `scratch` holds the snapshot. Nothing under the `hidden` paths or outside the folder is stored.
    The log builds on the latest one under any of the `project`'s names.
    """
    try:
        source = _Source(folder, scratch, snapshot, hidden)
        identity = repr((snapshot, source.head, source.prefix, source.tags, hidden, commits))
        name = f"log-{hashlib.sha256(identity.encode()).hexdigest()}"
        if blobs.has(name):
            return name
        lineages = [f"{each}-log-{commits}" for each in project]
        log, base = None, base_for(blobs.latest(lineages), blobs) if lineages else None
        if base:
            earlier = GitLog.read(base, blobs)
            log = source.log(earlier.commits, (earlier.head, repository_with(base, blobs)))
        while not log and commits:
            log, base, commits = source.log(commits), None, commits // 4
    except GitError as error:  # the job can do without it
        logging.getLogger("rolecall").warning("The agents get no git history of %s: %s", folder, error)
        return None
    if not log:
        return None
    blobs.put(name, BytesIO(msgpack.packb(astuple(log))), parts=[base or snapshot_blob(snapshot)])
    blobs.note_latest(lineages, name)
    return name


class _Source:
    """This reads the user's objects from our own repository, so none of their settings has any effect."""

    def __init__(self, folder: Path, scratch: Repository, snapshot: str, hidden: tuple[str, ...]) -> None:
        self._repository, self._snapshot, self._hidden = scratch, snapshot, hidden
        facts = ("--show-prefix", "--git-path", "objects", "--git-path", "shallow", "HEAD")
        self.prefix, objects, shallow, self.head = _split(users_git(folder, "rev-parse", *facts))
        scratch.borrow_from(Repository((folder / objects).parent))
        self._shallow = (folder / shallow).read_text().split() if (folder / shallow).exists() else []
        form = "--format=%(refname) %(objectname) %(*objectname)"
        self.tags = [line.split() for line in _split(users_git(folder, "for-each-ref", form, "refs/tags"))]

    def log(self, commits: int, earlier: tuple[str, Repository] | None = None) -> GitLog | None:
        """Returns None if that many commits are too large. `earlier` is a stored log's head and objects."""
        self._cut_at(self._shallow)
        head, shallow = self.head, self._boundary(commits)
        self._cut_at(shallow)
        objects = [] if self.prefix else self._objects(head)
        if self.prefix or any(f"{row[41:]}/".startswith(self._hidden) for row in objects):
            self._cut_at(self._shallow)
            head, shallow = self._rewritten(commits), []
            objects = self._objects(head)
        ids = {row[:40] for row in objects}
        tags = {name: targets[0] for name, *targets in self.tags if targets[-1] in ids and name.isascii()}
        if earlier:
            start, stored = earlier
            self._repository.borrow_from(stored)
            known = objects_in_packs(stored)
        else:
            start, known = self._snapshot, {row[:40] for row in self._objects(self._snapshot)}
        wanted = [row for row in (*objects, *tags.values()) if row[:40] not in known]
        sizes = self._lines("cat-file", "--batch-check=%(objectsize)", feed=[row[:40] for row in wanted])
        if sum(map(int, sizes)) > MAX_UNPACKED_BYTES:
            return None
        feed = _joined([f"-{start}", *wanted])
        pack = self._repository.git("pack-objects", "--stdout", "-q", "--delta-base-offset", feed=feed)
        kept = [commit for commit in shallow if commit in ids]
        return GitLog(self._snapshot, head, pack, kept, tags, commits) if len(pack) <= MAX_BYTES else None

    def _boundary(self, commits: int) -> list[str]:
        rows = [row.split() for row in self._lines("rev-list", "--parents", f"-{commits}", self.head)]
        beyond = {parent for row in rows for parent in row[1:]} - {row[0] for row in rows}
        return sorted(beyond.union(self._shallow))

    def _cut_at(self, commits: list[str]) -> None:
        (self._repository.folder / "shallow").write_bytes(_joined(commits))

    def _objects(self, commit: str) -> list[str]:
        """Lists each object's id and path. A partial clone lacks some, and they are not fetched."""
        return self._lines("rev-list", "--objects", "--missing=allow-any", commit)

    def _rewritten(self, commits: int) -> str:
        """Copies the commits that changed the folder, with only its files. They get new ids."""
        line = self._lines("rev-list", "--first-parent", f"-{commits * SEARCHED_PER_COMMIT}", self.head)
        names = [f"{commit}:{self.prefix}" for commit in line]
        found = self._lines("cat-file", "--batch-check=%(objecttype) %(objectname)", feed=names)
        trees = [row[5:] if row.startswith("tree ") and len(row) == 45 else None for row in found]
        steps = zip(line, trees, [*trees[1:], None], strict=True)
        changed = {Blob("", commit): tree for commit, tree, before in steps if tree and tree != before}
        if not changed:
            raise GitError("no commit has that folder yet.")
        stream = []
        for commit, content in self._repository.read_many(list(changed)[:commits][::-1]).items():
            headers, _, message = content.partition(b"\n\n")
            people = [row for row in headers.split(b"\n") if row.startswith((b"author ", b"committer "))]
            stream += [b"commit refs/log", b"mark :1", *people, b"data %d" % len(message), message]
            stream += [b'M 040000 %s ""' % changed[commit].encode()]
            stream += [b"D " + quoted(path.rstrip("/")) for path in self._hidden]
        feed = b"\n".join([*stream, b"", b"get-mark :1", b"reset refs/log", b""])
        return as_text(
            self._repository.git("fast-import", "--quiet", "--date-format=raw-permissive", feed=feed)
        )

    def _lines(self, *arguments: str, feed: list[str] | None = None) -> list[str]:
        return _split(self._repository.git(*arguments, feed=_joined(feed or [])))


def _split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\n")[:-1]


def _joined(lines: list[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))
