"""Finds a commit's failures in GitHub's three kinds of CI: Actions, other apps' checks, and statuses."""

from collections.abc import Iterator

from rolecall.forges.api import Api
from rolecall.forges.base import Reply, Text
from rolecall.forges.failures import Rejected
from rolecall.forges.interface import FailedCheck

_FAILED = ("failure", "timed_out", "startup_failure")


class _Run(Reply):
    id: int
    workflow_id: int
    event: str
    name: Text = ""
    conclusion: str | None


class _Step(Reply):
    name: str
    conclusion: str | None


class _Job(_Step):
    id: int
    steps: list[_Step] = []


class _App(Reply):
    slug: str = ""


class _Output(Reply):
    title: Text = ""
    summary: Text = ""


class _CheckRun(Reply):
    id: int
    name: str
    conclusion: str | None
    app: _App | None
    output: _Output


class _Status(Reply):
    context: str
    state: str
    description: Text = ""


def failed(api: Api, repo: str, commit: str) -> Iterator[tuple[FailedCheck, str | None]]:
    """Yields each failure with the path of its log. `repo` is the repository's path in the API."""
    runs = _latest_runs(api, repo, commit)
    for run in runs or ():
        if run.conclusion in _FAILED:
            yield from _failed_jobs(api, repo, run)
    try:
        yield from _failed_check_runs(api, repo, commit, with_actions=runs is None)
    except Rejected as error:
        # A fine-grained token cannot be given access to checks, but it can to Actions.
        if error.status != 403 or runs is None:
            raise
    for status in api.pages(f"{repo}/commits/{commit}/status", _Status, key="statuses"):
        if status.state in ("failure", "error"):
            yield FailedCheck(status.context, status.description), None


def _latest_runs(api: Api, repo: str, commit: str) -> list[_Run] | None:
    """Returns None if the server has no Actions, or the token may not read them."""
    try:
        runs = list(api.pages(f"{repo}/actions/runs", _Run, {"head_sha": commit}, key="workflow_runs"))
    except Rejected as error:
        if error.status not in (403, 404):
            raise
        return None
    return list({(run.workflow_id, run.event): run for run in sorted(runs, key=lambda run: run.id)}.values())


def _failed_jobs(api: Api, repo: str, run: _Run) -> Iterator[tuple[FailedCheck, str | None]]:
    jobs = api.pages(f"{repo}/actions/runs/{run.id}/jobs", _Job, {"filter": "latest"}, key="jobs")
    failures = [job for job in jobs if job.conclusion in _FAILED]
    for job in failures:
        steps = ", ".join(step.name for step in job.steps if step.conclusion in _FAILED)
        description = f"Failed at: {steps}" if steps else str(job.conclusion)
        yield FailedCheck(f"{run.name} / {job.name}", description), f"{repo}/actions/jobs/{job.id}/logs"
    if not failures:
        yield FailedCheck(run.name, str(run.conclusion)), None


def _failed_check_runs(
    api: Api, repo: str, commit: str, with_actions: bool
) -> Iterator[tuple[FailedCheck, None]]:
    """GitHub gives the latest run within each suite, and a commit may have several suites of one app."""
    runs = api.pages(f"{repo}/commits/{commit}/check-runs", _CheckRun, {"filter": "latest"}, key="check_runs")
    latest = {(run.app, run.name): run for run in sorted(runs, key=lambda run: run.id)}
    for run in latest.values():
        if run.conclusion in _FAILED and (with_actions or run.app != _App(slug="github-actions")):
            yield FailedCheck(run.name, run.output.title, run.output.summary), None
