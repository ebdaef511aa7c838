"""The job options as flags, for `run`, `submit` and `schedule add`."""

from functools import partial
from typing import Annotated, Any

import typer

from rolecall.client.options import LIST_OPTIONS, OPTIONS, PYTHON_TYPES
from rolecall_manager.cli import completion
from rolecall_manager.signatures import with_options

_COMPLETIONS: dict[str, Any] = {
    "mode": completion.modes,
    "role": completion.roles,
    "after": completion.jobs(),
}


def _annotation(name: str) -> Any:
    option, types, is_list = OPTIONS[name], PYTHON_TYPES[name], name in LIST_OPTIONS
    value = list[str] if is_list else types[0] if types in ((bool,), (int,), (float,)) else str
    flag = typer.Option(
        f"--{name.replace('_', '-')}",
        help=option.help + " Repeatable." * is_list,
        metavar=option.metavar,
        show_default=False,
        autocompletion=_COMPLETIONS.get(name),
    )
    return Annotated[value | None, flag]


with_job_options = partial(with_options, {name: _annotation(name) for name in OPTIONS})
