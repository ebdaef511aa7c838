"""Finds the changes that pass together, and why the others do not. Nothing here does I/O.

All the changes are tried at once. When they show a fault, bisection finds the few that it needs, and the
last of those is left out. So the cost grows with the faults, and only with the logarithm of the changes.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Jobs = tuple[str, ...]


@dataclass(frozen=True)
class Fault:
    """This is what is wrong with a combination of changes."""

    reason: Literal["conflict", "tests"]
    names: tuple[str, ...]
    """These are the files that conflict, or the tests that do not pass. The search follows the first."""
    suspect: str | None = None
    """The fault cannot show without this job, which therefore need not be searched for."""
    command: str | None = None


class Examiner(Protocol):
    def find_fault(self, jobs: Jobs) -> Fault | None:
        """Returns a fault of these changes together, or None if they pass."""

    def reproduce(self, jobs: Jobs, fault: Fault) -> Fault | None:
        """Returns the fault as these changes show it, or None if they do not, whatever else is wrong."""


@dataclass(frozen=True)
class Cause:
    """This says why a change is left out: it shows the fault when it is combined with the `others`."""

    fault: Fault
    others: Jobs


def search(builds_on: Mapping[str, Collection[str]], examiner: Examiner) -> tuple[Jobs, dict[str, Cause]]:
    """Returns the jobs that land, and the causes of those that show a fault. Any others build on those.

    `builds_on` has the jobs in the order of their precedence, each with all the earlier ones that it needs.
    """
    causes: dict[str, Cause] = {}

    def remaining() -> Jobs:
        return tuple(job for job in builds_on if causes.keys().isdisjoint({job, *builds_on[job]}))

    # Each turn leaves out one job and takes back only later ones, so the loop ends.
    while (jobs := remaining()) and (fault := examiner.find_fault(jobs)):
        (*others, last), fault = _needed_for(fault, jobs, examiner)
        causes[last] = Cause(fault, tuple(others))
        # A job that gave way to one that has now gone gets another chance.
        kept = set(remaining())
        causes = {job: cause for job, cause in causes.items() if kept.issuperset(cause.others)}
    return jobs, causes


def _needed_for(fault: Fault, jobs: Jobs, examiner: Examiner) -> tuple[Jobs, Fault]:
    """Narrows the jobs down to some that show the fault, and none of which it can do without."""
    needed = {fault.suspect} if fault.suspect else set()
    pool = [job for job in jobs if job not in needed]

    def shown_with(more: Sequence[str]) -> Fault | None:
        wanted = needed.union(more)
        return examiner.reproduce(tuple(job for job in jobs if job in wanted), fault)

    # The needed jobs and the whole pool always show the fault together.
    while pool and not (needed and shown_with(())):
        last = bisect_left(range(len(pool) - 1), True, key=lambda end: bool(shown_with(pool[: end + 1])))
        needed.add(pool[last])
        del pool[last:]
    return tuple(job for job in jobs if job in needed), shown_with(()) or fault
