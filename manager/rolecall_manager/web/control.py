"""Acting on a job. Each route answers with the job once a manager has acted."""

from fastapi import APIRouter, HTTPException

from rolecall import Job, Result
from rolecall.client.options import TESTING_OPTIONS
from rolecall.client.plan_files import read_plan
from rolecall_manager.web.bodies import (
    Answer,
    Approval,
    Body,
    Decision,
    RatingRequest,
    RetryRequest,
    TellRequest,
)
from rolecall_manager.web.jobs import NamedJob, check_earlier_jobs
from rolecall_manager.web.state import SLOW, App

routes = APIRouter(prefix="/v1/jobs/{job_id}", tags=["steering"], dependencies=SLOW)


@routes.post("/cancel")
def cancel(job: NamedJob) -> Result:
    return job.cancel()


@routes.post("/tell")
def tell(job: NamedJob, body: TellRequest) -> Result:
    """Says something to a job that has not ended. Its agents get it at their next step."""
    return job.tell(body.text, body.key)


@routes.post("/retry")
def retry(job: NamedJob, app: App, body: RetryRequest | None = None) -> Result:
    """Goes on with a job that has ended, and keeps its finished work. A budget is the new total."""
    given = Body.given(body) if body else {}
    if changed := [name for name in TESTING_OPTIONS if name in given]:
        app.allowlist.options(given)
        check_earlier_jobs(app, job.id, changed[0])
    return job.retry(**given)


@routes.post("/approve")
def approve(job: NamedJob, app: App, body: Approval | None = None) -> Result:
    """Accepts the plan or the tool call that waits. A `plan` runs in place of the proposed one."""
    _check_subject(job, body)
    if not body or body.plan is None:
        return job.approve()
    stored = app.client.record(job.id)
    app.allowlist.check_plan(read_plan(body.plan, stored.submission.roles, dict.fromkeys(stored.tasks, ())))
    return job.approve(body.plan)


@routes.post("/reject")
def reject(job: NamedJob, body: Decision | None = None) -> Result:
    """A rejected plan cancels the job. After a rejected tool call or question, the agent goes on."""
    _check_subject(job, body)
    return job.reject()


@routes.post("/answer")
def answer(job: NamedJob, body: Answer) -> Result:
    _check_subject(job, body)
    return job.answer(body.text)


@routes.post("/rate")
def rate(job: NamedJob, body: RatingRequest) -> Result:
    return job.rate(body.rating)


def _check_subject(job: Job, body: Decision | None) -> None:
    """A page that has fallen behind must not approve a tool call that its reader has never seen."""
    if body and body.about is not None:
        waiting = job.status().waiting_for
        if not waiting or waiting[0].text != body.about:
            raise HTTPException(409, "about: the job no longer waits for that. Look at it again.")
