"""Commits a folder's files, and reads only those that have changed since its last snapshot on this host."""

import hashlib
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgpack

from rolecall.files.cache import Hold, entry_named
from rolecall.files.packs import link_cached
from rolecall.files.repository import Repository
from rolecall.protocol.job_spec import snapshot_blob

FEW_FILES = 50
"""With fewer than this, reading them all is as quick."""
SETTLED_NS = 2 * 10**9
"""Some file systems keep times this coarsely, so a newer file could change again without a trace."""


def commit_files(repository: Repository, top: Path, files: Mapping[str, os.stat_result], source: str) -> str:
    """`files` has the status of each as it was before this call. `source` names the set of files."""
    if len(files) < FEW_FILES and sum(facts.st_size for facts in files.values()) < 2**20:
        return repository.commit([], {name: top / name for name in files})
    settled = time.time_ns() - SETTLED_NS
    signatures = {
        os.fsencode(name): [facts.st_mode, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino]
        for name, facts in files.items()
    }
    with Hold(
        entry_named("sources", hashlib.sha256(os.fsencode(source)).hexdigest()[:32]), alone=True
    ) as hold:
        record, known, tree = hold.entry / "record", {}, None
        with suppress(OSError, ValueError, TypeError):
            last, last_known = msgpack.unpackb(record.read_bytes())
            if link_cached(snapshot_blob(last), repository):
                known, tree = last_known, repository.tree_of(last)
        changed = [os.fsdecode(name) for name, now in signatures.items() if known.get(name) != now]
        deleted = dict.fromkeys(map(os.fsdecode, known.keys() - signatures.keys()))
        commit = repository.commit([], deleted | {name: top / name for name in changed}, tree)
        trusted = {name: each if each[3] < settled else None for name, each in signatures.items()}
        record.write_bytes(msgpack.packb([commit, trusted]))
    return commit
