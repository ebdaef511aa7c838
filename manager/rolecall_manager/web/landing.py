"""Refreshing and landing changes. Each route answers with a new job, once that is stored."""

from collections.abc import Sequence

from fastapi import APIRouter, Response
from pydantic import Field

from rolecall import Job, Result
from rolecall.client.options import Name
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.landing import MAX_LANDED_JOBS
from rolecall_manager.web.bodies import Body
from rolecall_manager.web.jobs import NamedJob
from rolecall_manager.web.state import SLOW, App, AppState

routes = APIRouter(prefix="/v1", tags=["landing"], dependencies=SLOW)


class RefreshRequest(Body):
    repo: Name | None = Field(default=None, description="The repository. By default, the jobs' own.")


class LandRequest(RefreshRequest):
    jobs: list[Name] = Field(default=[], max_length=MAX_LANDED_JOBS)
    batch: Name | None = None
    green: bool = Field(default=False, description="Also take the changes that only keep the tests green.")


@routes.post("/jobs/{job_id}/refresh", status_code=201)
def refresh(job: NamedJob, app: App, response: Response, body: RefreshRequest | None = None) -> Result:
    """Moves the job's change onto the repository as it is now, and verifies it again."""
    record = app.client.record(job.id)
    repo = _allowed_repo(app, [record], body or RefreshRequest())
    return _created(app.client.refresh_confined(record, repo, app.allowlist.confined), response)


@routes.post("/land", status_code=201)
def land(body: LandRequest, app: App, response: Response) -> Result:
    """Combines the verified changes that pass together, of some `jobs` or of a `batch`."""
    jobs = app.client.records(body.jobs, body.batch)
    repo = _allowed_repo(app, jobs, body)
    return _created(app.client.land_confined(jobs, repo, body.green, app.allowlist.confined), response)


def _allowed_repo(app: AppState, jobs: Sequence[JobRecord], body: RefreshRequest) -> str | None:
    """The new job reads the earlier jobs' repository again, and runs their setup."""
    for job in jobs:
        app.allowlist.check_earlier(job.spec, field=job.id)
    return None if body.repo is None else str(app.allowlist.options({"repo": body.repo})["repo"])


def _created(job: Job, response: Response) -> Result:
    response.headers["location"] = f"/v1/jobs/{job.id}"
    return job.status()
