"""Pull requests and watches. The server uses its own token, so the repository has to be an allowed URL."""

from typing import Any, cast

from fastapi import APIRouter
from pydantic import Field, create_model

from rolecall import JobOptions, PullRequestLink, Watch
from rolecall.client.options import Dollars, Name, request_types
from rolecall.client.watches import MAX_DAILY_JOBS, MAX_FOLLOW_UPS
from rolecall_manager.web.bodies import Body
from rolecall_manager.web.jobs import NamedJob
from rolecall_manager.web.state import SLOW, App

routes = APIRouter(prefix="/v1", tags=["forges"], dependencies=SLOW)


class PullRequestOptions(Body):
    approve_ci: bool = Field(default=False, description="Push a change to CI files too.")


class WatchOptions(Body):
    repository: Name
    label: Name
    daily_jobs: int | None = Field(default=None, ge=1, le=MAX_DAILY_JOBS)
    daily_cost: Dollars | None = None
    follow_ups: int | None = Field(default=None, ge=0, le=MAX_FOLLOW_UPS)


_options: dict[str, Any] = {name: (annotation, None) for name, annotation in request_types().items()}
NewWatch = create_model("NewWatch", __base__=WatchOptions, **_options)


@routes.post("/jobs/{job_id}/pr")
def open_pull_request(job: NamedJob, app: App, body: PullRequestOptions | None = None) -> PullRequestLink:
    """Opens or updates the pull request of a job that has ended."""
    app.allowlist.check_delivery(app.client.record(job.id).spec)
    return job.pr(approve_ci=bool(body and body.approve_ci))


@routes.post("/watches", status_code=201)
def add_watch(body: NewWatch, app: App) -> Watch:
    """Makes a pull request of each issue with the label, and answers its reviews and failed checks."""
    given = app.allowlist.options(Body.given(body))
    own = {name: given.pop(name) for name in WatchOptions.model_fields if name in given}
    app.allowlist.check_plan(app.client.prepare("Watch.", cast(JobOptions, given | {"pr": False})).plan)
    given["setup_env"] = ()  # not even those that the settings give to the repository
    return app.client.watches.add(**own, **given)


@routes.get("/watches")
def list_watches(app: App) -> list[Watch]:
    return app.client.watches.all()


@routes.delete("/watches/{name}", status_code=204)
def remove_watch(name: str, app: App) -> None:
    app.client.watches.remove(name)
