"""The tests that a blind tester or a reviewer has added, as something apart from the files around them."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from rolecall.files.git import GitError
from rolecall.files.repository import Blob
from rolecall.text import well_formed
from rolecall_workers.checks.judging import WHOLE_COMMAND, SuiteResult
from rolecall_workers.checks.runners import WHOLE_FILE, Outcomes
from rolecall_workers.checks.running import baseline_result
from rolecall_workers.checks.spans import Span, reported_as, spans_in, without
from rolecall_workers.checks.suite import edits_of
from rolecall_workers.context import WorkerContext

_SUFFIX = re.compile(r"(?:[._-](?:test|spec)|Tests?)?\.\w+$")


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
        self._sources = {path: self._source(blob) for path, blob in self.files.items()}
        self._spans = {path: spans_in(path, source) for path, source in self._sources.items()}
        self._added = {
            path: self._keys(path, self.files[path]) - self._keys(path, self._old[path])
            for path in self.files
        }

    def laid_over(self, commit: str) -> str:
        """Returns the commit with these files as they are, so that no test of its own stands in for one."""
        return self._workspace.amended(self.files, commit)

    def merged_into(self, commit: str, unwanted: Collection[str]) -> str:
        """Returns the commit with these tests beside its own, apart from those reported as `unwanted`."""
        listing, changes = self._workspace.listing(commit), dict[str, Blob]()
        cut = {found for reported in unwanted if (found := self._find(reported))}
        for path, source in self._sources.items():
            keys = {span.key for file, span in cut if file == path}
            if f"{path}{WHOLE_FILE}" not in unwanted and not (keys and keys == self._added[path]):
                changes |= self._merged(path, without(source, self._spans[path], keys), listing.get(path))
        return self._workspace.amended(changes, commit)

    def taken_from(self, commit: str) -> str:
        listing, changes = self._workspace.listing(commit), dict[str, Blob | None]()
        for path in self.files.keys() & listing.keys():
            if listing[path] == self.files[path]:
                changes[path] = self._old[path]
            else:
                source = self._source(listing[path])
                changes[path] = self._blob(path, without(source, spans_in(path, source), self._added[path]))
        return self._workspace.amended(changes, commit)

    def spoiled_in(self, commit: str) -> str:
        """Returns the commit with these files made invalid, which any command that runs them must notice."""
        return self._workspace.amended(
            {path: self._blob(path, ") not code (\n") for path in self.files}, commit
        )

    def outcomes_in(self, result: SuiteResult, passes_without: bool) -> Outcomes:
        """Picks these tests from a run. If the files pass without them, any new failure is theirs."""
        found: Outcomes = {
            name: status
            for name, status in result.outcomes.items()
            if name not in self._users
            and (
                self._find(name)
                or name.removesuffix(WHOLE_FILE) in self.files
                or (status == "failed" and (passes_without or name.endswith(WHOLE_FILE)))
            )
        }
        is_unexplained = result.run.status and not result.names_with("failed")
        if is_unexplained or not result.run.runner:
            found[WHOLE_COMMAND] = "failed" if result.run.status else "passed"
        return found

    def code_of(self, reported: str) -> str:
        if not (found := self._find(reported)):
            return ""
        path, span = found
        return well_formed(self._sources[path][span.start : span.end])

    def _find(self, reported: str) -> tuple[str, Span] | None:
        named = [path for path in self.files if reported.startswith(f"{path}::")]
        is_in_another = not named and re.match(r"[^:]*\.(py|[cm]?[jt]sx?)::", reported)
        for path in () if is_in_another else named or self.files:
            if (span := reported_as(reported, self._spans[path])) and span.key in self._added[path]:
                return path, span
        return None

    def _source(self, blob: Blob | None) -> str:
        """Keeps every byte, so that a file in any encoding can be written back."""
        return self._repository.read(blob).decode(errors="surrogateescape") if blob else ""

    def _blob(self, path: str, source: str) -> Blob:
        return self._repository.write(self.files[path].mode, source.encode(errors="surrogateescape"))

    def _keys(self, path: str, blob: Blob | None) -> set[tuple[str, str]]:
        return {span.key for span in spans_in(path, self._source(blob)) if span.name}

    def _merged(self, path: str, source: str, theirs: Blob | None) -> dict[str, Blob]:
        old = self._old[path]
        if not theirs or theirs in (old, self.files[path]):
            return {path: self._blob(path, source)}
        if not old:  # both have made this file
            if not self._added[path]:
                return {}
            other = _SUFFIX.sub(lambda end: ("More" if end[0][0] == "T" else "_more") + end[0], path, count=1)
            stem, new = (
                PurePosixPath(each).stem for each in (path, other)
            )  # a Java class is named for its file
            return {other: self._blob(path, source.replace(stem, new) if path.endswith(".java") else source)}
        taken = {span.key for span in spans_in(path, self._source(theirs))} - {
            span.key for span in spans_in(path, self._source(old))
        }
        for span in reversed(spans_in(path, source)):
            if span.key in taken and not (span.name and (span.owner, "") in taken):
                name, code = span.name or span.owner, source[span.start : span.end]
                source = source[: span.start] + code.replace(name, f"{name}_2", 1) + source[span.end :]
        try:
            return {path: self._repository.union(old, theirs, self._blob(path, source))}
        except GitError:  # the file is not text
            return {}
