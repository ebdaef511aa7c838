"""The workload in another framework, as it ships: one process, with tracing and telemetry off.

python peers.py PEER URL AGENTS prints the processor seconds of the run alone, and the peak memory.
"""

import asyncio
import json
import logging
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from importlib.metadata import version

from workload import CALLS, GOAL, INSTRUCTIONS, MODEL, read_note

QUIET = {
    "OTEL_SDK_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
}

# Each gives a function that runs one agent, by its number.


async def langgraph(url, agents, cleanup, saver=None):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=MODEL, base_url=url)
    agent = create_agent(model, [read_note], system_prompt=INSTRUCTIONS, checkpointer=saver)
    return lambda number: agent.ainvoke({"messages": GOAL}, {"configurable": {"thread_id": str(number)}})


async def langgraph_sqlite(url, agents, cleanup):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    folder = cleanup.enter_context(tempfile.TemporaryDirectory())
    saver = await cleanup.enter_async_context(AsyncSqliteSaver.from_conn_string(f"{folder}/checkpoints"))
    return await langgraph(url, agents, cleanup, saver)


async def openai_agents(url, agents, cleanup):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
    from openai import AsyncOpenAI

    model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=url))
    agent = Agent("reader", instructions=INSTRUCTIONS, model=model, tools=[function_tool(read_note)])
    return lambda _: Runner.run(agent, GOAL, max_turns=CALLS + 1)


async def pydantic_ai(url, agents, cleanup):
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url))
    agent = Agent(model, instructions=INSTRUCTIONS, tools=[read_note])
    return lambda _: agent.run(GOAL, usage_limits=UsageLimits(request_limit=CALLS + 1))


async def crewai(url, agents, cleanup):
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool

    def crew():
        model = LLM(model=f"openai/{MODEL}", base_url=url, context_window_size=10_000_000)
        reader = Agent(
            role="reader",
            goal=GOAL,
            backstory=INSTRUCTIONS,
            llm=model,
            tools=[tool(read_note)],
            max_iter=CALLS + 1,
        )
        return Crew(
            agents=[reader], tasks=[Task(description=GOAL, expected_output="A summary.", agent=reader)]
        )

    crews, threads = [crew() for _ in range(agents)], cleanup.enter_context(ThreadPoolExecutor(agents))
    return lambda number: asyncio.wrap_future(threads.submit(crews[number].kickoff))


PEERS = {
    "LangGraph": (langgraph, "langgraph"),
    "LangGraph with SQLite": (langgraph_sqlite, "langgraph"),
    "OpenAI Agents SDK": (openai_agents, "openai-agents"),
    "Pydantic AI": (pydantic_ai, "pydantic-ai-slim"),
    "CrewAI": (crewai, "crewai"),
}


async def main(name, url, agents):
    build, package = PEERS[name]
    async with AsyncExitStack() as cleanup:
        run = await build(url, agents, cleanup)
        before = time.process_time()
        await asyncio.gather(*map(run, range(agents)))
        used = time.process_time() - before
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"version": version(package), "cpu": used, "mb": peak, "processes": 1}))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    os.environ.update(QUIET, OPENAI_API_KEY="unused")
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
