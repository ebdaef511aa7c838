"""Defines a case: what an arm is shown, and what its work is graded by."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rolecall.errors import InputError

Files = Mapping[str, str | Path]
"""This maps each path in a project to its text, or to the file on disk that holds it."""


@dataclass(frozen=True)
class Case:
    id: str
    goal: str
    repo: str | None = None
    docs: tuple[str, ...] = ()
    testing: dict[str, Any] = field(default_factory=dict)
    """This holds the job options that say how the project is set up and tested."""
    files: Mapping[str, str] = field(default_factory=dict)
    """This holds the text of each file, if the case brings its own project."""
    solution: str | None = None
    """This names the Python file to write, if the case needs only one."""
    names: tuple[str, ...] = ()
    """This lists the names that the tests import from the solution."""
    paragraphs: Mapping[str, str] = field(default_factory=dict)
    """This holds the documents that come with the case, by title."""
    hidden: Files = field(default_factory=dict)
    hidden_test: str | None = None
    answers: tuple[str, ...] = ()
    """Any of these is right. A case that has answers is a question."""
    split: str | None = None


@dataclass(frozen=True)
class Selection:
    split: str | None = None
    ids: Sequence[str] = ()
    sample: int | None = None
    seed: int = 0
    limit: int | None = None

    def of(self, cases: Sequence[Case]) -> list[Case]:
        """Returns the chosen cases. A larger sample with the same seed begins with the smaller one."""
        if self.split:
            splits = dict.fromkeys(case.split for case in cases if case.split)
            cases = [case for case in cases if case.split == self.split.strip().lower()]
            if not cases:
                there = f"It has {', '.join(splits)}." if splits else "Only MBPP has splits."
                raise InputError(f"The file has no split {self.split!r}. {there}")
        if self.ids:
            known = {case.id: case for case in cases}
            if unknown := [name for name in self.ids if name not in known]:
                raise InputError(f"There is no case {', '.join(unknown)}. The first is {cases[0].id!r}.")
            cases = [known[name] for name in dict.fromkeys(self.ids)]
        if self.sample:
            if self.sample > len(cases):
                raise InputError(f"A sample of {self.sample:,} cannot be drawn from {len(cases):,}.")
            cases = sorted(cases, key=self._shuffle_key)[: self.sample]
        return list(cases[: self.limit])

    def _shuffle_key(self, case: Case) -> bytes:
        return hashlib.sha256(f"{self.seed}/{case.id}".encode()).digest()
