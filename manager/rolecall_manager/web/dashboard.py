"""What only the dashboard asks for. These routes may change with any release."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from rolecall.markdown import Element, tree_of
from rolecall.model_names import LOCAL
from rolecall.protocol.data import Data
from rolecall_manager.web.bodies import MarkdownRequest
from rolecall_manager.web.history import History, history_of
from rolecall_manager.web.state import SLOW, App
from rolecall_manager.web.transcripts import Transcript, transcript_of

routes = APIRouter(prefix="/dashboard", tags=["dashboard"])


class Summary(Data):
    jobs: dict[str, int]
    roles: list[str]
    scalable: list[str]
    model: str
    folders: list[str]
    urls: list[str]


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
    )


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
