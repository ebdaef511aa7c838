"""Waiting and streaming, when Redis's notifications are lost or not allowed."""

import asyncio
import threading

import pytest

from rolecall import AsyncClient
from support.model_server import say

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("trouble", ["restart", "no channels"])
def test_an_async_client_gets_the_text_and_the_result_all_the_same(fleet, redis, model, trouble):
    if trouble == "no channels":
        redis.client.execute_command("ACL SETUSER", "default", "resetchannels")
    fleet.up("manager", "researcher")
    let_go = threading.Event()
    model.respond = lambda request: let_go.wait(100) and say("Still here.")

    async def text_of(job):
        return "".join([chunk.text async for chunk in job.stream()])

    async def main():
        async with AsyncClient() as client:
            job = await client.submit("Go.", mode="react", no_memory=True)
            both = asyncio.gather(text_of(job), job.wait(100))
            await asyncio.sleep(1)
            if trouble == "restart":
                await asyncio.to_thread(redis.stop)
                await asyncio.sleep(1)
                await asyncio.to_thread(redis.start)
            let_go.set()
            text, result = await both
            assert text == result.answer == "Still here."

    with fleet.client():  # for its environment
        asyncio.run(main())
    assert "Traceback" not in fleet.logs()
