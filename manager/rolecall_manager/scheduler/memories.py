"""What a job leaves in long-term memory when it ends."""

import re

from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.memories import Entry, Kind, MemoryWrite
from rolecall.protocol.task_results import CurateResult
from rolecall.text import one_line

ANSWER_CHARACTERS = 800

_STANDING_ORDER = re.compile(
    r"(?:^|(?<=[.!?。！？\n]))\s*"
    r"((?:from now on|remember(?: that|:)|从现在起|从今以后|请?记住)[^.!?。！？\n]{3,300})"
    r"(?=[.!。！\n]|$)",
    re.IGNORECASE,
)


def memories_of(job: JobRecord) -> list[MemoryWrite]:
    """Only what succeeded is kept, and what code did not check says so in its own text."""
    if job.state != "succeeded" or not job.spec.memory:
        return []

    def entry(text: str, kind: Kind, **tags: str) -> Entry:
        source = f"job {job.id}"
        return Entry(
            text=text,
            kind=kind,
            source=source,
            job=job.id,
            project=job.spec.repo,
            tags=tags,
            time=job.ended or 0,
        )

    said, checked = job.answer or "", job.verified
    if not all(finding.verified for finding in job.findings):
        # The answer may rest on a finding that failed its check.
        said, checked = " ".join(finding.claim for finding in job.findings if finding.verified), True
    writes = []
    if said.strip():
        curation = task.result if (task := job.find("curate")) else None
        conclusion = entry(
            conclusion_text(job.spec.goal, said, checked), "conclusion", verified=str(checked).lower()
        )
        supersedes = curation.supersedes if isinstance(curation, CurateResult) else ()
        writes.append(MemoryWrite(entry=conclusion, supersedes=supersedes))
    # A lesson has proved its worth only if the trial that it led to passed.
    lessons = [task.lessons[-1] for task in job.tasks.values() if task.lessons and job.verified]
    others = [entry(f"{one_line(job.spec.goal, 200)}\nLesson: {lesson}", "lesson") for lesson in lessons]
    others += [entry(order, "preference") for order in _STANDING_ORDER.findall(job.spec.goal)[:3]]
    return writes + [MemoryWrite(entry=other) for other in others]


def conclusion_text(goal: str, answer: str, checked: bool) -> str:
    return (
        f"{one_line(goal, 300)}\n{'Verified' if checked else 'Not verified'}:"
        f" {one_line(answer, ANSWER_CHARACTERS)}"
    )
