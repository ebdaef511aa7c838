"""`--pr`: pushes the job's change and opens its pull request. The forge's token stays in this process."""

import time

from rolecall.client.pull_requests import ci_files_in, deliver
from rolecall.errors import InputError, JobFailed
from rolecall.forges.interface import ForgeAway
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.task_results import DeliverResult
from rolecall.protocol.tasks import DeliverTask
from rolecall.runtime.context import TaskContext
from rolecall.store.connection import patiently

LONGEST_PAUSE = 60


def run(context: TaskContext, task: DeliverTask) -> DeliverResult:
    stored = patiently(lambda: context.store.jobs.get(context.job_id))
    job = stored.job
    give_up_at, pause = time.monotonic() + context.settings.outage_seconds, 1.0
    try:
        _check_ci_files(context, job)
        while True:
            try:
                link = deliver(context.store, context.settings, stored)
                return DeliverResult(
                    summary=f"{'Draft pull request' if link.draft else 'Pull request'}: {link.url}"
                )
            except ForgeAway as error:
                if time.monotonic() + error.retry_after > give_up_at:
                    raise
                context.attempt.note("wait", reason=str(error))
                context.attempt.checkpoint()
                context.attempt.sleep(max(pause, error.retry_after))
                pause = min(pause * 2, LONGEST_PAUSE)
    except (InputError, ForgeAway) as error:
        advice = f"The change is kept, and `rolecall pr {job.id}` tries again."
        raise JobFailed(" ".join(filter(None, [(job.outcome or job).error, str(error), advice]))) from None


def _check_ci_files(context: TaskContext, job: JobRecord) -> None:
    if not (files := ", ".join(ci_files_in(context.store, job))):
        return
    question = f"Push a change to the CI files {files}? CI will run them. `rolecall diff {job.id}` shows it."
    if job.spec.unattended or context.ask_user("tool", question) is None:
        raise InputError(f"The change to the CI files {files} was not approved, so nothing was pushed.")
