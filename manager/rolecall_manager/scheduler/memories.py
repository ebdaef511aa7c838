"""What a job leaves in long-term memory. Only a job that succeeded leaves anything.

What code has verified is kept as the job ends. The rest waits for a model's judgement, in a task that runs
after the end, so that nobody waits for it.
"""

from collections.abc import Iterator

from rolecall.citing.marks import without_marks
from rolecall.citing.sentences import CODE
from rolecall.protocol.jobs import JobRecord, TaskRecord
from rolecall.protocol.memories import Entry, Kind, MemoryWrite
from rolecall.protocol.messages import Fail, Report
from rolecall.protocol.task_results import CurateResult
from rolecall.protocol.tasks import CurateTask
from rolecall.text import one_line
from rolecall_manager.scheduler import added_tasks, unjudged
from rolecall_manager.scheduler.transitions import put

ANSWER_CHARACTERS = 800


def with_curation(job: JobRecord) -> JobRecord:
    if not _remembers(job) or job.find("curate"):
        return job
    conclusion, is_verified = _conclusion(job)
    instruction = "Decide what is worth keeping."
    job = added_tasks.add(
        job, CurateTask(id="_curate", instruction=instruction, conclusion=conclusion, is_verified=is_verified)
    )
    task = job.find("curate")
    assert task
    return put(job, task.but(state="queued", serial=task.serial + 1))


def curated(job: JobRecord, task: TaskRecord, reply: Report | Fail) -> JobRecord:
    if isinstance(reply, Fail):
        return put(job, task.but(state="skipped", error=reply.payload.error))
    return put(job, task.but(state="finished", latest=reply.payload))


def memories_of(job: JobRecord) -> list[MemoryWrite]:
    """Returns all that is decided so far. Writing an entry again changes nothing."""
    if not _remembers(job):
        return []
    conclusion, is_verified = _conclusion(job)
    task = job.find("curate")
    if task and isinstance(task.result, CurateResult):
        judged = task.result
    elif job.is_curating:
        judged = CurateResult(summary="", keeps_answer=False)
    else:
        judged = unjudged.by_rule(job.spec, job.said)
    writes = []
    if conclusion and (is_verified or judged.keeps_answer):
        entry = _entry(job, conclusion, "conclusion").but(tags={"verified": str(is_verified).lower()})
        writes.append(MemoryWrite(entry=entry, supersedes=judged.supersedes if is_verified else ()))
    writes += [MemoryWrite(entry=_entry(job, lesson, "lesson")) for lesson in _lessons(job)]
    return writes + [
        MemoryWrite(entry=_entry(job, each.text, each.kind, each.is_general), supersedes=each.supersedes)
        for each in judged.said
    ]


def _remembers(job: JobRecord) -> bool:
    return job.state == "succeeded" and job.spec.memory


def _conclusion(job: JobRecord) -> tuple[str, bool]:
    """What code did not check says so in its own text."""
    answer, is_verified = job.answer or "", job.verified
    if job.unsupported or not all(finding.verified for finding in job.findings):
        answer, is_verified = " ".join(finding.claim for finding in job.findings if finding.verified), True
    answer = one_line(without_marks(CODE.sub("", answer)) if job.findings else answer, ANSWER_CHARACTERS)
    text = f"{one_line(job.spec.goal, 300)}\n{'Verified' if is_verified else 'Not verified'}: {answer}"
    return text if answer else "", is_verified


def _lessons(job: JobRecord) -> Iterator[str]:
    """A lesson has proved its worth only if the trial that it led to passed."""
    for task in job.tasks.values() if job.verified else ():
        if task.lessons:
            yield f"{one_line(job.spec.goal, 200)}\nLesson: {task.lessons[-1]}"


def _entry(job: JobRecord, text: str, kind: Kind, is_general: bool = False) -> Entry:
    return Entry(
        text=text,
        kind=kind,
        source=f"job {job.id}",
        job=job.id,
        project=None if is_general else job.spec.repo,
        user=job.spec.user,
        time=job.ended or 0,
    )
