"""Delivers a job's change as a pull request. Doing so again adds only what is missing."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from rolecall.client import branches
from rolecall.client.commit_messages import message_of, subject_of
from rolecall.client.pull_request_text import branch_name, description_of
from rolecall.client.targets import checked_for_pushing, target_of
from rolecall.client.views import result_of
from rolecall.config import Settings, cache_folder
from rolecall.errors import InputError
from rolecall.files.copied_changes import read_changes
from rolecall.files.git import GitError
from rolecall.files.patches import extend_branch, make_branch
from rolecall.files.remotes import ScratchClone
from rolecall.forges import open_forge, split_issue_url
from rolecall.forges.interface import Forge, ForgeAway, PullRequestText
from rolecall.forges.markup import without_references
from rolecall.protocol.job_spec import Target
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.views import PullRequestLink
from rolecall.store import Store
from rolecall.store.jobs import StoredJob
from rolecall.text import one_line

PUSH_TRIES = 3

_CI_FILE = re.compile(
    r"(^|/)(\.(github|gitea|forgejo)/(workflows|actions)(/|$)|\.(circleci|buildkite|woodpecker|gitlab/ci|ci)/"
    r"|[^/]*(\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.cirrus|appveyor|-pipelines)\.ya?ml$|Jenkinsfile[^/]*$)",
    re.IGNORECASE,
)
_OVERTAKEN = re.compile(r"fetch first|non-fast-forward|cannot lock ref|failed to update ref")
_AWAY = re.compile(
    r"error: (5\d\d|429)|Could not resolve|connect to|timed out|too slow|hung up|reset by|Empty reply"
)


def ci_files_in(store: Store, job: JobRecord) -> list[str]:
    """Returns the changed files that CI would run as soon as they are pushed, perhaps with its secrets."""
    changed = (path for patch, _ in branches.commits_of(store, job) for path in patch.paths())
    folder = job.spec.target.folder if job.spec.target else ""
    return sorted({path for path in changed if _CI_FILE.search(folder + path)})


def deliver(store: Store, settings: Settings, stored: StoredJob) -> PullRequestLink:
    """Pushes the change of a job whose work is over, and opens or updates its pull request."""
    job = stored.job.but(**dict(stored.job.outcome or ()))  # an earlier delivery's failure is not the work's
    stored = replace(stored, job=job)
    target = job.spec.target or target_of(job.spec.repo, settings)
    forge = open_forge(target.repository, settings)
    issue = _number_on(forge, job.spec.issue)
    branch = target.branch or branch_name(subject_of(job), issue, job.id)
    if branch in (target.base, checked_for_pushing(forge).default_branch):
        raise InputError(f"{branch} is the base branch, which Rolecall never pushes to.")
    pull = forge.pull_request_from(branch)
    if pull and pull.state != "open":
        raise InputError(f"The pull request {pull.url} is {pull.state}. Reopen it, or submit a new job.")
    _push(store, job, forge, target, branch)
    if pull and target.branch:  # the job answers a review, and the description is the first job's
        pull = forge.make_draft(pull) if job.label == "unverified" else pull
    else:
        text = _text(store, stored, forge)
        pull = (
            forge.update_pull_request(pull, text)
            if pull
            else forge.open_pull_request(branch, target.base, text)
        )
    link = PullRequestLink(url=pull.url, number=pull.number, branch=branch, draft=pull.is_draft)
    store.jobs.link(job.id, link)
    return link


def _number_on(forge: Forge, issue_url: str | None) -> int | None:
    """Returns an issue's number, if it is of this repository."""
    repository, number = split_issue_url(issue_url) if issue_url else ("", None)
    return number if repository.lower() == forge.url.lower() else None


def _issues_of(store: Store, job: JobRecord) -> list[str]:
    """Returns the job's issue, or for a job of `land` the issues of the jobs that it landed."""
    urls = [job.spec.issue]
    if job.spec.sources and job.landing:
        changes = read_changes(job.spec.sources, store.blobs)
        urls += [changes[each.job].issue for each in job.landing.landed]
    return list(dict.fromkeys(filter(None, urls)))


def _text(store: Store, stored: StoredJob, forge: Forge) -> PullRequestText:
    job = stored.job
    summary = "".join(patch.summary() for patch, _ in branches.commits_of(store, job))
    numbers = {url: _number_on(forge, url) for url in _issues_of(store, job)}
    issues = "\n".join(f"Closes #{number}" if number else url for url, number in numbers.items())
    body = f"{issues}\n\n{description_of(result_of(stored, ()), summary)}".strip()
    return PullRequestText(without_references(subject_of(job)), body, is_draft=job.label != "verified")


def _push(store: Store, job: JobRecord, forge: Forge, target: Target, branch: str) -> None:
    """If somebody pushes first, the commit is made again on top of theirs."""
    for tries_left in reversed(range(PUSH_TRIES)):
        with tempfile.TemporaryDirectory(prefix="push-", dir=cache_folder()) as scratch:
            clone = ScratchClone(Path(scratch), f"{forge.url}.git", forge.git_environment())
            try:
                if _commit(store, job, clone, target, branch):
                    clone.push(branch)
                return
            except GitError as error:
                if not (tries_left and _OVERTAKEN.search(str(error))):
                    raise _explained(error, forge, branch, job) from None


def _commit(store: Store, job: JobRecord, clone: ScratchClone, target: Target, branch: str) -> bool:
    """Commits what the remote branch lacks, and returns False if that is nothing."""
    folder = clone.folder / target.folder
    folder.mkdir(parents=True, exist_ok=True)
    if not clone.fetch_branch(branch):
        if target.branch or not job.spec.head:
            raise GitError("the branch that the job started from is not there.")
        clone.fetch_commit(job.spec.head)
        commits = branches.commits_of(store, job)
        make_branch(folder, branch, job.spec.head, commits, with_uncommitted=False, is_public=True)
    elif earlier := branches.files_on(folder, branch, job):
        if earlier == job.files:
            return False
        branches.add_revision(store, job, folder, branch, earlier)
    elif target.branch:
        extend_branch(folder, branch, branches.patch_since(store, job), message_of(job))
    else:
        raise GitError("a branch of that name is there, with none of this job's commits.")
    return True


def _explained(error: GitError, forge: Forge, branch: str, job: JobRecord) -> Exception:
    said = " ".join(line for line in str(error).splitlines() if not line.startswith(("hint:", "To ")))
    failure = f"Cannot push {branch} to {forge.url}: {one_line(said, 400)}"
    if "protected" in said.lower():
        return InputError(f"{failure} Let the token's account push to branches named rolecall/*.")
    if re.search(r"error: 40[13]|Authentication|could not read Username|scope|[Pp]ermission", said):
        return InputError(f"{failure} Give the token the scope to write to the repository.")
    if "does not apply" in said:
        return InputError(
            f"{failure} It builds on uncommitted work, or the branch has moved on. Commit and push that work,"
            f" and open a pull request for the job that `rolecall refresh {job.id}` starts."
        )
    if re.search("not our ref|unadvertised", said):
        return InputError(
            f"{forge.url} lacks the commit {job.spec.head}, which the job started from. Push it first."
        )
    return ForgeAway(failure) if _AWAY.search(said) else InputError(failure)
