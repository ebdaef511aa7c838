"""`apply`: a job's change as a commit on a branch, after those of the jobs that it continues."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from rolecall.client.commit_messages import message_of
from rolecall.client.session import Session
from rolecall.errors import InputError, UnknownJob
from rolecall.files.cache import scratch_folder
from rolecall.files.copied_changes import read_changes
from rolecall.files.git import GitError, as_text, users_git
from rolecall.files.history import History
from rolecall.files.patches import Patch, extend_branch, make_branch
from rolecall.files.repository import Repository
from rolecall.files.snapshots import is_url
from rolecall.paths import expanded
from rolecall.protocol.jobs import JobRecord
from rolecall.store import Store
from rolecall.text import counted, one_line

log = logging.getLogger("rolecall")


def patch_of(session: Session, job: JobRecord) -> Patch | None:
    return patch_since(session.services.store, job) if job.files else None


def patch_since(store: Store, job: JobRecord, earlier: str | None = None) -> Patch:
    """Returns the job's change, or with `earlier` only what it has changed since that commit of its own."""
    history = History.of_job(job, store.blobs)
    return Patch(history, job.files or history.base, earlier)


def line_of(store: Store, job: JobRecord) -> list[JobRecord]:
    """Returns the jobs whose files this one builds on, oldest first, and then the job itself."""
    line = [job]
    with suppress(UnknownJob):  # pruning takes from a line only the jobs before its first change
        while (spec := line[0].spec).after and spec.past and spec.past.gave_files:
            line.insert(0, store.jobs.get(spec.after).job)
    return line


def whole_patch(store: Store, job: JobRecord) -> bytes:
    """Returns the job's change together with those that it builds on, as one patch for the repository."""
    first, last = (History.of_job(each, store.blobs) for each in (line_of(store, job)[0], job))
    with scratch_folder() as scratch:
        both = Repository.create(scratch / "git")
        both.borrow_from(first.repository, last.repository)
        return both.diff(first.base, last.fetch(job.files or last.base), "--patch", "--binary")


def commits_of(store: Store, job: JobRecord) -> list[tuple[Patch, str]]:
    """Returns the patch and the message of each commit that a new branch for the job needs."""
    return [commit for each in line_of(store, job) if each.files for commit in _own_commits(store, each)]


def _own_commits(store: Store, job: JobRecord) -> list[tuple[Patch, str]]:
    """A job of `land` has a commit for each job that it landed, and any other job has one."""
    if not (job.spec.sources and job.landing):
        return [(patch_since(store, job), message_of(job))]
    changes = read_changes(job.spec.sources, store.blobs)
    history, commits, since = History.of_job(job, store.blobs), [], None
    for each in job.landing.landed:
        commits.append((Patch(history, each.commit, since), changes[each.job].commit_message))
        since = each.commit
    # By these trailers, a later `apply` or `pr` knows the branch for the landing's own.
    patch, message = commits[-1]
    commits[-1] = patch, f"{message}\nRolecall-Job: {job.id} (landing)\nRolecall-Files: {job.files}"
    return commits


def check_has_change(job: JobRecord) -> None:
    if not job.ended:
        raise InputError(f"Job {job.id} has not ended. Wait for it with `rolecall wait {job.id}`.")
    if not job.files:
        raise InputError(f"Job {job.id} changed no files.")


def apply(session: Session, job: JobRecord, repo: str | Path | None, with_uncommitted: bool) -> str:
    check_has_change(job)
    target = repo or job.spec.repo
    if not target or is_url(str(target)):
        raise InputError(f"Job {job.id} did not start from a folder. Name a checkout with --repo.")
    store, checkout, branch = session.services.store, expanded(target), f"rolecall/{job.id}"
    try:
        earlier = files_on(checkout, branch, job) if checkout.is_dir() else None
        if earlier and earlier != job.files:
            add_revision(store, job, checkout, branch, earlier)
        elif left_off := make_branch(
            checkout,
            branch,
            job.spec.head,
            commits_of(store, job),
            with_uncommitted,
            line_of(store, job)[0].spec.left_out,
        ):
            log.warning(
                "The job ran with uncommitted work that is not on the branch: %s."
                " --with-uncommitted takes it along.",
                one_line(", ".join(left_off), 300),
            )
        _warn_if_moved(job, checkout)
    except GitError as error:
        raise InputError(f"Cannot make the branch {branch} in {target}: {error}") from None
    return branch


def files_on(checkout: Path, branch: str, job: JobRecord) -> str | None:
    """Returns which of the job's results was last committed to the branch, going by the trailers."""
    search = ("log", "-1", "--format=%B", f"--grep=^Rolecall-Job: {job.id} ", f"refs/heads/{branch}", "--")
    message = as_text(users_git(checkout, *search, allow=(0, 128)))
    found = re.findall(r"^Rolecall-Files: ([0-9a-f]{40})$", message, re.MULTILINE)
    return found[-1] if found else None


def add_revision(store: Store, job: JobRecord, checkout: Path, branch: str, earlier: str) -> None:
    """Commits what a retry changed, on top of whatever is on the branch."""
    extend_branch(checkout, branch, patch_since(store, job, earlier), message_of(job, is_revision=True))


def _warn_if_moved(job: JobRecord, checkout: Path) -> None:
    if not job.spec.head:
        return
    ahead = as_text(users_git(checkout, "rev-list", "--count", f"{job.spec.head}..HEAD", allow=(0, 128)))
    if ahead != "0":
        log.warning(
            "The base has moved%s since job %s started, and the change was not tested on the present head."
            " `rolecall refresh %s` does that.",
            f" by {counted(int(ahead), 'commit')}" if ahead else "",
            job.id,
            job.id,
        )
