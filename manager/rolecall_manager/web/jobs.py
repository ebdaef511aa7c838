"""Submitting jobs, and reading them."""

from typing import Annotated, Any, cast
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import create_model

from rolecall import Job, JobOptions, Result, UnknownJob
from rolecall.client.reports.formats import MEDIA_TYPES, ReportFormat
from rolecall.protocol.data import Data
from rolecall.protocol.jobs import JobState
from rolecall.protocol.views import UNLISTED
from rolecall.text import printable
from rolecall_manager.web.bodies import Body, NewJob
from rolecall_manager.web.state import SLOW, App, AppState

LONGEST_PAGE = 500

_listed: dict[str, Any] = {
    name: (field.annotation, field) for name, field in Result.model_fields.items() if name not in UNLISTED
}
ListedJob = create_model("ListedJob", **_listed)

routes = APIRouter(prefix="/v1/jobs", tags=["jobs"])


class Diff(Data):
    id: str
    diff: str


async def _job(job_id: str, app: App) -> Job:
    return app.client.handle(job_id)


NamedJob = Annotated[Job, Depends(_job)]


@routes.post("", status_code=201, dependencies=SLOW)
def submit(body: NewJob, app: App, response: Response) -> Result:
    """Answers once the job is stored."""
    options = app.allowlist.options(Body.given(body))
    submission = app.client.prepare(options.pop("goal"), cast(JobOptions, options))
    app.allowlist.check_plan(submission.plan)
    check_earlier_jobs(app, submission.spec.after, "after")
    if submission.spec.key and app.client.has_key(submission.spec.key):
        response.headers["idempotent-replayed"] = "true"
    [job] = app.client.send(app.allowlist.confined(submission))
    response.headers["location"] = f"{routes.prefix}/{job.id}"
    return job.status()


@routes.get("", response_model=list[ListedJob])
def list_jobs(
    app: App,
    request: Request,
    response: Response,
    state: JobState | None = None,
    batch: str | None = None,
    q: Annotated[str, Query(max_length=500, description="Words of the id, the key or the goal.")] = "",
    limit: Annotated[int, Query(ge=1, le=LONGEST_PAGE)] = 100,
    cursor: Annotated[int | None, Query(ge=0, lt=2**53, description="From the Link header.")] = None,
) -> list[Result]:
    """Lists jobs, the newest first. While there may be more, the Link header leads to the next page."""
    found, below = app.client.search(q, limit, cursor, state, batch or None)
    if below is not None:
        query = urlencode({**request.query_params, "cursor": below})
        response.headers["link"] = f'<{routes.prefix}?{query}>; rel="next"'
    return found


@routes.get("/{job_id}")
def status(job: NamedJob) -> Result:
    return job.status()


@routes.get("/{job_id}/diff", dependencies=SLOW)
def diff(job: NamedJob) -> Diff:
    """Gives the change as text. Bytes that are not UTF-8 are replaced, so use the patch to apply it."""
    return Diff(id=job.id, diff=job.diff_text())


@routes.get(
    "/{job_id}/patch",
    dependencies=SLOW,
    response_class=Response,
    responses={200: {"content": {"text/x-diff": {}}}},
)
def patch(
    job: NamedJob, whole: Annotated[bool, Query(description="With the changes that it builds on.")] = False
) -> Response:
    """Gives the change, byte for byte, as `git apply` reads it."""
    return Response(job.diff(whole=whole), media_type="text/x-diff")


@routes.get(
    "/{job_id}/report",
    dependencies=SLOW,
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
def report(job: NamedJob, format: ReportFormat = "md") -> Response:
    if format == "md":
        return Response(printable(job.report()), media_type="text/markdown")
    saved = {"content-disposition": f'attachment; filename="report.{format}"'}
    return Response(job.report_file(format), media_type=MEDIA_TYPES[format], headers=saved)


def check_earlier_jobs(app: AppState, after: str | None, field: str) -> None:
    """A job that has not yet taken up from the one before it will take over that one's files too."""
    while after:
        try:
            spec = app.client.record(after).spec
        except UnknownJob as error:
            raise UnknownJob(f"{field}: {error}") from None
        app.allowlist.check_earlier(spec, field)
        after = None if spec.past else spec.after
