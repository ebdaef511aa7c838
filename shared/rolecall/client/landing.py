"""`refresh` and `land`: each submits a new job with the present files and earlier jobs' changes."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from rolecall.client import branches, users
from rolecall.client.commit_messages import message_of
from rolecall.client.session import Session
from rolecall.client.submissions import subfolder_to_send
from rolecall.client.targets import target_of
from rolecall.client.telling import check_has_agents
from rolecall.client.uploads import store_jobs, with_uploads
from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.files.copied_changes import copy_commits, store_changes
from rolecall.files.snapshots import check_exists, is_url, origin_of
from rolecall.forges import forge_settings_for
from rolecall.protocol.evidence import Check
from rolecall.protocol.job_spec import MAX_CHECKS, JobSpec, Submission, Target, Testing
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.landing import MAX_LANDED_JOBS, Change, LeftOut, Sources
from rolecall.store.jobs import PAGE
from rolecall.text import clip, counted, one_line

ANSWER_CHARACTERS = 8000
REASONS_SHOWN = 10

Confine = Callable[[Submission], Submission]
"""This takes from a new job what its sender may not have, before any file is read."""


def named_jobs(session: Session, ids: Sequence[str], batch: str | None) -> list[JobRecord]:
    """Returns the jobs in the order given, or those of a batch in the order of its rows."""
    if bool(ids) == bool(batch):
        raise InputError("Name some jobs, or a batch.")
    if batch:
        stored = session.services.store.jobs.newest_first(PAGE, None, batch)
        jobs = [each.job for each in islice(stored, MAX_LANDED_JOBS + 1)][::-1]
    else:
        jobs = [session.record(name) for name in islice(dict.fromkeys(ids), MAX_LANDED_JOBS + 1)]
    if not jobs:
        raise InputError(f"There is no batch {batch!r}.")
    if len(jobs) > MAX_LANDED_JOBS:
        raise InputError(f"At most {MAX_LANDED_JOBS} jobs can be landed together. Name fewer of them.")
    return jobs


def refresh(session: Session, job: JobRecord, repo: str | Path | None, confine: Confine | None = None) -> str:
    """Submits the job that moves this one's change onto the present files, and returns its id."""
    if not job.ended:
        raise InputError(f"Job {job.id} has not ended. Wait for it with `rolecall wait {job.id}`.")
    if not job.files:
        raise InputError(f"Job {job.id} changed no files, so there is nothing to refresh.")
    testing = job.spec.testing
    if job.spec.is_landing and job.check:  # its checks came with its changes
        testing = testing.but(checks=tuple(run.command for run in job.check.checks)[:MAX_CHECKS])
    spec = job.spec.but(
        testing=testing,
        after=None,
        past=job.spec.past and job.spec.past.but(gave_files=False, first_snapshot=None),
        key=None,
        batch=None,
        remarks=(),
        budget=job.spec.budget.but(batch_max_cost=None),
    )
    submission = _on_the_present_files(session, job.submission.but(spec=spec), [job], repo, confine)
    return _submit(session, submission, "refresh", [job], [job])


def land(
    session: Session,
    jobs: Sequence[JobRecord],
    repo: str | Path | None,
    green: bool,
    confine: Confine | None = None,
) -> str:
    """Submits the job that combines the changes that pass together, and returns its id."""
    labels = ("verified", "green") if green else ("verified",)
    chosen = [job for job in jobs if job.label in labels and job.files]
    if not chosen:
        reasons = (f"{job.id}: {_not_chosen(job).cause}" for job in jobs[:REASONS_SHOWN])
        raise InputError("\n  ".join([f"No job has a {' or '.join(labels)} change to land.", *reasons]))
    first = chosen[0]
    spec = JobSpec(
        goal=first.spec.goal if len(chosen) == 1 else f"Land the changes of {counted(len(chosen), 'job')}",
        model=first.spec.model,
        user=users.of_a_landing(job.spec for job in jobs),
        testing=_testing_for(chosen),
        unattended=all(job.spec.unattended for job in chosen),
        priority=max(job.spec.priority for job in chosen),
        issue=first.spec.issue if len(chosen) == 1 else None,
    )
    submission = _on_the_present_files(session, first.submission.but(spec=spec), chosen, repo, confine)
    return _submit(session, submission, "land", jobs, chosen)


def check_retry(job: JobRecord, feedback: str | None, testing: Testing) -> None:
    """Refuses the changes that a retry of a landing could not act on."""
    if feedback:
        check_has_agents(job)
    own = job.spec.testing
    if (testing.test, testing.checks, testing.allow_test_edits) != (
        own.test,
        own.checks,
        own.allow_test_edits,
    ):
        raise InputError(
            f"Job {job.id} tests each change as that change's own job did."
            " Retry those jobs with the new option, and land again."
        )


def _on_the_present_files(
    session: Session,
    submission: Submission,
    earlier: Sequence[JobRecord],
    named_repo: str | Path | None,
    confine: Confine | None,
) -> Submission:
    """Takes a new snapshot for a job that makes no plan, remembers nothing and opens no pull request."""
    spec, repo = submission.spec, _repository_of(earlier, named_repo)
    check_exists(repo)
    # The documents and the issue are kept as they were read, so they are hidden from the upload.
    fresh = spec.but(
        repo=repo,
        subfolder=subfolder_to_send(repo, session.settings),
        target=_target_for(repo, earlier, session.settings),
        docs=(),
        issue=None,
        memory=False,
        approve=False,
        pr=False,
    )
    submission = submission.but(spec=fresh, plan=None)
    [submission] = with_uploads(session.services, [confine(submission) if confine else submission])
    return submission.but(spec=submission.spec.but(docs=spec.docs, issue=spec.issue))


def _target_for(repo: str, earlier: Sequence[JobRecord], settings: Settings) -> Target | None:
    """Returns where `pr` would go, which also gives a clone its token. It is never an open pull request."""
    own = (job.spec.target for job in earlier if job.spec.repo == origin_of(repo))
    remote = next((target.repository for target in own if target), None)
    is_on_a_forge = remote or (is_url(repo) and forge_settings_for(repo, settings))
    return target_of(repo, settings, to_push=False, fallback=remote) if is_on_a_forge else None


def _submit(
    session: Session,
    submission: Submission,
    action: Literal["refresh", "land"],
    named: Sequence[JobRecord],
    chosen: Sequence[JobRecord],
) -> str:
    blobs = session.services.store.blobs
    assert submission.spec.snapshot
    jobs: dict[str, JobRecord] = {}
    builds_on: dict[str, tuple[str, ...]] = {}
    for job in chosen:
        line = [each for each in branches.line_of(session.services.store, job) if each.files]
        jobs |= {each.id: each for each in line}
        builds_on |= {each.id: tuple(other.id for other in line[:place]) for place, each in enumerate(line)}
    pack, commits = copy_commits(list(jobs.values()), submission.spec.snapshot, blobs)
    chosen_ids = {job.id for job in chosen}
    changes = [_change_of(job, commits[job.id], builds_on[job.id], chosen_ids) for job in jobs.values()]
    sources = Sources(
        action=action,
        jobs=tuple(job.id for job in named),
        manifest=store_changes(changes, blobs),
        pack=pack,
        left_out=tuple(_not_chosen(job) for job in named if job.id not in chosen_ids),
    )
    session.ensure_team()
    return store_jobs(session.services, [submission.but(spec=submission.spec.but(sources=sources))])[0]


def _change_of(
    job: JobRecord, commits: tuple[str, str], builds_on: tuple[str, ...], chosen: Collection[str]
) -> Change:
    return Change(
        job=job.id,
        goal=one_line(job.spec.goal, 72),
        old=commits[0],
        new=commits[1],
        builds_on=builds_on,
        is_chosen=job.id in chosen,
        issue=job.spec.issue,
        answer=clip(job.answer or "", ANSWER_CHARACTERS),
        commit_message=message_of(job),
        check=job.check or Check(),
    )


def _repository_of(jobs: Sequence[JobRecord], named: str | Path | None) -> str:
    if named:
        return str(named)
    first = jobs[0]
    for job in jobs:
        if not job.spec.repo:
            raise InputError(f"Job {job.id} did not start from a repository. Name one with --repo.")
        if job.spec.repo.removesuffix(".git") != str(first.spec.repo).removesuffix(".git"):
            raise InputError(
                f"Job {first.id} is for {first.spec.repo}, and job {job.id} for {job.spec.repo}."
                " Land each repository's jobs by themselves, or name one repository with --repo."
            )
    return str(first.spec.repo)


def _testing_for(jobs: Sequence[JobRecord]) -> Testing:
    """Returns what lets every job's tests run. Each job's own commands go with its change."""
    testings = [job.spec.testing for job in jobs]
    setups = list(dict.fromkeys(each.setup for each in testings if each.setup))
    commands = Counter(job.check.run.command for job in jobs if job.check and job.check.run)
    # The baseline's command has to run on files that have none of the changes.
    on_own_files = (job for job in jobs if not (job.spec.past and job.spec.past.gave_files))
    usable = [job.check.run.command for job in on_own_files if job.check and job.check.run]
    return Testing(
        test=max(usable, key=commands.__getitem__, default=None),
        setup=" && ".join(f"(\n{setup}\n)" for setup in setups) if setups[1:] else next(iter(setups), None),
        setup_env=tuple(dict.fromkeys(name for each in testings for name in each.setup_env)),
        allow_installs=all(each.allow_installs for each in testings),
        network=any(each.network for each in testings),
        timeout=max(each.timeout for each in testings),
        tolerate_failing=any(each.tolerate_failing for each in testings),
    )


def _not_chosen(job: JobRecord) -> LeftOut:
    if job.state == "succeeded" and not job.files:
        return LeftOut(job=job.id, reason="no_change", cause="It changed no files.")
    causes = {
        "succeeded": "Its change is unverified.",
        "failed": "It failed.",
        "cancelled": "It was cancelled.",
    }
    green = "Its change only keeps the tests green, which --green accepts."
    cause = green if job.label == "green" else causes.get(job.state, "It has not ended.")
    return LeftOut(job=job.id, reason="unverified", cause=cause)
