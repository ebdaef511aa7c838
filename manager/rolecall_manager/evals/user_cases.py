"""Reads the user's own cases: changes that hidden tests judge, and questions with answers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field

from rolecall.errors import InputError
from rolecall.files.snapshots import GENERATED_NAMES, is_url
from rolecall.protocol.data import Data
from rolecall.text import one_line
from rolecall_manager.evals.cases import Case

MAX_HIDDEN_FILES = 10_000


def _lines(value: Any) -> Any:
    """Reads a spreadsheet's cell as a list, with an item on each line."""
    if isinstance(value, bool):
        return [str(value).lower()]
    return [line for line in value.split("\n") if line.strip()] if isinstance(value, str) else value


Lines = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_lines)]


class _Testing(Data):
    model_config = ConfigDict(str_strip_whitespace=True)

    test: str | None = None
    check: Lines = ()
    setup: str | None = None
    setup_env: Lines = ()
    test_timeout: str | None = None
    allow_network: bool = False
    allow_test_edits: bool = False
    tolerate_failing: bool = False


class _Fields(_Testing):
    id: str = Field(default="", max_length=200)
    goal: str = Field(min_length=1, validation_alias=AliasChoices("goal", "question"))
    answer: Lines = Field(default=(), validation_alias=AliasChoices("answer", "answers"))
    hidden: Lines = ()
    hidden_test: str | None = None
    docs: Lines = ()
    repo: str | None = None
    notes: str | None = None
    """Notes are for people, and no arm sees them."""


def user_case(row: dict[str, Any], folder: Path) -> Case:
    """Builds a case from a row. Its paths are relative to `folder`, which holds the file of cases."""
    fields = _Fields.model_validate({name: value for name, value in row.items() if value not in (None, "")})
    if bool(fields.answer) == bool(fields.hidden):
        raise InputError("Give it either the `answer` to a question, or `hidden` tests for a change.")
    if bool(fields.hidden) != bool(fields.hidden_test):  # `test` might not run the hidden tests
        raise InputError("Give `hidden` together with `hidden_test`, the command that runs those tests.")

    def place(name: str) -> str:
        return name if is_url(name) else str(_existing(folder, name))

    repo = _existing(folder, fields.repo) if fields.repo and not is_url(fields.repo) else None
    hidden = dict(pair for name in fields.hidden for pair in _hidden(_existing(folder, name), repo))
    if fields.hidden and not 0 < len(hidden) <= MAX_HIDDEN_FILES:
        raise InputError(f"It has {len(hidden):,} hidden files, and needs from 1 to {MAX_HIDDEN_FILES:,}.")
    return Case(
        id=fields.id or one_line(fields.goal, 100),
        goal=fields.goal,
        repo=fields.repo and place(fields.repo),
        docs=tuple(map(place, fields.docs)),
        testing=fields.model_dump(include=set(_Testing.model_fields), exclude_defaults=True),
        hidden=hidden,
        hidden_test=fields.hidden_test,
        answers=fields.answer,
    )


def _existing(folder: Path, name: str) -> Path:
    try:
        return (folder / Path(name).expanduser()).resolve(strict=True)
    except (OSError, ValueError, RuntimeError):
        raise InputError(f"There is no {name} in {folder}.") from None


def _hidden(source: Path, repo: Path | None) -> Iterator[tuple[str, Path]]:
    """Yields each hidden file's path in the project. Those from outside the repository go at its top."""
    if repo and repo.is_relative_to(source):
        raise InputError(f"The hidden tests in {source} hold the whole repository. Name only the tests.")
    top = repo if repo and source.is_relative_to(repo) else source if source.is_dir() else source.parent
    for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
        path = file.relative_to(top)
        if file.is_file() and {".git", *GENERATED_NAMES}.isdisjoint(path.parts):
            yield path.as_posix(), file
