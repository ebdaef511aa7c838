"""Wraps a bare git repository. Commits have a fixed date and author, so their content decides their id."""

import os
import stat
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from rolecall.files.git import GitError, as_text, our_git, paths

_COMMITTER = "Rolecall <rolecall@localhost> 0 +0000"
_CONFIG = """[core]
repositoryformatversion = 0
bare = true
quotepath = false
protectNTFS = false
compression = 1
[checkout]
workers = 0
[gc]
auto = 0
"""
# These outrank any .gitattributes, so that every byte comes back as it went in.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding -export-ignore !diff !merge\n"


@dataclass(frozen=True)
class Blob:
    """This identifies a file's content and mode in a git repository."""

    mode: str
    id: str


@dataclass(frozen=True)
class Index:
    """This is git's record of the files that it has checked out."""

    content: bytes
    written_ns: int
    """Git reads again any file that is as new as the index, since its time may hide a later change."""

    def save(self, path: Path) -> None:
        path.write_bytes(self.content)
        os.utime(path, ns=(self.written_ns, self.written_ns))


Changes = Mapping[str, Path | Blob | None]
"""This maps each path to its new content: a file on disk, a blob, or None to delete it."""


@dataclass(frozen=True)
class Repository:
    folder: Path

    @classmethod
    def create(cls, folder: Path) -> "Repository":
        for part in ("objects/pack", "refs", "info"):
            (folder / part).mkdir(parents=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        (folder / "config").write_text(_CONFIG)
        (folder / "info/attributes").write_text(_ATTRIBUTES)
        return cls(folder)

    def commit(self, parents: Sequence[str], changes: Changes, tree: str | None = None) -> str:
        """Commits the changes on top of `tree`, or else of the first parent.

        fast-import, unlike `git add`, never looks inside a folder that an agent has written to.
        """
        with tempfile.TemporaryFile(dir=self.folder) as stream:
            stream.write(f"commit refs/new\nmark :1\ncommitter {_COMMITTER}\ndata 0\n".encode())
            for index, parent in enumerate(parents):
                stream.write(f"{'merge' if index else 'from'} {parent}\n".encode())
            if tree:
                stream.write(f'M 040000 {tree} ""\n'.encode())
            # Deletions go first, since a file may have become a folder.
            for path, content in sorted(changes.items(), key=lambda change: change[1] is not None):
                _write_change(stream, quoted(path), content)
            stream.write(b"\nget-mark :1\nreset refs/new\n")
            stream.seek(0)
            return as_text(self.git("fast-import", "--quiet", feed=stream))

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """Returns a commit with both as parents, and the paths that hold conflict markers."""
        try:
            merged = self.git(
                "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs, allow=(0, 1)
            )
        except GitError as error:
            raise GitError(f"Merging parallel changes needs git 2.38 or newer. It said: {error}") from None
        tree, *conflicts = paths(merged)
        return self.commit([ours, theirs], {}, tree), conflicts

    def union(self, base: Blob, ours: Blob, theirs: Blob) -> Blob:
        """Merges two versions of a file. Where both have added lines in one place, it keeps all of them."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            paths = [Path(scratch, name) for name in ("ours", "base", "theirs")]
            for path, blob in zip(paths, (ours, base, theirs), strict=True):
                path.write_bytes(self.read(blob))
            # Without --diff3, git would keep only once a line that ends both additions, such as a brace.
            return self.write(ours.mode, self.git("merge-file", "-p", "--union", "--diff3", *map(str, paths)))

    def tips(self, commits: Sequence[str]) -> list[str]:
        """Returns those of the commits that are no ancestor of another."""
        independent = as_text(self.git("merge-base", "--independent", *commits)).split()
        return [commit for commit in commits if commit in independent]

    def tree_of(self, commit: str) -> str:
        return as_text(self.git("rev-parse", f"{commit}^{{tree}}"))

    def pack(self, commit: str, without: Iterable[str], into: IO[bytes] | None = None) -> bytes:
        """Packs what the commits in `without` lack, as differences from their files where that is smaller."""
        revisions = "".join([f"{commit}\n", *(f"^{other}\n" for other in without)])
        # --shallow has git look into those commits even if they are no ancestors.
        options = ("--revs", "--thin", "--shallow", "--delta-base-offset", "--stdout", "-q")
        return self.git("pack-objects", *options, feed=revisions.encode(), into=into)

    def borrow_from(self, *others: "Repository") -> None:
        """Lets this repository read the objects of others, which have to stay while it is used."""
        (self.folder / "objects/info").mkdir(exist_ok=True)
        with (self.folder / "objects/info/alternates").open("ab") as alternates:
            alternates.writelines(bytes(other.folder / "objects") + b"\n" for other in others)

    def unpack(self, pack: bytes | IO[bytes]) -> None:
        # A change is small and there are many: kept as packs, they would slow every later command.
        command = (
            ("unpack-objects", "-q") if isinstance(pack, bytes) else ("index-pack", "--stdin", "--fix-thin")
        )
        self.git(*command, feed=pack)

    def check_out(self, commit: str, folder: Path, over: Index | None = None) -> Index:
        """With the index of an earlier checkout in that folder, it writes only the files that differ."""
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            environment = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": f"{scratch}/index"}
            index = Path(scratch, "index")
            if over:
                over.save(index)
            self.git("read-tree", "--reset", "-u", commit, environment=environment)
            return Index(index.read_bytes(), index.stat().st_mtime_ns)

    def listing(self, commit: str) -> dict[str, Blob]:
        return blobs_in(self.git("ls-tree", "-r", "-z", commit))

    def read(self, blob: Blob) -> bytes:
        return self.git("cat-file", "blob", blob.id)

    def read_many(self, blobs: Sequence[Blob]) -> dict[Blob, bytes]:
        output = BytesIO(self.git("cat-file", "--batch", feed="".join(f"{b.id}\n" for b in blobs).encode()))
        # Each is a line that ends in its size, then the content, then a line feed.
        return {blob: output.read(int(output.readline().split()[-1]) + 1)[:-1] for blob in blobs}

    def write(self, mode: str, content: bytes) -> Blob:
        return Blob(mode, as_text(self.git("hash-object", "-w", "--stdin", feed=content)))

    def changes(self, old: str, new: str) -> dict[str, tuple[Blob | None, Blob | None]]:
        """Returns each path that differs, with its content before and after."""
        fields = paths(self.git("diff-tree", "-r", "-z", "--no-renames", old, new))
        found = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, kind = facts.removeprefix(":").split()
            found[path] = (
                None if kind == "A" else Blob(old_mode, old_id),
                None if kind == "D" else Blob(new_mode, new_id),
            )
        return found

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git("diff-tree", "-r", "-M", "--no-ext-diff", *(options or ["-p"]), old, new)

    def ignored(self, folder: Path, candidates: Iterable[str]) -> set[str]:
        """Returns the candidates that the folder's .gitignore files exclude. This runs no hook."""
        feed = b"".join(os.fsencode(f"./{path}") + b"\0" for path in candidates)
        environment = {"GIT_WORK_TREE": str(folder), "GIT_LITERAL_PATHSPECS": "0"}
        command = ("check-ignore", "--no-index", "-z", "--stdin")
        found = paths(self.git(*command, feed=feed, environment=environment, allow=(0, 1))) if feed else []
        return {path.removeprefix("./") for path in found}

    def git(self, *arguments: str, **options: Any) -> bytes:
        return our_git(self.folder, *arguments, **options)


def blobs_in(listing: bytes) -> dict[str, Blob]:
    """Reads the output of `git ls-tree -z`."""
    rows = (row.partition("\t") for row in paths(listing))
    return {path: Blob(*facts.split()[::2]) for facts, _, path in rows}


def _write_change(stream: IO[bytes], path: bytes, content: Path | Blob | None) -> None:
    if content is None:
        stream.write(b"D %s\n" % path)
    elif isinstance(content, Blob):
        stream.write(b"M %s %s %s\n" % (content.mode.encode(), content.id.encode(), path))
    elif content.is_symlink():
        target = os.fsencode(content.readlink())
        stream.write(b"M 120000 inline %s\ndata %d\n%s\n" % (path, len(target), target))
    else:
        data = content.read_bytes()
        mode = b"100755" if content.stat().st_mode & stat.S_IXUSR else b"100644"
        stream.writelines([b"M %s inline %s\ndata %d\n" % (mode, path, len(data)), data, b"\n"])


def quoted(path: str) -> bytes:
    return b'"%s"' % os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
