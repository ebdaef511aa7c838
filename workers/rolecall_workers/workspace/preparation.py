"""Brings a task's folder up to date with its commit: the dependencies that it names, and its own build."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace

from rolecall.config import cache_folder
from rolecall.disk import room_on
from rolecall.files.cache import turn
from rolecall.files.packs import EMPTY
from rolecall.files.repository import Blob, Index
from rolecall.runtime.context import TaskContext
from rolecall.text import clip, one_line
from rolecall_workers.sandbox import Outcome, has_overlays
from rolecall_workers.workspace.dependencies import DependencyChange
from rolecall_workers.workspace.folders import Folder, sandbox_of, task_folder
from rolecall_workers.workspace.installation import Installed, Setup
from rolecall_workers.workspace.recycling import LEAST_FILES, WorkingFolder, has_kept
from rolecall_workers.workspace.setup import set_up_once, setup_command
from rolecall_workers.workspace.setup_run import SetupFailed, build_in, check_out_surroundings

TIGHT = 16
"""With room for fewer folders than this, they are made in turn, so that each knows what room is left."""
COPYING_SECONDS = 300

_NOT_REBUILT = (
    "[Setup built {} from files that have changed, and cannot run without network, so that was removed."
    " If the tests need it, the test command has to build it.]"
)
_NOT_INSTALLED = "[The changed dependencies were not installed, since the user has not allowed that.]"


class Preparation(ExitStack):
    """Makes a folder with a commit's files, and gives it up at the end."""

    folder: Folder

    def __init__(self, context: TaskContext, commit: str, listing: Mapping[str, Blob]) -> None:
        super().__init__()
        self.context, self.commit, self._listing = context, commit, listing
        self.installed = Installed()
        self.index: Index | None = None
        self.manifests: Mapping[str, Blob | None] = {}
        """The changed manifests that setup was run on."""
        self.failure: str | None = None
        """Says why the commit could not be installed or built. No test run of it can pass."""
        self._notes: list[str] = []

    def with_files_only(self) -> None:
        self.context.admission.wait_for_disk(self._size_of_files())
        self.folder = self.enter_context(task_folder(self.context.job.subfolder))
        if self._listing:
            self.index = self.context.history.repository.check_out(self.commit, self.folder.work)

    def with_setup(self, exactly: bool = False) -> None:
        setup = self._find_setup(exactly)
        self.installed = setup.installed
        self.enter_context(setup.hold)
        rebuild = self._fill(setup)
        if rebuild and not self.failure and (outcome := build_in(self.folder, self.context, rebuild)).status:
            if not exactly and setup.installed.snapshot != self.context.history.base:
                self.close()  # the user's own commits may have changed what the build needs
                return self.with_setup(exactly=True)
            self.failure = f"The setup's build fails on the changed files:\n{clip(outcome.output, 6000)}"
        return None

    def _find_setup(self, exactly: bool) -> Setup:
        self.manifests, is_refused = allowed_manifests(self.context, self.commit)
        self._notes = [_NOT_INSTALLED] * is_refused
        try:
            return set_up_once(self.context, self.manifests, exactly)
        except SetupFailed as error:
            if not self.manifests:
                raise
            self.failure = f"The changed dependencies could not be installed. {error}"
            return set_up_once(self.context, {})

    def _fill(self, setup: Setup) -> str | None:
        """Returns the command that has to build the project again, if any."""
        context, installed = self.context, setup.installed
        shares = bool(installed.shared_size) and context.shared(
            "overlays", lambda: has_overlays(sandbox_of(context))
        )
        copied = installed.size + (0 if shares else installed.shared_size)
        has_own_surroundings = context.job.surroundings and not setup_command(context)
        is_large = self._listing and (len(self._listing) >= LEAST_FILES or copied > LEAST_FILES * 2**14)
        identity = repr((setup.name, shares, context.job.repo, context.job.user, str(context.settings.home)))
        kind = hashlib.sha256(identity.encode()).hexdigest()[:10]
        with ExitStack() as making:
            working = self._working_folder(
                setup, shares, kind if is_large and not has_own_surroundings else None, copied, making
            )
            # Setup's files come first, while no symlink of an agent's making is there to be written through.
            working.fill()
            if has_own_surroundings:
                check_out_surroundings(context, self.folder)
            rebuild = self._remove_stale_build()
            if self._listing:
                self.index = working.check_out(context.history.repository, self.commit)
        return rebuild

    def _working_folder(
        self, setup: Setup, shares: bool, kind: str | None, copied: int, making: ExitStack
    ) -> WorkingFolder:
        needed = 0 if has_kept(kind) else copied + self._size_of_files()
        while True:
            self.context.admission.wait_for_disk(needed, lambda: has_kept(kind))
            if room_on(cache_folder()) > TIGHT * needed:
                break
            making.enter_context(turn("copying", COPYING_SECONDS, self.context.attempt.sleep))
            if room_on(cache_folder()) >= needed or has_kept(kind):
                break
            making.close()
        working = WorkingFolder(setup, self.context.job.subfolder, shares, kind)
        self.callback(working.close)
        self.folder = working.folder
        return working

    def _size_of_files(self) -> int:
        """Returns about what a checkout and its `.git` take. On a roomy disk it is not worth asking."""
        if self.commit == EMPTY or room_on(cache_folder()) > 20 * 2**30:
            return 0
        ids = "".join(f"{blob.id}\n" for blob in self._listing.values()).encode()
        form = "--batch-check=%(objectsize) %(objectsize:disk)"
        sizes = self.context.history.repository.git("cat-file", form, feed=ids).split()
        return sum(map(int, sizes)) + 4096 * len(self._listing)

    def explained(self, outcome: Outcome) -> Outcome:
        """Adds to the output of a failed command what may have been missing."""
        if not outcome.status or not self._notes:
            return outcome
        return replace(outcome, output="\n".join([outcome.output.rstrip("\n"), *self._notes]))

    def _remove_stale_build(self) -> str | None:
        build, history = self.installed.build, self.context.history
        is_changed = self.commit != history.base
        if build.command:
            if is_changed or build.rewrites_files or self.installed.snapshot != history.base:
                self.folder.remove(build.products)
                return build.command
        elif build.products and is_changed:
            changed = history.repository.changes(history.base, history.fetch(self.commit))
            if not build.inputs.isdisjoint(changed.keys() - self.manifests.keys()):
                self.folder.remove(build.products)
                names = ", ".join(path.rpartition("/")[2] for path in build.products)
                self._notes.append(_NOT_REBUILT.format(one_line(names, 200)))
        return None


def allowed_manifests(context: TaskContext, commit: str) -> tuple[Mapping[str, Blob | None], bool]:
    """Returns the changed manifests that setup may run on, and whether a change to them was refused."""
    change = DependencyChange.of(context, commit) if setup_command(context) else None
    allowed = change.allowed_manifests() if change else {}
    return allowed, bool(change) and not allowed
