"""The job options as flags, for `run`, `submit`, `schedule add` and `retry`."""

from functools import partial
from typing import Annotated, Any

import typer

from rolecall.client.options import LIST_OPTIONS, OPTIONS, PYTHON_TYPES, TESTING_OPTIONS
from rolecall_manager.cli import completion
from rolecall_manager.signatures import with_options

_COMPLETIONS: dict[str, Any] = {
    "mode": completion.modes,
    "role": completion.roles,
    "after": completion.jobs(),
}


def _annotation(name: str, can_be_undone: bool = False) -> Any:
    option, types, is_list = OPTIONS[name], PYTHON_TYPES[name], name in LIST_OPTIONS
    value = list[str] if is_list else types[0] if types in ((bool,), (int,), (float,)) else str
    word = name.replace("_", "-")
    flag = typer.Option(
        f"--{word}/--no-{word}" if can_be_undone and value is bool else f"--{word}",
        help=option.help + " Repeatable." * is_list,
        metavar=option.metavar,
        show_default=False,
        autocompletion=_COMPLETIONS.get(name),
    )
    return Annotated[value | None, flag]


with_job_options = partial(with_options, {name: _annotation(name) for name in OPTIONS})
with_testing_options = partial(with_options, {name: _annotation(name, True) for name in TESTING_OPTIONS})
