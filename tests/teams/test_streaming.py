"""Streams of a job's text and tool calls, and the async client."""

import asyncio
import inspect
import json
import random
import threading

import pytest

from rolecall import AsyncClient, AsyncJob, Client, Job, WaitTimeout
from rolecall.models.partial_replies import PartialReply
from support import coded_roles
from support.cluster import eventually
from support.model_server import Raw, call, deltas, event, say
from support.scripts import finish, script


def piece(text):
    return event({"choices": [{"index": 0, "delta": {"content": text}}]})


def held(start, release, *rest):
    """A reply that sends its start, and the rest only once it is released."""

    def chunks():
        yield piece(start)
        release.wait(100)
        yield from rest

    return Raw(chunks())


def told(chunks):
    """What a reader has in the end, who drops a reply that starts again."""
    replies = []
    for chunk in chunks:
        replies += [""] * (chunk.kind == "start")
        if chunk.kind in ("text", "restart"):
            replies[-1] = replies[-1] + chunk.text if chunk.kind == "text" else ""
    return replies


@pytest.mark.parametrize("is_late", [False, True])
def test_text_comes_while_the_model_still_writes(team, model, is_late):
    listening, release = threading.Event(), threading.Event()
    rest = deltas({"content": "world."}).chunks
    first = lambda _: (is_late or listening.wait(100)) and say("Looking.") + call("read_file", path="a")  # noqa: E731
    model.respond = script(main=[first, held("Hello, ", release, *rest)])
    job, chunks = team.submit("Hi.", role="lead", no_memory=True), []
    eventually(lambda: len(model.requests) == 1 + is_late)
    for chunk in job.stream():
        chunks.append(chunk)
        listening.set()
        if chunk.text == "Hello,":
            release.set()
    assert (release.is_set(), told(chunks)) == (True, ["Looking.", "Hello, world."])
    tools = [(each.kind, each.tool, each.arguments, each.failed) for each in chunks if each.tool]
    assert tools == [
        ("tool_call", "read_file", {"path": "a"}, False),
        ("tool_result", "read_file", None, True),
    ]
    assert told(job.stream()) == told(chunks)


def test_a_reply_that_breaks_off_is_said_to_start_again(team, model):
    release = threading.Event()
    model.respond = script(main=[held("Wrong", release, None), finish("Right.")])
    chunks = []
    for chunk in team.submit("Hi.", role="writer", no_memory=True).stream():
        chunks.append(chunk)
        if chunk.text == "Wrong":
            release.set()
    assert ([each.kind for each in chunks[:3]], told(chunks)) == (["start", "text", "restart"], ["Right."])
    assert all(each.is_answer for each in chunks)


def test_no_text_is_published_while_nobody_listens(ask, team, model):
    with team._services.store.connection.client() as redis, redis.pubsub() as spy:
        spy.psubscribe("*:live:*", "*:ended:*")  # a pattern is no listener of a job's
        result = ask(role="writer")
        channels = []
        while not any(f"ended:{result.id}" in each for each in channels):
            channels.append(spy.get_message(timeout=60)["channel"].decode())
    assert not [each for each in channels if each.endswith(f"live:{result.id}")]


def test_the_command_line_streams_as_text_and_as_json(cluster, model):
    model.respond = script(
        main=[say("Let me\x1b[2J see.") + call("list_files"), finish("Nothing.", findings=[])]
    )
    done = cluster.run("run", "Look.", "--role", "researcher", "--no-memory", "--stream", "--json")
    job = json.loads(done.stdout)["id"]
    printed = cluster.run("stream", job).stdout
    assert (
        "[main] Nothing.\n" in done.stderr,
        "\x1b" in printed + done.stderr,
        "[main] -> list_files {}\n" in printed,
    ) == (
        True,
        False,
        True,
    )
    assert json.loads(cluster.run("stream", job, "--json").stdout.splitlines()[-1])["text"] == "Nothing."


def events_of(api, text, arguments):
    return {
        "chat": [
            *({"choices": [{"delta": {"content": each}}]} for each in text),
            {"choices": [{"delta": {"tool_calls": [{"function": {"name": "finish"}}]}}]},
            *(
                {"choices": [{"delta": {"tool_calls": [{"function": {"arguments": each}}]}}]}
                for each in arguments
            ),
        ],
        "anthropic": [
            *({"type": "content_block_delta", "delta": {"text": each}} for each in text),
            {"type": "content_block_start", "content_block": {"type": "tool_use", "name": "finish"}},
            *({"type": "content_block_delta", "delta": {"partial_json": each}} for each in arguments),
        ],
        "responses": [
            *({"type": "response.output_text.delta", "delta": each} for each in text),
            {"type": "response.output_item.added", "item": {"type": "function_call", "name": "finish"}},
            *({"type": "response.function_call_arguments.delta", "delta": each} for each in arguments),
        ],
        "ollama": [{"message": {"content": each}} for each in text],
    }[api]


@pytest.mark.parametrize("api", ["chat", "anthropic", "responses", "ollama"])
@pytest.mark.parametrize("seed", range(5))
def test_however_a_reply_is_cut_its_text_only_grows_and_hides_its_thoughts(api, seed):
    def cut(text):
        places = sorted(random.Random(seed).sample(range(len(text)), len(text) // 2))
        return [text[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]

    summary, reply = 'It is "done" 😀\n完成', PartialReply()
    whole = "So far." if api == "ollama" else f"So far.\n\n{summary}"
    for each in events_of(api, cut("<think>Secret.</think> So far."), cut(json.dumps({"summary": summary}))):
        reply.add(each)
        assert whole.startswith(reply.shown())
    assert reply.shown() == whole


def test_the_async_client_has_every_method_of_the_blocking_one():
    for blocking, waiting in ((Client, AsyncClient), (Job, AsyncJob)):
        for name in (name for name in vars(blocking) if not name.startswith("_")):
            parameters = (
                list(inspect.signature(getattr(each, name)).parameters) for each in (blocking, waiting)
            )
            assert next(parameters) == next(parameters)


def test_many_jobs_are_awaited_on_one_thread_and_a_timeout_leaves_them_running(team, model):
    release = threading.Event()
    model.respond = lambda request: release.wait(100) and finish(output=[request.job])

    def own_threads():
        return {each for each in threading.enumerate() if each.name.startswith(("rolecall", "asyncio"))}

    async def main():
        async with AsyncClient(roles=coded_roles.ALL) as client:
            jobs = await client.submit_batch([{"goal": "List."}] * 100, role="lister", no_memory=True)
            before, waiting = own_threads(), asyncio.gather(*(job.wait(150) for job in jobs))
            with pytest.raises(WaitTimeout):
                await jobs[0].wait(0.2)
            assert len(own_threads() - before) == 1
            release.set()
            assert [result.output for result in await waiting] == [[job.id] for job in jobs]
            assert (await client.wait(jobs[:2], 0))[1].id == jobs[1].id
            assert [each.action async for each in jobs[0].events()][-1] == "end"

    asyncio.run(main())
