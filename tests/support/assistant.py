"""`rolecall mcp`, as an assistant meets it through the official SDK's client."""

import asyncio
import sys

from mcp import Client, StdioServerParameters


def with_server(cluster, use):
    """`use` is given a function that calls a tool, and gives its structured result or else its text."""

    async def connect():
        arguments = ["-m", "rolecall_manager.cli", "mcp"]
        command = StdioServerParameters(command=sys.executable, args=arguments, env=cluster.environment)
        async with Client(command) as client:

            async def tool(name, fails=False, progress=None, **arguments):
                result = await client.call_tool(name, arguments, progress_callback=progress)
                assert result.is_error == fails, result.content
                return result.structured_content or result.content[0].text

            await use(tool)

    asyncio.run(connect())
