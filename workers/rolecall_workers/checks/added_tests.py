"""The tests that a blind tester or a reviewer has added, as something apart from the files around them."""

import re
from collections.abc import Collection

from rolecall.files.git import GitError
from rolecall.files.repository import Blob
from rolecall_workers.checks.declarations import declared_tests
from rolecall_workers.checks.judging import WHOLE_COMMAND, SuiteResult
from rolecall_workers.checks.runners import WHOLE_FILE, Outcomes
from rolecall_workers.checks.running import baseline_result
from rolecall_workers.checks.suite import edits_of
from rolecall_workers.context import WorkerContext


def keep_only_tests(context: WorkerContext) -> list[str]:
    """Undoes all that the task has changed apart from its tests, and returns the paths that it has undone."""
    workspace, edits = context.workspace, edits_of(context)
    if workspace.commit == workspace.start:
        return []
    changes = context.history.repository.changes(workspace.start, context.history.fetch(workspace.commit))
    allowed = set(edits.of_tests) - edits.forbidden().keys()
    tests = {path: new for path, (_, new) in changes.items() if new and path in allowed}
    workspace.commit = workspace.amended(tests, workspace.start)
    return [path for path in changes if path not in tests]


class AddedTests:
    """These are the tests that `commit` has and `start` lacks."""

    def __init__(self, context: WorkerContext, start: str, commit: str) -> None:
        self._workspace, self._repository = context.workspace, context.history.repository
        changes = self._repository.changes(context.history.fetch(start), context.history.fetch(commit))
        self._old = {path: old for path, (old, _) in changes.items()}
        self.files = {path: new for path, (_, new) in changes.items() if new}
        self._users = before.outcomes if (before := baseline_result(context)) else {}
        self._declared = {
            (path, name): code
            for path, new in self.files.items()
            for earlier in [self._tests_in(path, self._old[path])]
            for name, code in self._tests_in(path, new).items()
            if name not in earlier
        }

    def added_to(self, commit: str, without: Collection[str] = ()) -> str:
        """Returns a commit with these tests, apart from those that the runner has reported as `without`."""
        listing = self._workspace.listing(commit)
        merged = {path: self._merged(path, listing.get(path)) for path in self.files}
        pruned = {path: self._pruned(path, blob, without) for path, blob in merged.items()}
        # An earlier round may have left the tests among the commit's own files.
        emptied = {
            path: None for path, blob in pruned.items() if not blob and listing.get(path) == merged[path]
        }
        kept = {path: blob for path, blob in pruned.items() if blob and blob != listing.get(path)}
        return self._workspace.amended({**kept, **{path: self._old[path] for path in emptied}}, commit)

    def outcomes_in(self, result: SuiteResult) -> Outcomes:
        """Picks these tests from a run on files that pass without them, so that any new failure is theirs."""
        found: Outcomes = {
            name: status
            for name, status in result.outcomes.items()
            if name not in self._users and (status == "failed" or self.code_of(name))
        }
        is_unexplained = result.run.status and not result.names_with("failed")
        if is_unexplained or not result.run.runner:
            found[WHOLE_COMMAND] = "failed" if result.run.status else "passed"
        return found

    def code_of(self, reported: str) -> str:
        return next((code for (_, name), code in self._declared.items() if _is_named(name, reported)), "")

    def _source(self, blob: Blob | None) -> str:
        """Keeps every byte, so that a file in any encoding can be written back."""
        return self._repository.read(blob).decode(errors="surrogateescape") if blob else ""

    def _tests_in(self, path: str, blob: Blob | None) -> dict[str, str]:
        source = self._workspace.searchable(blob) if blob else ""
        return {name: source[start:end].strip("\r\n") for name, start, end in declared_tests(path, source)}

    def _merged(self, path: str, theirs: Blob | None) -> Blob:
        old, new = self._old[path], self.files[path]
        if not old or not theirs or theirs in (old, new):
            return new
        if {name for file, name in self._declared if file == path} <= self._tests_in(path, theirs).keys():
            return theirs
        try:
            return self._repository.union(old, theirs, new)
        except GitError:  # the file is not text
            return new

    def _pruned(self, path: str, blob: Blob, unwanted: Collection[str]) -> Blob | None:
        """Returns None if none of the tests that were added to the file is left."""
        own = {name for file, name in self._declared if file == path}
        lost = {name for name in own if any(_is_named(name, reported) for reported in unwanted)}
        if f"{path}{WHOLE_FILE}" in unwanted or (lost and lost == own):
            return None
        if not lost:
            return blob
        source = self._source(blob)
        for name, start, end in reversed(list(declared_tests(path, source))):
            if name in lost:
                rest = source[end:].removeprefix("\n")
                source = (
                    source[:start] + rest if rest.strip() else re.sub(r"(\r?\n)\s*\Z", r"\1", source[:start])
                )
        return self._repository.write(blob.mode, source.encode(errors="surrogateescape"))


def _is_named(declared: str, reported: str) -> bool:
    """A runner puts the file and the class before a test's name, and any parameters after it."""
    own = reported.partition("::")[2] or reported
    return bool(re.search(rf"(?<!\w){re.escape(declared)}(?:$|[\[(/]| \(\d+\)$)", own))
