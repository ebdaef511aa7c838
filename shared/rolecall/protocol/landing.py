"""The records of `refresh` and `land`, whose jobs start from the changes of earlier jobs."""

from typing import Literal

from rolecall.protocol.data import Data
from rolecall.protocol.evidence import Check

MAX_LANDED_JOBS = 500
"""This is the most jobs that one `land` may name."""


class Change(Data):
    """An earlier job's change, with all that is needed of that job."""

    job: str
    goal: str
    """This is only the start of the goal, on one line."""
    old: str
    """This commit has the files that the job started from."""
    new: str
    """This commit has the files that the job ended with. Its parent is `old`."""
    builds_on: tuple[str, ...] = ()
    """These are the jobs whose files it started from, the earliest first."""
    is_chosen: bool = True
    """This is false if the change is only here because a chosen one builds on it."""
    issue: str | None = None
    answer: str = ""
    commit_message: str = ""
    check: Check = Check()
    """This is what the job's own runs of the tests showed."""


class Changes(Data):
    """The changes that a job starts from. Each comes after those that it builds on."""

    changes: tuple[Change, ...]


class LeftOut(Data):
    """A job whose change was not landed, and why."""

    job: str
    reason: Literal["unverified", "no_change", "conflict", "tests", "follows"]
    cause: str
    """This says it all in a sentence."""
    other_jobs: tuple[str, ...] = ()
    """These are the jobs that it conflicts with, fails with or follows. With none, it fails by itself."""
    files: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()


class Landed(Data):
    """A job whose change was landed, and the commit that adds it to those before."""

    job: str
    commit: str


class Sources(Data):
    """The earlier jobs that a job comes from. Their changes are copied, so that they may be pruned."""

    action: Literal["refresh", "land"]
    jobs: tuple[str, ...]
    manifest: str
    """This names the blob that holds the `Changes`."""
    pack: str
    """This names the blob with the git objects that the changes have and the job's snapshot lacks."""
    left_out: tuple[LeftOut, ...] = ()
    """These jobs were left out at submission, for having no verified change."""
