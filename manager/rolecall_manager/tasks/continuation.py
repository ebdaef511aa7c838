"""`--after`: a job takes up an earlier one's conversation, files, documents and way of testing."""

import json
from functools import partial

from rolecall.errors import JobFailed, UnknownJob
from rolecall.files.history import History
from rolecall.files.snapshots import upload
from rolecall.models.interface import Call, Reply
from rolecall.prompts import shown_past
from rolecall.protocol.job_spec import Exchange, JobSpec, Past, Testing, snapshot_blob
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.journal import ToolIntent, ToolResult
from rolecall.protocol.task_results import ContinueResult
from rolecall.protocol.tasks import ContinueTask
from rolecall.runtime.context import TaskContext
from rolecall.store.connection import patiently
from rolecall.text import clip
from rolecall_manager.scheduler.patterns import MAIN

TURNS_KEPT = 3
TURN_CHARACTERS = 12_000
SUMMARY_CHARACTERS = 3000
CALLS_KEPT = 20
CALLS_CHARACTERS = 24_000


def run(context: TaskContext, task: ContinueTask) -> ContinueResult:
    spec = context.job
    try:
        earlier = patiently(lambda: context.store.jobs.get(spec.after or "")).job
    except UnknownJob as error:
        raise JobFailed(str(error)) from None
    if earlier.spec.user not in (None, spec.user):  # a schedule or a watch may have sent it
        raise JobFailed(f"Job {earlier.id} is another user's, so this job cannot continue it.")
    spec = spec.but(past=_past(context, earlier))
    if earlier.spec.role and spec.mode == "auto":
        spec = spec.but(role=earlier.spec.role, mode=earlier.spec.mode)
    if spec.context is None and spec.user == earlier.spec.user:
        spec = spec.but(context=earlier.spec.context)
    if not spec.documents:
        spec = spec.but(docs=earlier.spec.docs, documents=earlier.spec.documents)
    # A --repo that has moved on since the earlier job is the newer truth.
    if spec.snapshot in (None, _first_snapshot(earlier)):
        spec = _with_files_of(context, earlier, spec)
    elif earlier.files:
        remark = (
            f"The repository has changed since job {earlier.id}, so this"
            " job did not start from that one's files."
        )
        spec = spec.but(remarks=(*spec.remarks, remark))
    if not patiently(partial(context.store.blobs.hold, context.job_id, spec.blobs)):
        raise JobFailed(f"The files of job {earlier.id} were pruned meanwhile. Retry the job.")
    return ContinueResult(summary=f"Continues job {earlier.id}.", spec=spec)


def _first_snapshot(job: JobRecord) -> str | None:
    past = job.spec.past
    return past.first_snapshot if past and past.gave_files else job.spec.snapshot


def _past(context: TaskContext, earlier: JobRecord) -> Past:
    past = earlier.spec.past or Past()
    outcome = (
        earlier.answer
        if earlier.state == "succeeded"
        else f"The job {earlier.state}. {earlier.error}\n{earlier.answer or ''}"
    )
    output = "" if earlier.output is None else json.dumps(earlier.output, ensure_ascii=False)
    outcome = "\n".join(filter(None, dict.fromkeys([outcome, output])))
    turns = [
        *past.recent,
        Exchange(
            goal=clip(earlier.spec.goal, TURN_CHARACTERS),
            outcome=clip(outcome, TURN_CHARACTERS),
            calls=_calls_in(context, earlier),
        ),
    ]
    older, summary = Past(summary=past.summary, recent=tuple(turns[:-TURNS_KEPT])), past.summary
    if older.recent:
        prompt = (
            shown_past(older)
            + "\n\nSummarise all of this in at most 200 words. Keep decisions, names and figures."
        )
        written = context.model.ask_for_text("You summarise a conversation.", prompt, "summary")
        summary = clip(written or shown_past(older), SUMMARY_CHARACTERS)
    return Past(summary=summary, recent=tuple(turns[-TURNS_KEPT:]))


def _calls_in(context: TaskContext, earlier: JobRecord) -> tuple[str, ...]:
    """Returns the latest tool calls of a role that did the job alone, those of failed rounds included."""
    if not (earlier.spec.role and (task := earlier.tasks.get(MAIN))):
        return ()
    calls: dict[str, Call] = {}
    done, running = [], ""
    for number in range(1, task.round + 1):
        for tag, fields in patiently(partial(context.store.jobs.journal, earlier.id, task.id, number)):
            if tag == Reply.tag:
                calls |= {call.id: call for call in Reply(**fields).calls}
            elif tag == ToolIntent.tag:
                running = ToolIntent(**fields).call
            elif tag == ToolResult.tag and (call := calls.get(running)):
                arguments = clip(json.dumps(call.arguments, ensure_ascii=False), 1000)
                done.append(f"{call.name}({arguments}) -> {ToolResult(**fields)}")
    return tuple(clip(each, CALLS_CHARACTERS // len(done[-CALLS_KEPT:])) for each in done[-CALLS_KEPT:])


def _with_files_of(context: TaskContext, earlier: JobRecord, spec: JobSpec) -> JobSpec:
    """Makes a snapshot of the earlier job's files, so that this job's change is verified on its own."""
    blobs, snapshot = context.store.blobs, earlier.spec.snapshot
    if earlier.files:
        history = History.of_job(earlier, blobs)
        snapshot = history.repository.commit([], {}, history.repository.tree_of(history.fetch(earlier.files)))
        patiently(partial(upload, history.repository, snapshot, blobs, snapshot_blob(history.base)))
    return spec.but(
        repo=earlier.spec.repo,
        head=earlier.spec.head,
        git_log=earlier.spec.git_log,
        snapshot=snapshot,
        subfolder=earlier.spec.subfolder,
        surroundings=earlier.spec.surroundings,
        testing=earlier.spec.testing if spec.testing == Testing() else spec.testing,
        past=(spec.past or Past()).but(gave_files=True, first_snapshot=_first_snapshot(earlier)),
    )
