"""Acting on a job. Each route answers with the job once a manager has acted."""

from fastapi import APIRouter, HTTPException

from rolecall import Job, Result
from rolecall.client.plan_files import read_plan
from rolecall_manager.web.jobs import NamedJob
from rolecall_manager.web.orders import Answer, Approval, Decision, Opinion, RetryRequest
from rolecall_manager.web.site import SLOW, Here

routes = APIRouter(prefix="/v1/jobs/{job_id}", tags=["steering"], dependencies=SLOW)


@routes.post("/cancel")
def cancel(job: NamedJob) -> Result:
    return job.cancel()


@routes.post("/retry")
def retry(job: NamedJob, order: RetryRequest | None = None) -> Result:
    """Goes on with a job that has ended, and keeps its finished work. A budget is the new total."""
    return job.retry(**order.given() if order else {})


@routes.post("/approve")
def approve(job: NamedJob, site: Here, order: Approval | None = None) -> Result:
    """Accepts the plan or the tool call that waits. A `plan` runs in place of the proposed one."""
    _check_subject(job, order)
    if not order or order.plan is None:
        return job.approve()
    stored = site.desk.job(job.id)
    site.admission.check_plan(read_plan(order.plan, stored.submission.roles, dict.fromkeys(stored.tasks, ())))
    return job.approve(order.plan)


@routes.post("/reject")
def reject(job: NamedJob, order: Decision | None = None) -> Result:
    """A rejected plan cancels the job. After a rejected tool call or question, the agent goes on."""
    _check_subject(job, order)
    return job.reject()


@routes.post("/answer")
def answer(job: NamedJob, order: Answer) -> Result:
    _check_subject(job, order)
    return job.answer(order.text)


@routes.post("/rate")
def rate(job: NamedJob, order: Opinion) -> Result:
    return job.rate(order.rating)


def _check_subject(job: Job, order: Decision | None) -> None:
    """A page that has fallen behind must not approve a tool call that its reader has never seen."""
    if order and order.about is not None:
        waiting = job.status().waiting_for
        if not waiting or waiting[0].text != order.about:
            raise HTTPException(409, "about: the job no longer waits for that. Look at it again.")
