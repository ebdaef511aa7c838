"""A task's files: a commit, and a folder that holds it once a tool needs one."""

import os
import re
import stat
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import cache, lru_cache, partial
from pathlib import Path, PurePosixPath

from rolecall.disk import full_disk, is_exhausted
from rolecall.errors import Conflict, Feedback, NotPermitted
from rolecall.files.packs import EMPTY
from rolecall.files.readable_diffs import readable_diff
from rolecall.files.repository import Blob, Changes
from rolecall.lazy import lazy
from rolecall.protocol.task_results import Files
from rolecall.runtime.context import TaskContext
from rolecall.runtime.documents import JobDocuments
from rolecall.text import decode
from rolecall_workers.sandbox import Outcome
from rolecall_workers.workspace.documents import write_documents
from rolecall_workers.workspace.folders import Folder, check_disk_after, run_in, task_folder
from rolecall_workers.workspace.git_folder import add_git_folder
from rolecall_workers.workspace.preparation import Preparation
from rolecall_workers.workspace.scanning import Scanner

MAX_CHANGE_BYTES = 50 * 2**20

_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7}) [0-9a-f]{40}", re.MULTILINE)
_TESTS_OR_BUILDS = re.compile(
    r"(^|[;&|(\n]|-m|\b(run|npx|exec|env|time|timeout \S+)|=\S*)\s*(\S*/)?"
    r"(pytest|unittest|tox|nox|jest|vitest|mocha|tsc|mypy|make|ninja|mvnw?|gradlew?|node --test"
    r"|(cargo|go) (test|nextest|build|check|clippy|vet)|(npm|pnpm|yarn|bun) (run )?(test|build))(?![\w.-])"
)


class Workspace(ExitStack):
    def __init__(self, context: TaskContext, commit: str | None = None, runs_commands: bool = True) -> None:
        super().__init__()
        self.history = context.history
        self._context = context
        self.start = self.commit = commit or self.history.base
        self._runs_commands = runs_commands
        # Tests run on a given commit and find a clean tree, as in CI. An agent finds its work uncommitted.
        self._committed = commit
        self._add_git_folder: Callable[[], None] | None = None
        # A commit never changes, and a task keeps asking for the same two: its own and the snapshot.
        self._listing_of = lru_cache(maxsize=2)(self._read_listing)

    @property
    def has_changes(self) -> bool:
        return self.commit != self.history.base

    def files(self) -> Files:
        """Returns the files as a task's result names them."""
        if not self.has_changes:
            return Files()
        tree, base, start = (
            self.history.repository.tree_of(self.history.fetch(commit))
            for commit in (self.commit, self.history.base, self.start)
        )
        return Files(commit=None if tree == base else self.commit, tree=tree, unchanged=tree == start)

    def start_from(self, commits: Sequence[str], keep_conflicts: bool = False) -> None:
        if len(commits) > 1:
            commits = self.history.repository.tips([self.history.fetch(commit) for commit in commits])
        self.commit = commits[0] if commits else self.commit
        for other in commits[1:]:
            merged, conflicts = self.history.repository.merge(self.commit, other)
            if conflicts and not keep_conflicts:
                raise Conflict(f"Parallel changes conflict in {', '.join(conflicts[:20])}.")
            self.history.share(merged, [self.commit, other], self._context.attempt.attach)
            self.commit = merged
        self.start = self.commit

    def merge(self, commits: Sequence[str]) -> None:
        """Adds others' changes to the task's own. After a Conflict, nothing has changed."""
        start, before = self.start, self.commit
        try:
            self.start_from([*[before] * self.has_changes, *commits])
        except Conflict:
            self.commit = before
            raise
        finally:
            self.start = start
        if self.commit != before:
            self.reopen()

    def listing(self, commit: str | None = None) -> dict[str, Blob]:
        return self._listing_of(commit or self.commit)

    def _read_listing(self, commit: str) -> dict[str, Blob]:
        return {} if commit == EMPTY else self.history.repository.listing(self.history.fetch(commit))

    def text_of(self, blob: Blob) -> str:
        return decode(self.history.repository.read(blob)) or ""

    def searchable(self, blob: Blob) -> str:
        """Gives a file's content for checks that look for ASCII patterns, even if the file seems binary."""
        return self.history.repository.read(blob).decode(errors="replace")

    def changes(self) -> dict[str, tuple[Blob | None, Blob | None]]:
        """Returns each path that the job has changed so far, with its old and new content."""
        return (
            self.history.repository.changes(self.history.base, self.history.fetch(self.commit))
            if self.has_changes
            else {}
        )

    def diff(self, *options: str) -> str:
        if not self.has_changes:
            return ""
        new = self.history.fetch(self.commit)
        return readable_diff(self.history.repository, self.history.base, new, *options)

    def with_conflict_markers(self) -> list[str]:
        changed = {path: new for path, (_, new) in self.changes().items() if new}
        return [path for path, blob in changed.items() if _CONFLICT_MARKER.search(self.searchable(blob))]

    def amended(self, changes: Changes, commit: str | None = None) -> str:
        """Returns a new commit with these changes. The folder is not touched."""
        parent = commit or self.commit
        return (
            self.history.commit(self.history.fetch(parent), changes, self._context.attempt.attach)
            if changes
            else parent
        )

    @property
    def folder(self) -> Folder:
        return self._opened[0]

    def resolve(self, path: str, to_write: bool = False) -> Path:
        """Returns where a path from a model really leads, and refuses one that leaves the workspace."""
        work = self.folder.work
        if "\0" in path:
            raise Feedback("A path cannot hold a NUL character.")
        real = Path(os.path.realpath(work / path))
        if not real.is_relative_to(work):
            raise NotPermitted(
                f"Refused: {path} is outside the workspace. Use a path relative to its top folder."
            )
        if to_write and self._opened[1].leaves_out(PurePosixPath(real.relative_to(work))):
            raise NotPermitted(
                f"Refused: {path} belongs to git or to the installed dependencies, not to the project."
            )
        return real

    def layers_of(self, path: str) -> list[Path]:
        """Returns the places that have something at this path: the folder, and the dependencies under it."""
        own, folder = self.resolve(path), self.folder
        places = [own]
        if folder.lower:
            top = folder.lower / folder.work.relative_to(folder.root)
            shared = Path(os.path.realpath(top / own.relative_to(folder.work)))
            if shared.is_relative_to(top):  # a link among the dependencies may lead back to the project
                places += [self.resolve(str(shared.relative_to(top))), shared]
        return [place for place in dict.fromkeys(places) if os.path.lexists(place)]

    def contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Reads those of the paths that are plain files in the folder."""
        layers_of = cache(self.layers_of)
        for path in paths:
            parent, _, name = path.rpartition("/")
            for folder in layers_of(parent):
                with suppress(OSError):
                    if stat.S_ISREG((folder / name).lstat().st_mode):
                        yield path, (folder / name).read_bytes()
                    break

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Returns those of the paths that the commit's .gitignore files exclude. The folder is not read."""
        rules = {path: blob for path, blob in self.listing().items() if f"/{path}".endswith("/.gitignore")}
        if not rules or not paths:
            return set()
        repository = self.history.repository
        with tempfile.TemporaryDirectory(dir=repository.folder) as scratch:
            repository.check_out(repository.commit([], rules), Path(scratch))
            return repository.ignored(Path(scratch), paths)

    @property
    def is_empty(self) -> bool:
        """True if there can be no file at all, not even an ignored one."""
        return self.commit == EMPTY and not self.is_open

    def get_ready_for_commands(self) -> Folder:
        folder = self.folder
        if self._add_git_folder:  # only the first command pays for it
            self._add_git_folder()
            self._add_git_folder = None
        return folder

    def run(self, script: str, seconds: float, env: dict[str, str] | None = None) -> Outcome:
        """A command that tests or builds waits for a core first. Any other runs at once."""
        folder, testing = self.get_ready_for_commands(), self._context.job.testing
        if self._committed and self.preparation.failure:  # an agent may go on, to mend it
            return Outcome(1, self.preparation.failure, None, 0)
        documents = self.documents if self._context.job.documents else None
        is_heavy = _TESTS_OR_BUILDS.search(script) or (testing.test and testing.test in script)
        with self._context.admission.cores() if is_heavy else nullcontext():
            if is_exhausted(folder.root):  # there may be room again by the command's end
                raise full_disk(folder.root)
            outcome = run_in(
                folder, self._context, script, seconds, testing.network, env or {}, documents=documents
            )
        check_disk_after(outcome, self._context)
        return self.preparation.explained(outcome)

    @lazy
    def documents(self) -> Path:
        """Returns a folder with the job's documents. It lies outside every folder that commands can write."""
        folder = self.enter_context(task_folder()).work
        write_documents(JobDocuments(self._context), folder)
        return folder

    @property
    def is_open(self) -> bool:
        return "_opened" in vars(self)

    @property
    def preparation(self) -> Preparation:
        return self._opened[2]

    def reopen(self) -> None:
        """Drops the folder, so that the next use makes a new one from the commit."""
        self.close()
        vars(self).pop("_opened", None)
        vars(self).pop("documents", None)

    def save(self, written: Path | None = None) -> None:
        """Commits what changed: the one file that was `written`, or else whatever a scan finds."""
        scanner = self._opened[1]
        changes = scanner.written(written) if written else scanner.scan(self.history.repository)
        if sum(path.lstat().st_size for path in changes.values() if path) > MAX_CHANGE_BYTES:
            raise Feedback(
                f"The new files are over the limit of {MAX_CHANGE_BYTES >> 20} MB a step and were not kept."
                " Delete them, or have .gitignore leave them out."
            )
        self.commit = self.amended(changes)
        scanner.accept(changes)

    @lazy
    def _opened(self) -> tuple[Folder, Scanner, Preparation]:
        listing = self.listing()
        preparation = Preparation(self._context, self.commit, listing)
        self.enter_context(preparation)
        preparation.with_setup() if self._runs_commands else preparation.with_files_only()
        folder, index, installed = preparation.folder, preparation.index, preparation.installed.in_work
        self._add_git_folder = partial(
            add_git_folder, self._context, folder.work, index, installed, self._committed
        )
        return folder, Scanner(folder.work, listing, installed), preparation
