"""`rolecall mcp`, driven by the official SDK's client."""

import asyncio

import pytest

from support.assistant import with_server
from support.cluster import eventually
from support.model_server import call
from support.scripts import BROKEN, FIXED, default, finish, git, project, script, task, write


def test_an_assistant_hands_over_a_job_steers_it_and_collects_it(cluster, model, tmp_path):
    model.respond = script(
        plan=[finish(tasks=[task("fix", "developer")])],
        fix=[call("ask_user", question="Plus or minus?"), write("calc.py", FIXED)],
    )
    repo, progress = project(tmp_path), []

    async def note(_done, _total, message):
        progress.append(message)

    async def use(tool):
        job = (await tool("submit_job", goal="Fix add.", repo=str(repo), approve=True))["id"]
        [awaited] = (await tool("wait_for_job", job=job))["waiting_for"]
        assert awaited["plan"]["tasks"][0]["id"] == "fix"
        assert job in [each["id"] for each in (await tool("list_jobs", state="waiting"))["result"]]
        await tool("approve_job", job=job)
        assert (await tool("wait_for_job", job=job))["waiting_for"][0]["text"] == "Plus or minus?"
        await tool("answer_job", job=job, text="Plus.")
        ended = await tool("wait_for_job", job=job, seconds=120, progress=note)
        assert (ended["state"], ended["verified"], ended["tasks"]["fix"]) == ("succeeded", True, "finished")
        assert "After: 2 passed" in await tool("get_report", job=job)
        assert "+    return a + b" in await tool("get_diff", job=job)
        assert git(repo, "show", f"{await tool('apply_job', job=job)}:calc.py") == FIXED

    with_server(cluster, use)
    assert (repo / "calc.py").read_text() == BROKEN
    assert any(line.startswith("[_verify]") for line in progress)


def test_mistakes_are_explained_and_long_texts_come_in_pages(cluster, model):
    long_answer, released = "".join(f"line {number} 你好\n" for number in range(4000)), []

    def respond(request):
        eventually(lambda: released)
        return finish(f"\x1b[2J{long_answer}") if request.task == "main" else default(request)

    model.respond = respond

    async def use(tool):
        assert "There is no job 'nope'" in await tool("wait_for_job", job="nope", fails=True)
        assert "/no/such" in await tool("submit_job", goal="Go.", repo="/no/such", fails=True)
        assert "no argument 'max_costs'" in await tool("submit_job", goal="Go.", max_costs=1, fails=True)
        assert "mode" in await tool("submit_job", goal="Go.", mode="fast", fails=True)
        job = (await tool("submit_job", goal="Write.", mode="react"))["id"]
        assert (await tool("wait_for_job", job=job, seconds=0.3))["state"] in ("queued", "running")
        assert "not waiting" in await tool("reject_job", job=job, fails=True)
        assert (await tool("cancel_job", job=job))["state"] == "cancelled"
        released.append(True)
        await tool("retry_job", job=job)
        assert len((await tool("wait_for_job", job=job))["answer"]) < 5000
        first, _, more = (await tool("get_report", job=job)).rpartition("\n")
        assert "offset=40000" in more and "\x1b" not in first
        assert long_answer.strip() in first + await tool("get_report", job=job, offset=40_000)
        assert "has only" in await tool("get_report", job=job, offset=10**6, fails=True)

    with_server(cluster, use)


@pytest.mark.slow
def test_an_open_editor_keeps_no_idle_cluster_running(new_cluster):
    cluster = new_cluster()

    async def use(tool):
        assert await tool("list_jobs") == {"result": []}
        assert cluster.processes()
        await asyncio.to_thread(eventually, lambda: not cluster.processes())
        assert await tool("list_jobs") == {"result": []}

    with_server(cluster, use)
