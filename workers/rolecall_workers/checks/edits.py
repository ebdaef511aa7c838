"""Sorts a change into product code, tests and settings, and says which edits the user has not allowed."""

from collections.abc import Iterable
from functools import cache

from rolecall.files.git import as_text
from rolecall.files.repository import Blob
from rolecall.lazy import lazy
from rolecall_workers.checks import protection, tool_settings
from rolecall_workers.checks.declarations import altered_tests, with_inline_tests_of
from rolecall_workers.checks.layout import Layout
from rolecall_workers.context import WorkerContext

_PROJECT_FILES = {"package.json", "Cargo.toml", "go.mod", "Makefile", "pyproject.toml"}
_TASK_FILES = {
    "tox": "tox.ini",
    "nox": "noxfile.py",
    "just": "justfile",
    "pre-commit": ".pre-commit-config.yaml",
}
_NEEDS_PERMISSION = "If it has to change, say that the job needs --allow-test-edits."


def user_has_tests(context: WorkerContext) -> bool:
    run = context.assignment.baseline
    return bool(context.job.snapshot and run and run.found_tests)


class Edits:
    """This looks at the workspace's present commit. `ran` names the tests that the runner has reported."""

    def __init__(self, context: WorkerContext, command: str, ran: Iterable[str]) -> None:
        self._workspace = workspace = context.workspace
        self._command = command
        self._checks = "\n".join(context.job.testing.checks) if context.job.snapshot else ""
        self._original = workspace.listing(context.history.base)
        self._text = cache(lambda blob: workspace.searchable(blob) if blob else "")
        self._reach = cache(self._with_scripts)
        self.is_guarded = user_has_tests(context) and not context.job.testing.allow_test_edits
        files = workspace.listing() | self._original
        self.layout = Layout(files, lambda path: self._text(files.get(path)), ran, command)

    @lazy
    def changes(self) -> dict[str, tuple[Blob | None, Blob | None]]:
        return self._workspace.changes()

    @lazy
    def of_tests(self) -> list[str]:
        """These are the changed paths that belong to the tests or their settings, and not to the product."""
        return [
            path
            for path, (old, new) in self.changes.items()
            if self.layout.is_test(path) or self._changes_test_settings(path, self._text(new))
        ]

    def objection(self, path: str, text: str | None) -> str | None:
        """Returns why the file may not have this content, or None if it may. No text means deleted."""
        old = self._original.get(path)
        if self._checks and self._changes_settings(path, text or "", self._checks):
            return f"{path} holds the settings of a check. Mend what the check reports, not the check."
        if not self.is_guarded:
            return None
        if self._changes_test_settings(path, text or ""):
            return f"{path} holds the user's test settings. {_NEEDS_PERMISSION}"
        if not old or not self.layout.is_test(path):
            return None
        altered = altered_tests(path, self._text(old), text or "")
        if lost := [name or "its content" for name, is_kept in altered.items() if not is_kept]:
            return (
                f"{path} is one of the user's tests. You may add to it, but not change or remove"
                f" {', '.join(lost[:10])}. {_NEEDS_PERMISSION}"
            )
        return None

    def forbidden(self) -> dict[str, Blob | None]:
        """Returns each path that may not be as it is now, with what the user had there."""
        changes = self.changes if self.is_guarded or self._checks else {}
        return {path: old for path, (old, new) in changes.items() if self.objection(path, self._text(new))}

    def altered(self) -> dict[tuple[str, str], bool]:
        """Returns the file and name of each altered test of the user's, and whether it was only added to."""
        return {
            (path, name): is_kept
            for path, (old, new) in self.changes.items()
            if old and (path in self.of_tests or path.endswith(".rs"))
            for name, is_kept in altered_tests(path, self._text(old), self._text(new)).items()
        }

    def with_original_tests(self) -> str:
        """Returns a commit with the changed product, and the user's tests as they were."""
        return self._workspace.amended({path: self.changes[path][0] for path in self.of_tests})

    def without_change(self, read_by_tests: Iterable[str]) -> str:
        """Returns a commit with the user's own product, and the tests as they are now."""
        is_first = [path for path, (old, _) in self.changes.items() if not old and path in _PROJECT_FILES]
        tests = {path: self.changes[path][1] for path in (*self.of_tests, *is_first, *read_by_tests)}
        return self._workspace.amended(self._inline_tests() | tests, self._workspace.history.base)

    def _inline_tests(self) -> dict[str, Blob | None]:
        """Returns the user's Rust files in which the tests have changed, with only that change."""
        merged: dict[str, Blob | None] = {}
        for path, (old, new) in self.changes.items():
            if old and new and path.endswith(".rs"):
                source = with_inline_tests_of(self._text(old), self._text(new))
                if source != self._text(old):
                    git = self._workspace.history.repository.git
                    stored = git("hash-object", "-w", "--stdin", feed=source.encode())
                    merged[path] = Blob(old.mode, as_text(stored))
        return merged

    def _changes_test_settings(self, path: str, text: str) -> bool:
        return protection.is_setting(path) or self._changes_settings(
            path, text, self._command, tool_settings.TEST_RUNNERS
        )

    def _changes_settings(self, path: str, text: str, command: str, tools: Iterable[str] = ()) -> bool:
        old, commands = self._original.get(path), self._reach(command)
        if (old and protection.is_run_by(path, command)) or tool_settings.is_settings_file(path, commands):
            return True
        return tool_settings.may_hold_settings(path) and tool_settings.settings_differ(
            path, self._text(old), text, tool_settings.tools_called_in(commands).union(tools), commands
        )

    def _with_scripts(self, command: str) -> str:
        """Returns the command with the text of the user's scripts that it runs, at any depth."""
        scripts = tool_settings.scripts_in(self._text(self._original.get("package.json")))
        files = {"Makefile", "makefile", "GNUmakefile", *_TASK_FILES.values()} & self._original.keys()
        files |= {path for path in self._original if path.endswith((".sh", ".bash")) or path in command}
        while True:
            tasks = [file for program, file in _TASK_FILES.items() if program in command.split()]
            run = sorted(path for path in files if path in tasks or protection.is_run_by(path, command))
            called = [name for name in scripts if tool_settings.is_script_called(name, command)]
            if not run and not called:
                return command
            files.difference_update(run)
            texts = [*(self._text(self._original[path]) for path in run), *map(scripts.pop, called)]
            command = "\n".join([command, *texts])
