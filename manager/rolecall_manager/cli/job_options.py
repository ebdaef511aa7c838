"""The options that `run` and `submit` share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from rolecall_manager.cli import completing


def _option(kind: Any, help: str, metavar: str | None = None, flag: str | None = None, **more: Any) -> Any:
    names = [flag] if flag else []
    return Annotated[
        kind | None, typer.Option(*names, help=help, metavar=metavar, show_default=False, **more)
    ]


def _flag(name: str, help: str) -> Any:
    return _option(bool, help, flag=name)


_OPTIONS = {
    "repo": _option(str, "The project: a checkout, a folder or a git URL.", "DIR|URL"),
    "test": _option(str, "The test command. By default, the project's usual one.", "CMD"),
    "setup": _option(str, "Installs the project's dependencies, with network.", "CMD"),
    "setup_env": _option(list[str], "A variable of the worker's that --setup may see. Repeatable.", "NAME"),
    "test_timeout": _option(str, "For one run of the tests. 10m by default.", "DURATION"),
    "allow_network": _flag("--allow-network", "Give the tests and the agents' commands network."),
    "allow_test_edits": _flag("--allow-test-edits", "Let the team change your tests and test settings."),
    "tolerate_failing": _flag("--tolerate-failing", "Accept tests that already failed before the change."),
    "docs": _option(list[str], "Documents for the researcher. Repeatable.", "PATH|URL"),
    "mode": _option(
        str, "auto, react, plan, reflect, team or debate.", "MODE", "--mode", autocompletion=completing.modes
    ),
    "role": _option(
        str, "The role that does a react or reflect job.", "ROLE", "--role", autocompletion=completing.roles
    ),
    "plan": _option(str, "A plan in JSON or YAML, to run as written.", "FILE"),
    "panel": _flag("--panel", "Review by three reviewers and an arbiter."),
    "approve": _flag("--approve", "Stop at the plan until you accept it."),
    "unattended": _flag("--unattended", "Agents assume, and never wait for you."),
    "after": _option(
        str,
        "Continue from this job and its files, once it has ended.",
        "JOB",
        autocompletion=completing.jobs(),
    ),
    "model": _option(
        str, "openai:NAME, anthropic:NAME, ollama:NAME, local or local:GGUF.", "MODEL", "--model"
    ),
    "rounds": _option(int, "How often a gate may send a task back. 2 by default.", "N"),
    "max_tokens": _option(int, "For the whole job. 20,000,000 by default.", "N"),
    "max_cost": _option(float, "For the whole job.", "USD"),
    "deadline": _option(str, "From submission, such as 30m or 2h.", "DURATION"),
    "priority": _option(str, "From -10 to 10, or low, normal or high. Higher goes first.", "N"),
    "key": _option(str, "Submitting again with this key gives the same job.", "KEY", "--key"),
    "no_memory": _flag("--no-memory", "Recall nothing and remember nothing."),
}


def with_job_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads options from a signature. The command gets these ones together, as `options`."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _OPTIONS}
        command(
            options={name: value for name, value in given.items() if value not in (None, [])}, **arguments
        )

    own = [
        parameter
        for parameter in inspect.signature(command).parameters.values()
        if parameter.name != "options"
    ]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _OPTIONS.items()
    ]
    wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
    return wrapper
