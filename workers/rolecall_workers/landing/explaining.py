"""Puts into words what was landed and what was left out. Nothing here does I/O."""

from collections.abc import Iterator, Mapping, Sequence

from rolecall.protocol.landing import Change, LeftOut
from rolecall.text import counted, one_line
from rolecall_workers.checks.evidence import MAX_LISTED
from rolecall_workers.checks.judging import WHOLE_COMMAND, listed
from rolecall_workers.landing.search import Cause


def left_out_by(causes: Mapping[str, Cause], changes: Mapping[str, Change]) -> Iterator[LeftOut]:
    for change in (change for change in changes.values() if change.is_chosen):
        if cause := causes.get(change.job):
            yield _for_a_fault(change.job, cause)
        elif missing := [job for job in change.builds_on if job in causes]:
            sentence = f"It builds on {missing[0]}, which was left out."
            yield LeftOut(job=change.job, reason="follows", cause=sentence, other_jobs=(missing[0],))


def summary_of(landed: Sequence[Change], left_out: Sequence[LeftOut], runs: int) -> str:
    sections = {
        "Left out:": [f"- {each.job}: {each.cause}" for each in left_out],
        "Landed:": [
            f"- {each.job}: {each.goal}" + ("" if each.is_chosen else " (a verified job builds on it)")
            for each in landed
        ],
    }
    total = counted(len(landed) + len(left_out), "job")
    opening = f"Landed {len(landed)} of {total}, after {counted(runs, 'run')} of the tests and checks."
    return "\n\n".join([opening, *("\n".join([title, *lines]) for title, lines in sections.items() if lines)])


def _for_a_fault(job: str, cause: Cause) -> LeftOut:
    fault, others = cause.fault, listed(list(cause.others))
    names = [name for name in fault.names if name != WHOLE_COMMAND][:MAX_LISTED]
    if fault.reason == "conflict":
        sentence = f"It conflicts with {others or 'the present files'} in {listed(names)}."
        return LeftOut(
            job=job, reason="conflict", cause=sentence, other_jobs=cause.others, files=tuple(names)
        )
    where = f"Together with {others}" if others else "On the present files"
    what = listed(names) or f"`{one_line(fault.command or '')}`"
    sentence = f"{where}, it does not pass {what}."
    return LeftOut(job=job, reason="tests", cause=sentence, other_jobs=cause.others, tests=tuple(names))
