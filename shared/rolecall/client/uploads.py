"""Storing jobs with all that they refer to, so that no worker needs the submitter's disk."""

import logging
import secrets
from collections.abc import Sequence
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

from rolecall.client import users
from rolecall.client.senders import sender
from rolecall.client.targets import target_of, with_issue
from rolecall.config import cache_folder
from rolecall.disk import naming_a_full_disk, require_room
from rolecall.files.cache import trim_when_due
from rolecall.files.snapshots import Snapshot, is_url, take_snapshot, take_surroundings, without_credentials
from rolecall.forges import open_forge
from rolecall.protocol.job_spec import Submission, Target
from rolecall.services import Services

TRIM_OVERDUE_SECONDS = 60

log = logging.getLogger("rolecall")


def with_uploads(services: Services, submissions: Sequence[Submission]) -> list[Submission]:
    """Reads each repository and each set of documents once, however many of the jobs name it."""
    store, settings, row_keys = services.store, services.settings, _followed_rows(submissions)

    @cache
    def snapshot_of(repo: str, target: Target | None) -> Snapshot:
        branch, credentials = None, None
        if target and is_url(repo):
            branch, credentials = target.branch, open_forge(target.repository, settings).git_environment()
        return take_snapshot(
            repo, store.blobs, settings.private_paths(), settings.history_commits, branch, credentials
        )

    @cache
    def target_for(repo: str) -> Target:
        return target_of(repo, settings)

    @cache
    def surroundings_of(folder: str, subfolder: str) -> str | None:
        return take_surroundings(Path(folder), subfolder, store.blobs, settings.private_paths())

    @cache
    def documents_of(sources: tuple[str, ...]) -> tuple[str, list[str]]:
        from rolecall.documents import take_documents

        return take_documents(sources, store.blobs, settings.fetch_allow)

    def complete(submission: Submission) -> Submission:
        spec = submission.spec
        if spec.after and spec.after not in row_keys:
            store.jobs.get(spec.after)
        if spec.issue and not spec.target:
            spec = with_issue(spec, settings)
        if spec.pr and spec.repo and not spec.target:
            spec = spec.but(target=target_for(spec.repo))
        if spec.repo:
            snapshot = snapshot_of(spec.repo, spec.target)
            spec = spec.but(
                repo=snapshot.origin, snapshot=snapshot.commit, head=snapshot.head, git_log=snapshot.git_log
            )
            around = surroundings_of(snapshot.origin, spec.subfolder) if spec.subfolder else None
            spec = spec.but(
                left_out=snapshot.left_out, surroundings=around, subfolder=around and spec.subfolder
            )
        if spec.docs:
            manifest, skipped = documents_of(spec.docs)
            spec = spec.but(
                docs=tuple(map(without_credentials, spec.docs)), documents=manifest, remarks=tuple(skipped)
            )
        return submission if spec is submission.spec else submission.but(spec=spec)

    if not settings.redis_url:  # the embedded Redis stops if it cannot write a job to its disk
        require_room(settings.home)
    with naming_a_full_disk(cache_folder()):
        completed = [complete(submission) for submission in submissions]
    if any(each.spec.snapshot for each in completed):  # a host that only submits has no worker to do this
        trim_when_due(settings.cache_size, TRIM_OVERDUE_SECONDS)
    return completed


def store_jobs(services: Services, submissions: Sequence[Submission]) -> list[str]:
    """Stores all the jobs or none, and returns their ids in order."""
    jobs, followed = {new_id("j"): submission for submission in submissions}, _followed_rows(submissions)
    ids = {each.spec.key: job_id for job_id, each in jobs.items() if each.spec.key in followed}
    known = services.store.jobs.ids_of_keys(list(followed))  # these rows were submitted before
    for job_id, submission in jobs.items():
        if (key := submission.spec.after) and key in followed:
            jobs[job_id] = submission.but(spec=submission.spec.but(after=known.get(key) or ids[key]))
    return services.store.jobs.submit(_with_users(services, jobs))


def _with_users(services: Services, jobs: dict[str, Submission]) -> dict[str, Submission]:
    """Gives each job its sender, and the user of the job that it continues, which may be a later row."""
    store, specs = services.store.jobs, {job_id: each.spec for job_id, each in jobs.items()}
    waiting_for = {job_id: [spec.after] for job_id, spec in specs.items() if spec.after}
    for job_id in TopologicalSorter(waiting_for).static_order():
        if job_id in waiting_for:
            [after] = waiting_for[job_id]
            specs[job_id] = users.continuing(specs[job_id], specs.get(after) or store.get(after).job.spec)
    repeated = store.ids_of_keys([spec.key for spec in specs.values() if spec.key])
    by_key = {each.job.spec.key: each.job.spec for each in store.load(list(repeated.values())).values()}
    for spec in (spec for spec in specs.values() if spec.key):
        users.check_key(spec, earlier := by_key.setdefault(spec.key, spec))
        if earlier.goal != spec.goal and spec.key in repeated and not spec.issue:
            log.warning(
                "The key %r is that of job %s, which has another goal. No new job was made.",
                spec.key,
                repeated[spec.key],
            )
    name = sender()
    return {job_id: each.but(spec=specs[job_id].but(sender=name)) for job_id, each in jobs.items()}


def _followed_rows(submissions: Sequence[Submission]) -> set[str]:
    """Returns the keys of those rows of a batch that other rows name in their `after`."""
    keys = {each.spec.key for each in submissions if each.spec.batch}
    return {each.spec.after for each in submissions if each.spec.after and each.spec.after in keys}


def new_id(letter: str) -> str:
    """Returns an id that starts with a letter, so that no spreadsheet takes it for a number."""
    return f"{letter}{secrets.token_hex(6)}"
