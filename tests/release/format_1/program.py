"""This program was written against release 0.1.0, and must run unchanged on every later one.

    python program.py PROJECT FOLDER

PROJECT is a checkout with a failing test, and FOLDER is for the program's own files.
test_public_surface.py runs it, and scripts the model's replies by the ids of its tasks.
"""

import os
import sys
from pathlib import Path
from typing import get_args

from rolecall import (
    Awaited,
    Budget,
    Check,
    Client,
    ClusterMeasures,
    Entry,
    Event,
    Finding,
    Hit,
    InputError,
    Issue,
    Job,
    JobMeasures,
    JobOptions,
    JobState,
    Measures,
    Mode,
    Notebook,
    Plan,
    Process,
    Queue,
    Queues,
    Rating,
    Result,
    RolecallError,
    RoleMeasures,
    SetAside,
    SuiteRun,
    TaskResult,
    TaskSpec,
    TaskState,
    UnknownJob,
    Unreachable,
    Usage,
    WaitTimeout,
)

MEASURES = (
    "steps wasted_steps steps_per_task tool_calls failed_tool_calls tool_failure_rate context_growth"
    " rework_rounds"
)
FIELDS = {
    Awaited: "kind text task plan",
    Budget: "max_tokens max_cost deadline batch_max_cost",
    Check: "run problems tolerated restored own_tests_only fails_without_change",
    ClusterMeasures: f"{MEASURES} succeeded failed cancelled verified completion_rate good bad roles",
    Entry: "text kind source job project tags time id superseded_by rolled_into details",
    Event: "sender receiver action payload job task time id",
    Finding: "claim source quote confidence verified problem page date",
    Hit: "entry score",
    Issue: "problem path line",
    JobMeasures: f"{MEASURES} roles",
    Measures: MEASURES,
    Plan: "tasks answer",
    Process: "host pid",
    Queue: "queued running slots oldest_s workers",
    Queues: "roles managers set_aside",
    Result: "id key batch state goal answer verified error created ended findings usage tasks model mode repo"
    " budget changed_files tests_before tests_after plan_reason remarks waiting_for notices measures rating",
    RoleMeasures: f"{MEASURES} finished failed completion_rate good bad",
    SetAside: "queue reason message time",
    SuiteRun: "command status output runner passed failed skipped stopped outcomes",
    TaskResult: "id role state needs attempts instruction round summary verdict issues data error",
    TaskSpec: "id role instruction needs accept optional tool arguments model advisory votes_on tally",
    Usage: "model_calls input_tokens output_tokens cost_usd estimated",
}


def read(record, kind):
    """Reads each field of a record, both as an attribute and as JSON."""
    assert isinstance(record, kind), (record, kind)
    as_json = record.model_dump(mode="json")
    for field in FIELDS[kind].split():
        getattr(record, field)
        assert field in as_json, (kind, field)
    return record


def raised(kind, action):
    try:
        action()
    except kind as error:
        return isinstance(error, RolecallError)
    return False


def next_pause(job, after="0"):
    pause = next(event for event in job.events(follow=True, after=after) if event.action == "pause")
    return read(pause, Event), read(job.status().waiting_for[0], Awaited)


def fix_a_project(client, project, folder):
    (folder / "notes.md").write_text("Sums are made with a plus sign.\n")
    options = JobOptions(
        repo=project,
        test="pytest -q",
        setup="true",
        setup_env=["LANG"],
        test_timeout="2m",
        allow_network=False,
        allow_test_edits=False,
        tolerate_failing=False,
        docs=[folder / "notes.md"],
        mode="plan",
        panel=False,
        approve=True,
        unattended=False,
        model="openai:priced",
        rounds=1,
        max_tokens=500_000,
        max_cost=20,
        deadline="10m",
        priority="high",
        key=f"fix {project}",
        no_memory=True,
    )
    job = client.submit(goal="Fix add.", **options)
    assert isinstance(job, Job)
    assert client.submit("Fix add.", **options).id == client.job(job_id=job.id).id == job.id

    pause, awaited = next_pause(job)
    assert awaited.kind == "plan"
    assert read(read(awaited.plan, Plan).tasks[0], TaskSpec).id == "proposed"
    assert raised(WaitTimeout, lambda: job.wait(timeout=0.01))
    tasks = [
        {"id": "study", "role": "researcher", "instruction": "Find the bug."},
        {"id": "fix", "role": "developer", "instruction": "Fix it.", "needs": ["study"]},
        {"id": "review", "role": "reviewer", "instruction": "Review.", "needs": ["fix"], "accept": ["Small"]},
    ]
    read(job.approve(plan={"tasks": tasks, "answer": "fix"}), Result)
    _, awaited = next_pause(job, after=pause.id)
    assert (awaited.kind, awaited.task, awaited.text) == ("question", "fix", "Plus or minus?")
    read(job.answer(text="Plus."), Result)

    result = read(job.wait(timeout=120), Result)
    assert (result.state, result.verified, result.changed_files) == ("succeeded", True, True), result
    assert result.state in get_args(JobState)
    assert result.mode in get_args(Mode)
    assert all(read(task, TaskResult).state in get_args(TaskState) for task in result.tasks)
    [review] = (task for task in result.tasks if task.id == "review")
    assert (review.verdict, read(review.issues[0], Issue).problem) == ("approve", "A docstring would help.")
    assert read(result.findings[0], Finding).verified
    assert read(result.usage, Usage).cost_usd > 0
    assert read(result.budget, Budget).deadline == 600
    assert read(result.tests_before, SuiteRun).failed == 1
    assert read(read(result.tests_after, Check).run, SuiteRun).passed == 2
    assert read(read(result.measures, JobMeasures).roles["developer"], Measures).tool_calls > 0

    assert b"+    return a + b" in job.diff()
    assert result.answer in job.report()
    job.save(folder=folder / "saved")
    assert (folder / "saved/changes.patch").read_bytes() == job.diff()
    assert job.apply(repo=project, with_uncommitted=False) == f"rolecall/{job.id}"
    assert job.rate(rating="good").rating in get_args(Rating)
    return job


def steer_jobs(client, earlier):
    job = client.submit("Say more.", after=earlier.id, mode="plan", approve=True, no_memory=True)
    next_pause(job)
    assert job.reject().state == job.cancel().state == "cancelled"

    rows = [
        {"goal": "Name a river.", "mode": "react", "role": "researcher"},
        {
            "goal": "Name a lake.",
            "plan": {"tasks": [{"id": "lake", "role": "researcher", "instruction": "Go."}]},
        },
    ]
    jobs = client.submit_batch(rows=rows, batch_max_cost=10, model="openai:priced", no_memory=True)
    results = client.wait(jobs=jobs, timeout=120)
    assert [result.state for result in results] == ["succeeded", "succeeded"]
    listed = client.jobs(limit=5, state="succeeded", batch=results[0].batch)
    assert [result.id for result in listed] == [jobs[1].id, jobs[0].id]

    budget = {"max_tokens": 90_000, "max_cost": 5, "deadline": "5m", "batch_max_cost": 20}
    read(jobs[1].retry(from_task="lake", feedback="A deeper one.", **budget), Result)
    result = jobs[1].wait(120)
    assert (result.state, result.budget.max_tokens) == ("succeeded", 90_000)
    assert result.tasks[0].round > results[1].tasks[0].round


def keep_notes(memory, project, folder):
    assert isinstance(memory, Notebook)
    tags = {"program": str(folder)}
    [old] = memory.add(text="Kiln firings last nine hours.", tags=tags, kind="note", repo=project)
    [new] = memory.add("Kiln firings last twelve hours.", tags, supersedes=old.id)
    [filed] = memory.add_from(path=folder / "notes.md", tags=tags, repo=project)
    [hit] = memory.search(query="how long is a kiln firing", k=1, tags=tags)
    assert read(read(hit, Hit).entry, Entry).id == new.id
    assert len(memory.entries(tags=tags, limit=2)) == 2

    (folder / "memory.jsonl").write_text("\n".join(memory.export()), "utf-8")
    assert [entry.id for entry in memory.forget(ids=[filed.id])] == [filed.id]
    assert memory.restore(path=folder / "memory.jsonl") == 1
    memory.forget([old.id, new.id, filed.id])


def watch_the_cluster(client):
    queues = read(client.queues(), Queues)
    assert read(read(queues.roles["developer"], Queue).workers[0], Process).pid
    assert read(queues.managers[0], Process).host
    for message in queues.set_aside:
        read(message, SetAside)
    measures = read(client.measures(), ClusterMeasures)
    assert read(measures.roles["developer"], RoleMeasures).finished > 0


def meet_errors(client, folder):
    assert raised(UnknownJob, lambda: client.job("no-such-job"))
    assert raised(InputError, lambda: client.submit("Go.", rounds=-1))
    (folder / "away.toml").write_text(f'redis_url = "unix://{folder}/none"\nautostart = false\n')
    away = Client(config=folder / "away.toml")
    assert raised(Unreachable, away.jobs)
    away.close()


if __name__ == "__main__":
    project, folder = map(Path, sys.argv[1:])
    os.chdir(folder)
    with Client() as client:
        steer_jobs(client, fix_a_project(client, project, folder))
        keep_notes(client.memory, project, folder)
        watch_the_cluster(client)
        meet_errors(client, folder)
    print("All went as it did with the release.")
