"""What only the dashboard asks for. These routes may change with any release."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from rolecall import Result
from rolecall.client.backlogs import Backlog, BatchSummary
from rolecall.markdown import Element, tree_of
from rolecall.model_names import LOCAL
from rolecall.protocol.data import Data
from rolecall_manager.web.bodies import MarkdownRequest
from rolecall_manager.web.history import History, history_of
from rolecall_manager.web.jobs import ListedJob
from rolecall_manager.web.state import SLOW, App
from rolecall_manager.web.transcripts import Transcript, transcript_of

routes = APIRouter(prefix="/dashboard", tags=["dashboard"])
Words = Annotated[str, Query(max_length=500)]


class Summary(Data):
    jobs: dict[str, int]
    roles: list[str]
    scalable: list[str]
    model: str
    folders: list[str]
    urls: list[str]
    has_forges: bool


@routes.get("/summary")
def summary(app: App) -> Summary:
    settings = app.client.settings
    return Summary(
        jobs=app.client.cluster.jobs_by_state(),
        roles=list(app.client.cluster.roles()),
        scalable=list(settings.cards()) if app.client.cluster.is_embedded else [],
        model=settings.model or LOCAL,
        folders=list(map(str, app.allowlist.folders)),
        urls=list(app.allowlist.urls),
        has_forges=bool(settings.forges),
    )


@routes.get("/counts")
def counts(app: App, q: Words = "", batch: str | None = None) -> dict[str, int]:
    """Counts by state the jobs that the same search lists."""
    return app.client.backlogs.counts(batch or None, q)


@routes.get("/waiting", response_model=list[ListedJob])
def waiting(app: App) -> list[Result]:
    return app.client.longest_waiting(5)


@routes.get("/batches")
def batches(app: App, q: Words = "", limit: Annotated[int, Query(ge=1, le=100)] = 50) -> list[BatchSummary]:
    return app.client.backlogs.batches(q.strip(), limit)


@routes.get("/batches/{batch}")
def batch_jobs(batch: str, app: App) -> Backlog:
    return app.client.backlogs.of_batch(batch)


@routes.get("/watches/{name}")
def watch_jobs(name: str, app: App, days: Annotated[int, Query(ge=1, le=366)] = 7) -> Backlog:
    return app.client.backlogs.of_watch(name, days)


@routes.get("/history")
def history(app: App, seconds: Annotated[int, Query(ge=60, le=24 * 3600)] = 900) -> History:
    return history_of(app.client.cluster.samples(seconds), app.client.cluster.now(), seconds)


@routes.get("/jobs/{job_id}/transcript")
def transcript(
    job_id: str, app: App, task: str, number: Annotated[int, Query(alias="round", ge=1, le=10**6)] = 1
) -> Transcript:
    if not (found := app.client.record(job_id).tasks.get(task)):
        raise HTTPException(404, f"Job {job_id} has no task {task!r}.")
    return transcript_of(app.client.journal(job_id, task, number), found.definition)


@routes.post("/markdown", dependencies=SLOW)
def markdown(body: MarkdownRequest) -> Element:
    return tree_of(body.text)
