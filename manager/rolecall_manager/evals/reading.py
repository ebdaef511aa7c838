"""Reads a file of cases. Its fields say whether it is the user's own or a published benchmark."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rolecall.errors import InputError
from rolecall.protocol.data import problems
from rolecall_manager.evals import published
from rolecall_manager.evals.cases import Case
from rolecall_manager.evals.rows import read_rows
from rolecall_manager.evals.user_cases import user_case

MAX_CASES = 100_000
ERRORS_SHOWN = 10


def read_cases(path: Path) -> list[Case]:
    rows = read_rows(path)
    if not 0 < len(rows) <= MAX_CASES:
        raise InputError(f"The file {path} has {len(rows):,} cases. It needs from 1 to {MAX_CASES:,}.")
    read = _reader(rows[0].fields, path.absolute().parent)
    cases: dict[str, Case] = {}
    errors = []
    for row in rows:
        try:
            case = read(row.fields)
            if cases.setdefault(case.id, case) is not case:
                raise InputError(f"An earlier case is also called {case.id!r}. Give each an id of its own.")
        except ValidationError as error:
            errors.append(f"{row.place}: {problems(error)}.")
        except InputError as error:
            errors.append(f"{row.place}: {error}")
    if errors:
        more = [f"and {len(errors) - ERRORS_SHOWN:,} more"] if len(errors) > ERRORS_SHOWN else []
        raise InputError("\n  ".join([f"The cases in {path} are not valid:", *errors[:ERRORS_SHOWN], *more]))
    return list(cases.values())


def _reader(fields: dict[str, Any], folder: Path) -> Callable[[dict[str, Any]], Case]:
    if "test_list" in fields:
        return published.mbpp
    if "entry_point" in fields:
        return published.human_eval
    if "context" in fields and not isinstance(fields["context"], str):
        return published.hotpot
    return partial(user_case, folder=folder)
