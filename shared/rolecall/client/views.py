"""A stored job as users read it."""

from collections.abc import Collection

from rolecall.client import measures
from rolecall.protocol.jobs import ENDED, JobRecord, TaskRecord
from rolecall.protocol.roles import MANAGER
from rolecall.protocol.task_results import GateResult, ReviewResult, data_of
from rolecall.protocol.views import Awaited, Result, TaskResult
from rolecall.store.jobs import StoredJob
from rolecall.text import one_line

_EDITED = "You edited the planner's plan, and yours is the one that ran."


def result_of(stored: StoredJob, served_roles: Collection[str], output: object = None) -> Result:
    job, spec = stored.job, stored.job.spec
    is_untouched = job.state in ("planning", "running") and not stored.attempts
    planned = planner.latest if (planner := job.find("plan")) else None
    return Result(
        id=job.id,
        key=spec.key,
        batch=spec.batch,
        state="queued" if is_untouched else job.state,
        goal=spec.goal,
        answer=job.answer,
        verified=job.verified,
        error=job.error,
        created=job.created,
        ended=job.ended,
        findings=tuple(job.findings),
        usage=stored.usage,
        tasks=tuple(_task(stored, task) for task in job.tasks.values() if task.role != MANAGER),
        model=spec.model,
        mode=spec.mode,
        repo=spec.repo,
        budget=spec.budget,
        changed_files=job.files is not None,
        tests_before=job.baseline,
        tests_after=job.check,
        plan_reason=planned and (_EDITED if job.submission.plan else planned.summary),
        remarks=tuple(job.remarks),
        waiting_for=awaited_by(job),
        notices=() if job.state in ENDED else _notices(stored, served_roles),
        measures=measures.of_job(stored.counts),
        rating=stored.rating,
        issue=spec.issue,
        pull_request=stored.pull_request,
        label=job.label,
        comes_from=spec.sources.jobs if spec.sources else (),
        landed=tuple(each.job for each in job.landing.landed) if job.landing else (),
        left_out=job.landing.left_out if job.landing else (),
        choices=tuple(job.choices),
        unsupported=job.unsupported,
        user=spec.user,
        after=spec.after,
        builds_on_earlier=bool(spec.past and spec.past.gave_files),
        idle_s=round(stored.idle, 3),
        sender=spec.sender,
        output=output,
    )


def awaited_by(job: JobRecord) -> tuple[Awaited, ...]:
    if job.state != "waiting":
        return ()
    if job.proposal:
        return (Awaited(kind="plan", text=f"Plan {job.plans} waits for approval.", plan=job.proposal),)
    return tuple(
        Awaited(kind=task.question.kind, text=task.question.text, task=task.id)
        for task in job.tasks.values()
        if task.question
    )


def _task(stored: StoredJob, task: TaskRecord) -> TaskResult:
    latest = task.latest
    return TaskResult(
        id=task.id,
        role=task.role,
        state="running" if task.state == "queued" and task.id in stored.running else task.state,
        needs=task.needs,
        attempts=stored.attempts.get(task.id, 0),
        instruction=task.definition.instruction,
        round=task.round,
        summary=latest.summary if latest else None,
        verdict=latest.verdict if isinstance(latest, GateResult) else None,
        issues=latest.issues if isinstance(latest, ReviewResult) else (),
        data=data_of(latest),
        error=task.error,
        kind=task.kind,
    )


def _notices(stored: StoredJob, served_roles: Collection[str]) -> tuple[str, ...]:
    if MANAGER not in served_roles:
        return ("Waiting: no manager is running. Start one with `rolecall up` or `rolecall manager`.",)
    if stored.job.spec.after and not stored.job.tasks:
        return (f"Waiting for job {stored.job.spec.after} to end.",)
    wanted = dict.fromkeys(task.role for task in stored.job.tasks.values() if task.state == "queued")
    unserved = (
        f"Waiting: no worker for the role {role} is running."
        f" Start one with `rolecall scale {role}=1` or `rolecall worker {role}`."
        for role in wanted
        if role not in served_roles
    )
    for_the_host = (f"Waiting for {each.resource} on {each.host}." for each in stored.waits)
    troubles = (
        f"{one_line(reason, 600)} The job goes on by itself when it can." for reason in stored.troubles
    )
    return tuple(dict.fromkeys([*unserved, *for_the_host, *troubles]))
