"""The command line. Each module holds a few commands, which work through the client."""

import gc
import io
import logging
import os
import signal
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from rolecall.disk import naming_a_full_disk
from rolecall.errors import RolecallError
from rolecall.processes import exit_status
from rolecall_manager.cli import (
    cluster,
    control,
    doctor,
    evaluate,
    forges,
    landing,
    memory,
    schedule,
    serve,
    status,
    storage,
    streaming,
    submit,
    tokens,
)
from rolecall_manager.cli.output import Warnings, tell

app = typer.Typer(
    help="A team of LLM agents on a message queue.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (submit, status, streaming, control, landing, forges, cluster, serve, storage, evaluate, doctor):
    app.add_typer(group.commands)
app.add_typer(memory.commands, name="memory")
app.add_typer(schedule.commands, name="schedule")
app.add_typer(forges.watch_commands, name="watch")
app.add_typer(tokens.commands, name="token")
for part in app.registered_groups:
    for command in part.typer_instance.registered_commands if part.typer_instance else ():
        example = command.epilog or f"Example: rolecall {getattr(command.callback, '__name__', '')}"
        command.epilog = f"\b\n{example}"  # not wrapped, so that it can be pasted


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("rolecall"))
        raise typer.Exit


@app.callback()
def _options(
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings file.")] = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    if config:
        os.environ["ROLECALL_CONFIG"] = str(config.absolute())


def main() -> None:
    gc.freeze()  # collecting what the imports made, as Python does at exit, is a fifth of a short command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("rolecall").addHandler(Warnings())
    try:
        with naming_a_full_disk("the home or the cache"):
            app(_with_config_first(sys.argv[1:]), prog_name="rolecall")
    except RolecallError as error:
        tell(f"Error: {error}")
        sys.exit(exit_status(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _with_config_first(arguments: list[str]) -> list[str]:
    """`--config` belongs to every command, so it may stand before or after one."""
    for index, argument in enumerate(arguments):
        if argument == "--":
            break
        if argument.partition("=")[0] == "--config":
            end = index + (1 if "=" in argument else 2)
            return (
                arguments[index:end] + arguments[:index] + arguments[end:]
                if end <= len(arguments)
                else arguments
            )
    return arguments
