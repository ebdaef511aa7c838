"""Makes test runners report each test, and reads their reports. A runner is a file here and a line below."""

import secrets
import shlex
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from rolecall_workers.checks.runners import (
    cargo,
    go,
    gradle,
    jest,
    maven,
    mocha,
    nextest,
    node,
    pytest,
    tap,
    unittest,
    vitest,
)
from rolecall_workers.checks.runners.interface import Request
from rolecall_workers.checks.runners.outcomes import BUILD, UNFINISHED, WHOLE_FILE, Outcomes, Status, numbered
from rolecall_workers.checks.runners.reports import Reports, stamps, written_between

__all__ = ["BUILD", "UNFINISHED", "WHOLE_FILE", "Outcomes", "Reading", "Recording", "Status", "read_outcomes"]

RUNNERS = (
    pytest.RUNNER,
    unittest.RUNNER,
    node.RUNNER,
    jest.RUNNER,
    vitest.RUNNER,
    mocha.RUNNER,
    tap.RUNNER,
    cargo.RUNNER,
    nextest.RUNNER,
    go.RUNNER,
    maven.RUNNER,
    gradle.RUNNER,
)

MAX_SELECTED_CHARACTERS = 20_000
"""The names of the tests to repeat travel in variables. If they are longer than this, all tests run."""


@dataclass(frozen=True)
class Reading:
    runner: str | None
    """This names the known runners that reported."""
    outcomes: Outcomes
    is_partial: bool
    """This is true if some tests that ran are not among the outcomes."""


class Recording:
    """This prepares one run of a command in `work`. Run `script` with `variables`, and then call `read`.

    It keeps its files beside `work`, where the command has to be allowed to write.
    """

    def __init__(
        self, command: str, work: Path, only: Collection[str] = (), env: Mapping[str, str] | None = None
    ) -> None:
        folder = work.with_name(f"reports-{secrets.token_hex(8)}")
        shutil.copytree(Path(__file__).with_name("hooks"), folder, copy_function=_copy_as_program)
        if sum(map(len, only)) > MAX_SELECTED_CHARACTERS:
            only = ()
        self._request = Request(command, work, folder, only)
        preparations = [prepare(self._request) for prepare in dict.fromkeys(each.prepare for each in RUNNERS)]
        (folder / "prepare.sh").write_text("\n".join(each.shell for each in preparations), "utf-8")
        self.script = f". {shlex.quote(str(folder / 'prepare.sh'))}; {command}"
        self.variables = _combined(*(each.variables for each in preparations), env or {})
        self._before = stamps(work, folder)

    def read(self, output: str, paths: Collection[str]) -> Reading:
        """Reads the reports and the output of the finished run. `paths` are the project's files."""
        work = self._request.work
        files = written_between(self._before, stamps(work, self._request.folder))
        return read_outcomes(Reports(output, files, paths), work)


def read_outcomes(reports: Reports, work: Path) -> Reading:
    unquoted = Reports(pytest.without_details(reports.output), reports.files, reports.paths)
    found = {
        runner.name: parsed
        for runner in RUNNERS
        if (parsed := runner.read(reports if runner is pytest.RUNNER else unquoted)) is not None
    }
    outcomes = numbered((_portable(name, work), status) for each in found.values() for name, status in each)
    return Reading(" and ".join(found) or None, outcomes, pytest.is_partial(reports))


def _portable(name: str, work: Path) -> str:
    """Takes the run's own folder out of a test's name, since each run has another."""
    for folder, short in ((f"{work}/", ""), (str(work), "."), (str(work.parent), "..")):
        # pytest escapes what is not ASCII, and Go replaces spaces.
        for form in (folder, folder.encode("unicode_escape").decode(), folder.replace(" ", "_")):
            name = name.replace(form, short)
    return name.encode(errors="replace").decode()


def _combined(*sets: Mapping[str, str]) -> dict[str, str]:
    """Joins sets of variables. One that is in several is a list of folders or of options."""
    variables: dict[str, str] = {}
    for name, value in (item for each in sets for item in each.items()):
        separator = ":" if name.endswith("PATH") else " "
        variables[name] = f"{variables[name]}{separator}{value}" if name in variables else value
    return variables


def _copy_as_program(source: str, target: str) -> None:
    """Copies a hook and makes it executable, since not every installer keeps a file's mode."""
    Path(shutil.copyfile(source, target)).chmod(0o755)
