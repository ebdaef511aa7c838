"""Finds where a job's pull request would go, and fills in a job that comes from an issue."""

from pathlib import Path

from rolecall.client.issue_goals import goal_of_issue
from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.files.remotes import upstream_of
from rolecall.files.snapshots import is_url
from rolecall.forges import forge_settings_for, open_forge, split_issue_url
from rolecall.forges.interface import Forge, RepositoryInfo
from rolecall.forges.threads import Discussion
from rolecall.paths import expanded
from rolecall.protocol.job_spec import JobSpec, Target


def with_issue(spec: JobSpec, settings: Settings) -> JobSpec:
    """Reads the issue into the goal. A goal of the user's own is added to it."""
    repository, number = split_issue_url(spec.issue or "")
    forge = open_forge(repository, settings)
    issue = forge.issue(number)
    addition = "" if spec.goal == spec.issue else spec.goal
    goal = goal_of_issue(forge, issue, Discussion(forge, issue).by_people(), addition)
    repo = spec.repo or f"{forge.url}.git"
    return spec.but(
        goal=goal, issue=issue.url, repo=repo, target=target_of(repo, settings, spec.pr, forge.url)
    )


def target_of(
    repo: str | None, settings: Settings, to_push: bool = True, fallback: str | None = None
) -> Target:
    """For a checkout, the base is the branch that it follows, and otherwise the default branch.

    The `fallback` stands in for a repository that is on none of the forges in the settings.
    """
    if not repo:
        raise InputError("A pull request needs a repository. Name one with --repo or --issue.")
    url, base, folder = (repo, None, "") if is_url(repo) else _upstream(expanded(repo))
    if fallback and not (url and forge_settings_for(url, settings)):
        url = fallback
    if not url:
        raise InputError(
            f"{repo} has no remote to open a pull request on. Add one with `git remote add origin URL`."
        )
    forge = open_forge(url, settings)
    info = checked_for_pushing(forge) if to_push else forge.info()
    return Target(repository=forge.url, base=base or info.default_branch, folder=folder)


def checked_for_pushing(forge: Forge) -> RepositoryInfo:
    info = forge.info()
    if info.is_archived:
        raise InputError(f"{forge.url} is archived, and takes no pull requests. Unarchive it first.")
    if not info.can_push:
        raise InputError(f"The token's account may not push to {forge.url}. Give it write access there.")
    return info


def _upstream(folder: Path) -> tuple[str | None, str | None, str]:
    if not folder.is_dir():
        raise InputError(f"The checkout {folder} is not on this machine, so its remote is unknown.")
    return upstream_of(folder)
