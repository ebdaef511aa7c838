"""Writes the message of a job's commit: a subject, the reason for the change, and trailers."""

import re
import textwrap

from rolecall.forges.markup import without_references
from rolecall.protocol.jobs import JobRecord
from rolecall.text import one_line, printable

WIDTH = 72
PARAGRAPHS_KEPT = 5
LINES_KEPT = 40

_LIST_MARK = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")


def subject_of(job: JobRecord) -> str:
    """Returns the goal's first sentence, cut at a word if it is too long."""
    sentence = one_line(job.spec.goal.partition("\n")[0].lstrip("# ").partition(". ")[0].rstrip("."), 300)
    return sentence if len(sentence) <= WIDTH else textwrap.wrap(sentence, WIDTH - 1)[0] + "…"


def message_of(job: JobRecord, is_revision: bool = False) -> str:
    """An issue's text is left to its link. Only the user's own words may mention or close anything."""
    spec, subject, run = job.spec, subject_of(job), job.check.run if job.check else None
    rest = spec.goal.lstrip("# ").removeprefix(subject).lstrip(". \n") if "…" not in subject else spec.goal
    if spec.issue:
        subject, rest = without_references(subject), ""
    if is_revision:
        subject, rest = one_line(f"Revise: {subject}", WIDTH), ""
    trailers = {
        "Issue": spec.issue,
        "Tests": run and f"{one_line(run.command)} ({run})",
        "Rolecall-Job": f"{job.id} ({job.state}, {job.label})",
        "Rolecall-Files": job.files,
    }
    ending = "\n".join(f"{name}: {value}" for name, value in trailers.items() if value)
    parts = [subject, _wrapped(rest), _wrapped(without_references(job.answer or "")), ending]
    return printable("\n\n".join(filter(None, parts)))


def _wrapped(text: str) -> str:
    """Wraps each long line of prose by itself, so that lists, code and paragraphs keep their shape."""
    lines, is_code = [], False
    for line in "\n\n".join(text.strip().split("\n\n")[:PARAGRAPHS_KEPT]).splitlines()[:LINES_KEPT]:
        is_code ^= line.lstrip().startswith("```")
        if line.startswith(("---", "diff -", "Index: ")):
            line = f"    {line}"  # `git am` would take it for the start of the patch
        mark = _LIST_MARK.match(line)
        if is_code or (line.startswith(("    ", "\t", "|")) and not mark):
            lines.append(line[:200].rstrip())
        else:
            indent = " " * (mark.end() if mark else 0)
            lines.append(
                textwrap.fill(
                    line[:2000],
                    WIDTH,
                    subsequent_indent=indent,
                    break_on_hyphens=False,
                    break_long_words=not line.isascii(),
                )
            )
    return "\n".join([*lines, *["```"] * is_code])
