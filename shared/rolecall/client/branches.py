"""`apply`: a job's change as a commit on a new branch, after those of the jobs that it continues."""

import logging
import textwrap
from contextlib import suppress
from pathlib import Path

from rolecall.client.session import Session
from rolecall.errors import InputError, UnknownJob
from rolecall.files.copied_changes import read_changes
from rolecall.files.git import GitError
from rolecall.files.history import History
from rolecall.files.patches import Patch, make_branch
from rolecall.files.snapshots import is_url
from rolecall.paths import expanded
from rolecall.protocol.jobs import JobRecord
from rolecall.text import one_line

log = logging.getLogger("rolecall")


def patch_of(session: Session, job: JobRecord) -> Patch | None:
    return Patch(History.of_job(job, session.services.store.blobs), job.files) if job.files else None


def apply(session: Session, job: JobRecord, repo: str | Path | None, with_uncommitted: bool) -> str:
    if not job.ended:
        raise InputError(f"Job {job.id} has not ended. Wait for it with `rolecall wait {job.id}`.")
    if not job.files:
        raise InputError(f"Job {job.id} changed no files.")
    target = repo or job.spec.repo
    if not target or is_url(str(target)):
        raise InputError(f"Job {job.id} did not start from a folder. Name a checkout with --repo.")
    commits = [commit for each in line_of(session, job) for commit in commits_of(session, each)]
    branch = f"rolecall/{job.id}"
    try:
        left_off = make_branch(expanded(target), branch, job.spec.head, commits, with_uncommitted)
    except GitError as error:
        raise InputError(f"Cannot make the branch {branch} in {target}: {error}") from None
    if left_off:
        log.warning(
            "The job ran with uncommitted work that is not on the branch: %s."
            " --with-uncommitted takes it along.",
            one_line(", ".join(left_off), 300),
        )
    return branch


def line_of(session: Session, job: JobRecord) -> list[JobRecord]:
    """Returns the jobs whose files this one started from, the earliest first, and then the job itself."""
    line = [job]
    with suppress(UnknownJob):  # pruning takes from a line only the jobs before its first change
        while (spec := line[0].spec).after and spec.past and spec.past.gave_files:
            line.insert(0, session.record(spec.after))
    return line


def commits_of(session: Session, job: JobRecord) -> list[tuple[Patch, str]]:
    """Returns the job's change with its message. A job of `land` has one for each job that it landed."""
    if not (job.spec.sources and job.landing):
        return [(patch, commit_message(job))] if (patch := patch_of(session, job)) else []
    blobs, commits, since = session.services.store.blobs, [], None
    history, changes = History.of_job(job, blobs), read_changes(job.spec.sources, blobs)
    for each in job.landing.landed:
        commits.append((Patch(history, each.commit, since), changes[each.job].commit_message))
        since = each.commit
    return commits


def commit_message(job: JobRecord) -> str:
    goal, run = job.spec.goal, job.check.run if job.check else None
    subject = one_line(goal.partition("\n")[0].partition(". ")[0].rstrip("."), 72)
    body = [] if subject == goal.rstrip(".") else [one_line(goal, 1000)]
    body += (job.answer or "").split("\n\n")[:5]
    wrapped = ["\n".join(textwrap.fill(line, 72) for line in paragraph.splitlines()) for paragraph in body]
    trailers = [f"Tests: {one_line(run.command)} ({run})"] if run else []
    trailers.append(f"Rolecall-Job: {job.id} ({job.state}, {job.label})")
    return "\n\n".join(filter(None, [subject, *wrapped, "\n".join(trailers)])).replace("\0", "")
