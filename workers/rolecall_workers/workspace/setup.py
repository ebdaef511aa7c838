"""Finds a setup on this host that is right for a job's files, or else runs one."""

import hashlib
import json
import os
import secrets
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from rolecall.errors import JobFailed
from rolecall.files.cache import Hold, discard, entry_named, remove_folder, turn
from rolecall.files.repository import Blob
from rolecall.files.usual_setup import AUTO, usual_setup
from rolecall.runtime.context import TaskContext
from rolecall.text import decode
from rolecall_workers.workspace import manifests
from rolecall_workers.workspace.folders import Folder
from rolecall_workers.workspace.installation import Installed, Setup
from rolecall_workers.workspace.setup_run import SetupRun

LONGEST_REUSE_SECONDS = 7 * 86_400
"""After this long a setup runs again, so that dependencies with no pinned version do not stay old."""
MOST_TRIED = 8
TURN_SECONDS = 15
"""A setup that another cluster or a frozen worker is making is waited for this long."""

_FORMAT = 6
_RECORD = "record.json"


def setup_command(context: TaskContext) -> str | None:
    return usual_setup_of(context) if context.job.testing.setup == AUTO else context.job.testing.setup


def usual_setup_of(context: TaskContext) -> str | None:
    repository = context.history.repository
    listing = repository.listing(context.history.base)
    return usual_setup(listing, lambda path: decode(repository.read(listing[path])) or "")


def set_up_once(
    context: TaskContext, changed_manifests: Mapping[str, Blob | None], exactly: bool = False
) -> Setup:
    """Sets up the user's own snapshot. Nothing of an agent's work is in it but the `changed_manifests`.

    Unless this one is wanted `exactly`, that of another snapshot will do if it has the same inputs.
    """
    request = _Request(context, changed_manifests, exactly)
    if found := request.find():
        return found
    if not request.command:
        return request.make()
    context.admission.wait_for_disk(0)
    # The others who need it wait without a core. Those of another cluster are kept out by the lock.
    with context.admission.reserved(request.family):
        if found := request.find():
            return found
        with context.admission.cores():
            return request.make()


class _Request:
    """Setups of one family have the same command, manifests and environment, and differ in other files."""

    def __init__(self, context: TaskContext, changed: Mapping[str, Blob | None], exactly: bool) -> None:
        self._context, self._exactly = context, exactly
        self.command = setup_command(context)
        repository, base = context.history.repository, context.history.base
        self._commit = repository.commit([base], changed) if changed else base
        self._variables = _variables(context) if self.command else {}
        depends_on: list[object]
        if self.command:
            self._listing = repository.listing(self._commit)
            files = [(path, blob.id) for path, blob in self._listing.items() if manifests.is_manifest(path)]
            has_python = any(path.endswith(".py") for path in self._listing)
            depends_on = [files, has_python, bool(changed), context.job.surroundings, self._variables]
            depends_on.append(str(context.settings.home))
            self.command = manifests.updating_locks(self.command) if changed else self.command
        else:  # every project with the same Python gets the same environment
            version = repository.git("ls-tree", base, "--", ".python-version").decode()
            depends_on = [version, os.environ.get("PATH"), sys.version]
        self.family = _short([_FORMAT, self.command, context.job.subfolder, sys.prefix, depends_on], 11)
        self._own = self.family + _short(self._commit if self.command else "", 5)

    def find(self) -> Setup | None:
        for entry in self._candidates():
            with suppress(OSError, ValueError):  # it is being made or deleted, or its record is damaged
                if self._fits(installed := _record_of(entry)):
                    hold = Hold(entry, grows=False)
                    if _record_of(entry) is installed and _is_there(setup := Setup(hold, installed)):
                        return setup
        return None

    def make(self) -> Setup:
        context = self._context
        with turn(self.family, TURN_SECONDS, context.attempt.sleep) as has_turn:
            if found := self.find():
                return found
            entry = entry_named("install", self._own)
            if not has_turn or (entry.exists() and not discard(entry)):  # it is too old, but still in use
                entry = entry.with_name(self.family + secrets.token_hex(3)[:5])
            hold = Hold(entry)
            try:
                folder = Folder(entry / "r", context.job.subfolder)
                run = SetupRun(context, folder, self._commit, self.command, self._variables)
                installed = run.run(entry / "shared")
                (entry / "draft").write_text(installed.encode())
                (entry / "draft").rename(entry / _RECORD)
            except BaseException:
                remove_folder(entry)
                raise
            return Setup(hold, installed)

    def _candidates(self) -> Iterator[Path]:
        """The commit's own setup comes first, and then the newest."""
        yield (own := entry_named("install", self._own))
        times = {}
        for record in own.parent.glob(f"{self.family}*/{_RECORD}"):
            with suppress(OSError):
                times[record.parent] = record.stat().st_mtime
        yield from sorted(times, key=times.__getitem__, reverse=True)[:MOST_TRIED]

    def _fits(self, installed: Installed) -> bool:
        if not self.command:
            return True
        is_own = installed.snapshot == self._context.history.base
        is_fresh = time.time() < installed.made + LONGEST_REUSE_SECONDS
        if not is_fresh or (self._exactly and not is_own):
            return False
        return installed.inputs.digest(self._listing) == installed.digest


def _record_of(entry: Path) -> Installed:
    facts = (entry / _RECORD).stat()
    return _read_record(entry / _RECORD, facts.st_mtime_ns, facts.st_size)


@lru_cache(maxsize=32)
def _read_record(file: Path, *_version: int) -> Installed:
    return Installed.model_validate_json(file.read_bytes())


def _is_there(setup: Setup) -> bool:
    return setup.root.is_dir() and (setup.shared.is_dir() or not setup.installed.shared_size)


def _short(value: object, length: int) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:length]


def _variables(context: TaskContext) -> dict[str, str]:
    names = context.job.testing.setup_env
    if missing := [name for name in names if name not in os.environ]:
        raise JobFailed(
            f"--setup-env names {', '.join(missing)}, which the worker's environment does not have."
            " Set it, and start the workers again, as `rolecall up` does."
        )
    return {name: os.environ[name] for name in names}
