"""Tells a project's tests from its product code, by what the runner ran and only then by their names."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import PurePosixPath

from rolecall_workers.checks import protection
from rolecall_workers.checks.declarations import declares_tests
from rolecall_workers.checks.languages import language_of

_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|specs?)/")
_PLAIN_FUNCTION = re.compile(r"^(?!@).*\n?^def (?!test|_|setup|teardown)", re.MULTILINE)


class Layout:
    def __init__(
        self, paths: Collection[str], read: Callable[[str], str], ran: Iterable[str], command: str
    ) -> None:
        """`ran` holds the names of the tests that the runner reported."""
        self._paths, self._read, self._command = paths, read, command
        self._ran = {file for name in ran if (file := self.file_of(name))}
        self._reported_languages = {language_of(file) for file in self._ran} & {"Python", "JavaScript"}

    def file_of(self, test: str) -> str | None:
        """Returns the file that holds a test, if the test's name tells."""
        file = test.partition("::")[0]
        modules = (f"{'/'.join(file.split('.')[:length])}.py" for length in range(1, file.count(".") + 1))
        return next((path for path in (file, *modules) if path in self._paths), None)

    def is_test(self, path: str) -> bool:
        """Says whether the file holds tests, or their helpers, data or expected values."""
        language = language_of(path)
        if protection.is_run_by(path, self._command) or protection.is_test_data(path):
            return True
        if not protection.is_test(path, ""):
            return path in self._ran and self._holds_only_tests(path)
        if path in self._ran or self._is_in_test_folder(path):
            return True
        if language in self._reported_languages:
            return PurePosixPath(path).name.startswith("test") and "assert" in self._read(path)
        if language == "Python":
            return declares_tests(path, source := self._read(path)) or "assert" in source
        return bool(language) or not _TEST_FOLDER.search(path)

    def _holds_only_tests(self, path: str) -> bool:
        """Says whether a file with an unusual name is a test, and not code with doc tests or inline tests."""
        source = self._read(path)
        is_code = language_of(path) == "Rust" or "import.meta.vitest" in source
        return declares_tests(path, source) and not is_code and not _PLAIN_FUNCTION.search(source)

    def _is_in_test_folder(self, path: str) -> bool:
        """Says whether a folder above the file is named for tests, and is at the top or really holds some."""
        for name in _TEST_FOLDER.finditer(path):
            folder = path[: name.end()]
            inside = (other for other in self._paths if other.startswith(folder))
            if not name.start() or any(self._seems_to_run(other, folder) for other in inside):
                return True
        return False

    def _seems_to_run(self, path: str, folder: str) -> bool:
        language = language_of(path)
        if language in self._reported_languages:
            return path in self._ran
        return protection.is_test(path.removeprefix(folder), "") if language == "Python" else bool(language)
