"""Defines a sandboxed command, its limits and its outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Limit = Literal["time", "memory", "processes", "output"]


@dataclass(frozen=True)
class Limits:
    """`file_bytes` is for each file. The others are for the command's whole process tree."""

    seconds: float = 600
    memory_bytes: int = 4 * 2**30
    processes: int = 512
    file_bytes: int = 2 * 2**30
    output_bytes: int = 64 * 2**20


@dataclass(frozen=True)
class Overlay:
    """The files of `lower` appear under a command's root. What it changes of them lands in the root."""

    lower: Path
    scratch: Path
    """The kernel needs this empty folder, on the root's file system."""


@dataclass(frozen=True)
class Command:
    """This describes a shell script that starts in `cwd`, and can write only under `root`.

    `cwd` and `path_first` open nothing up, because an earlier command may have made them links.
    """

    script: str
    root: Path
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    path_first: tuple[Path, ...] = ()
    network: bool = False
    limits: Limits = Limits()
    readable: tuple[Path, ...] = ()
    """Further folders that it may read. No command can write to them, and their paths hold no link."""
    overlay: Overlay | None = None

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    @property
    def home(self) -> Path:
        return self.root / "home"


@dataclass(frozen=True)
class Outcome:
    """`status` is as a shell gives it: 128 + N after signal N. It is never 0 where a limit `stopped` it."""

    status: int
    output: str
    stopped: Limit | None
    seconds: float
