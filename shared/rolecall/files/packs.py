"""Snapshots and logs are git packs, each of which may hold only what an earlier one lacks.

Such a blob's one part is the blob that it builds on, so they form chains. A host caches a repository for
each blob that it needs, with hard links to the packs that it has already.
"""

import os
import tempfile
import weakref
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import IO

import msgpack
from filelock import FileLock

from rolecall.files.cache import Hold, entry_named, remove_folder
from rolecall.files.repository import Repository
from rolecall.store.blobs import BlobFacts, Blobs

EMPTY = "56943f5367f5919e569958cb3461caa64a358868"
"""A job without a repository starts from this commit, which has no files."""

LONGEST_CHAIN = 32
SMALL_BYTES = 64 * 2**10
"""Nothing builds on a snapshot that is smaller than this."""


def repository_with(name: str, blobs: Blobs) -> Repository:
    """Returns the host's repository with the blob's objects. It stays for as long as the object is in use."""
    hold = Hold(entry_named("packs", name))
    repository = Repository(hold.entry / "git")
    weakref.finalize(repository, hold.close)
    if not _is_whole(repository):
        with FileLock(hold.entry / "lock"):
            if not _is_whole(repository):
                remove_folder(repository.folder)
                _download(name, blobs, repository.folder)
    return repository


def link_cached(name: str, into: Repository) -> bool:
    """Gives a repository the blob's objects, if this host has them."""
    if not (entry := entry_named("packs", name)).exists():
        return False
    with Hold(entry, grows=False):
        if not _is_whole(cached := Repository(entry / "git")):
            return False
        for file in _packs_of(cached):
            target = into.folder / "objects/pack" / file.name
            if not target.exists():
                os.link(file, target)
    return True


def base_for(latest: str | None, blobs: Blobs) -> str | None:
    """Returns the blob that the one after `latest` builds on, or None if it is to be whole."""
    if not latest:
        return None
    kind = latest.partition("-")[0]
    chain = list(takewhile(lambda link: link.name.startswith(kind), _chain(latest, blobs)))
    kept = links_kept([link.size for link in reversed(chain)])
    return chain[-kept].name if kept else None


def stored_size(name: str, blobs: Blobs) -> int:
    return sum(link.size for link in _chain(name, blobs))


def objects_in_packs(repository: Repository) -> set[str]:
    """Returns the ids of all that a log's repository has. No job ever commits to that."""
    listing = repository.git("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
    return set(listing.decode().split())


def links_kept(sizes: Sequence[int]) -> int:
    """Says how many links of a chain, from its start, the next one builds on. It replaces the others.

    A full chain is cut back past its newest links, but a link is written again only together with at least
    half as much that is newer. So the cost of all cuts grows with the logarithm of the changes.
    """
    kept, newer = len(sizes), 0
    while kept >= LONGEST_CHAIN or (kept and newer and sizes[kept - 1] <= 2 * newer):
        kept -= 1
        newer += sizes[kept]
    return kept


def _chain(name: str, blobs: Blobs) -> list[BlobFacts]:
    """Returns the blob and all that it builds on, the newest first."""
    chain = [blobs.facts(name)]
    while chain[-1].parts:
        chain.append(blobs.facts(chain[-1].parts[0]))
    return chain


def _download(name: str, blobs: Blobs, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        repository, wanted = Repository.create(Path(scratch, "git")), [name]
        if name.endswith(EMPTY):
            repository.commit([], {})
            wanted = []
        while wanted and (parts := blobs.facts(wanted[-1]).parts) and not link_cached(parts[0], repository):
            wanted.append(parts[0])
        for each in reversed(wanted):
            with Path(scratch, "pack").open("w+b") as pack:
                _write_pack(each, blobs, pack)
                pack.seek(0)
                repository.git("index-pack", "--stdin", "--fix-thin", "--keep", feed=pack)
        (repository.folder / "complete").mkdir()
        sizes = {file.name: file.stat().st_size for file in _packs_of(repository)}
        (repository.folder / "sizes").write_bytes(msgpack.packb(sizes))
        repository.folder.rename(folder)


def _write_pack(name: str, blobs: Blobs, file: IO[bytes]) -> None:
    if name.startswith("log-"):  # see GitLog
        file.write(msgpack.unpackb(b"".join(blobs.chunks(name)))[2])
    else:
        file.writelines(blobs.chunks(name))


def _packs_of(repository: Repository) -> list[Path]:
    """A `.keep` file marks the blobs' own packs, as against those of the jobs' commits."""
    marks = (repository.folder / "objects/pack").glob("*.keep")
    return [mark.with_suffix(ending) for mark in marks for ending in (".pack", ".idx", ".keep")]


def _is_whole(repository: Repository) -> bool:
    """A power cut or a full disk may have left files empty, and people tidy caches by hand."""
    try:
        sizes = msgpack.unpackb((repository.folder / "sizes").read_bytes())
        packs = repository.folder / "objects/pack"
        return all((packs / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False
