"""What only the dashboard asks for. These routes may change with any release."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from rolecall.model_names import LOCAL
from rolecall.protocol.data import Data
from rolecall_manager.web.history import History, history_of
from rolecall_manager.web.markdown import Element, tree_of
from rolecall_manager.web.orders import Prose
from rolecall_manager.web.site import SLOW, Here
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
def summary(site: Here) -> Summary:
    settings = site.desk.settings
    return Summary(
        jobs=site.store.jobs.count_by_state(),
        roles=list(site.desk.roles()),
        scalable=list(settings.cards()) if site.is_embedded else [],
        model=settings.model or LOCAL,
        folders=list(map(str, site.admission.folders)),
        urls=list(site.admission.urls),
    )


@routes.get("/history")
def history(site: Here, seconds: Annotated[int, Query(ge=60, le=24 * 3600)] = 900) -> History:
    return history_of(site.store.totals.samples(seconds), site.store.connection.now(), seconds)


@routes.get("/jobs/{job_id}/transcript")
def transcript(
    job_id: str, site: Here, task: str, number: Annotated[int, Query(alias="round", ge=1, le=10**6)] = 1
) -> Transcript:
    if not (found := site.desk.job(job_id).tasks.get(task)):
        raise HTTPException(404, f"Job {job_id} has no task {task!r}.")
    return transcript_of(site.store.jobs.journal(job_id, task, number), found.definition)


@routes.post("/markdown", dependencies=SLOW)
def markdown(prose: Prose) -> Element:
    return tree_of(prose.text)
