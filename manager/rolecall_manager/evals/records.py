"""Defines what a run stores: its configuration, and a trial for each case in each arm."""

import base64
from typing import Literal, Self

from rolecall.protocol.choices import Choice
from rolecall.protocol.data import Data
from rolecall.protocol.views import Measures, Usage

VERSION = 1
PLAIN, ONE_AGENT, PEER = "plain", "react", "mini-swe-agent"
BASELINES = (PLAIN, ONE_AGENT, PEER)
MATCHED = "matched"
"""The mode `matched-team` is one agent with the tokens that `team` used on the same case."""


class Arm(Data):
    mode: str
    model: str

    @property
    def matches(self) -> "Arm | None":
        """Returns the arm whose use of tokens is this one's budget, if there is one."""
        kind, _, mode = self.mode.partition("-")
        return self.but(mode=mode) if kind == MATCHED else None


class RunLimits(Data):
    """These limits and options hold for every arm, for as long as the run lasts."""

    max_tokens: int
    max_cost: float | None = None
    rounds: int
    memory: bool = False
    role_models: dict[str, str] = {}
    candidates: int | None = None


class RunConfig(Data):
    """This describes a run. The arms and the cases are those of the latest command."""

    version: Literal[1] = 1
    batch: str
    """The jobs' keys start with this batch id, so that another folder's run is never taken for this one."""
    source: str
    terms: RunLimits
    arms: tuple[Arm, ...]
    cases: tuple[str, ...]


class File(Data):
    mode: str = "100644"
    text: str | None = None
    base64: str | None = None

    @classmethod
    def of(cls, mode: str, content: bytes) -> Self:
        try:
            return cls(mode=mode, text=content.decode())
        except UnicodeDecodeError:
            return cls(mode=mode, base64=base64.b64encode(content).decode())

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.base64) if self.base64 else (self.text or "").encode()


class JobOutput(Data):
    """This holds all that grading needs of a job, so that it can be graded after the cluster is gone."""

    fingerprint: str
    """This is a hash of what the arm was shown."""
    job: str
    release: str
    verified: bool
    error: str | None = None
    report: str
    files: dict[str, File | None] = {}
    """This holds the changed files, with None for a deletion. A plain call's files are in its report."""
    usage: Usage
    seconds: float
    measures: Measures | None = None
    retried: bool = False
    saw_part: bool = False
    """This is true if the plain call had no room for some files or documents."""
    choices: tuple[Choice, ...] = ()
    candidates: dict[str, dict[str, File | None]] = {}
    """This holds the changed files of each distinct candidate, so that another rule can choose among them."""

    @property
    def tokens(self) -> int:
        return self.usage.input_tokens + self.usage.output_tokens


class Grade(Data):
    fingerprint: str
    """This is a hash of the hidden tests or the right answers, and of the grading rules."""
    solved: bool
    detail: str
    """This holds the short answer, or what the hidden tests said."""
    exact_match: bool | None = None
    f1: float | None = None
    candidates: dict[str, bool] = {}
    """This says which of the distinct sound candidates solve the case."""


class Trial(Data):
    case: str
    arm: Arm
    work: JobOutput | None = None
    grade: Grade | None = None
    obstacle: str | None = None
    """This says what kept it from being graded, through no fault of the arm. The next run tries again."""
