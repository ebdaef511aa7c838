"""Defines what Rolecall has to know about a test runner."""

import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rolecall_workers.checks.runners.outcomes import ParsedOutcomes
from rolecall_workers.checks.runners.reports import Reports


@dataclass(frozen=True)
class Request:
    """This describes a run that is about to start. `folder` holds a copy of hooks/, and takes the reports."""

    command: str
    work: Path
    folder: Path
    only: Collection[str]


@dataclass(frozen=True)
class Preparation:
    """This makes a runner report each test. Unlike flags, it reaches into `make test` and `npm test`."""

    variables: Mapping[str, str] = field(default_factory=dict)
    shell: str = ""
    """The sandbox's shell runs this before the command."""


@dataclass(frozen=True)
class Runner:
    """`read` returns None if there is nothing of this runner to read."""

    name: str
    read: Callable[[Reports], ParsedOutcomes | None]
    prepare: Callable[[Request], Preparation] = lambda request: Preparation()


def wrapping(program: str, request: Request) -> str:
    """Returns shell code that puts hooks/PROGRAM/PROGRAM in front of the real program, if there is one."""
    folder = shlex.quote(str(request.folder / program))
    return f'if command -v {program} >/dev/null; then PATH={folder}:"$PATH"; fi'
