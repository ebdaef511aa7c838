"""A process's one session with an MCP server. The SDK is asynchronous, so it runs on a thread of its own."""

import asyncio
import concurrent.futures
import os
import shutil
import sys
import threading
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters
from mcp.client.oauth import BearerAuth
from mcp.types import CallToolResult, Tool

from rolecall.config.tables import McpServerSettings
from rolecall.errors import Feedback, InputError, Interrupted, Unreachable
from rolecall.models.interface import Stop
from rolecall.text import one_line, printable

CONNECT_SECONDS = 60
MAX_LISTING_PAGES = 100

T = TypeVar("T")


class Session:
    """Threads share it. It connects when first used, and again after the server has gone."""

    def __init__(self, name: str, settings: McpServerSettings, folder: Path | None) -> None:
        self._name = name
        self._new_client = _client_maker(name, settings, folder)
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._connecting = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name=f"mcp-{name}", daemon=True).start()

    def tools(self) -> list[Tool]:
        try:
            return self._run(self._tools(), CONNECT_SECONDS, Stop())
        except (TimeoutError, MCPError) as error:
            raise self._unreachable(error) from None

    def call(self, tool: str, arguments: dict[str, Any], seconds: float, stop: Stop) -> CallToolResult:
        return self._run(self._call(tool, arguments), seconds, stop)

    def _run(self, work: Coroutine[Any, Any, T], seconds: float, stop: Stop) -> T:
        """Cancelling the work also tells the server to give the request up."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            with stop.aborting(future.cancel):
                return future.result(seconds)
        except concurrent.futures.CancelledError:
            raise Interrupted from None
        except TimeoutError:
            future.cancel()
            raise TimeoutError(f"no answer within {seconds:g} s") from None

    async def _tools(self) -> list[Tool]:
        client, cursor = await self._connected(), None
        tools: list[Tool] = []
        for _ in range(MAX_LISTING_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        return tools

    async def _call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        client = await self._connected()
        try:
            # A server that went while idle is found out here, where the tool has certainly not run.
            await client.list_tools()
        except (MCPError, RuntimeError):
            client = await self._connected(instead_of=client)
        try:
            return await client.call_tool(tool, arguments)
        except ConnectionClosedError:
            raise Feedback(
                f"The MCP server {self._name} went away during the call, so its outcome is unknown."
            ) from None

    async def _connected(self, instead_of: Client | None = None) -> Client:
        async with self._connecting:
            if self._client is None or self._client is instead_of:
                if self._holder:
                    self._holder.cancel()
                self._client, opened = None, self._loop.create_future()
                self._holder = asyncio.create_task(self._hold(opened))
                self._client = await opened
            assert self._client
            return self._client

    async def _hold(self, opened: "asyncio.Future[Client]") -> None:
        """The SDK's client must be entered and left by one task, which no single call outlasts."""
        try:
            async with self._new_client() as client:
                opened.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:
            if not opened.done():
                opened.set_exception(self._unreachable(error))

    def _unreachable(self, error: BaseException) -> Unreachable:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        reason = one_line(printable(str(error)), 200).rstrip(".") or type(error).__name__
        return Unreachable(
            f"Cannot reach the MCP server {self._name}: {reason}. Check its entry in the settings."
        )


def _client_maker(name: str, settings: McpServerSettings, folder: Path | None) -> Callable[[], Client]:
    if bool(settings.command) == bool(settings.url):
        raise InputError(f"Give mcp_servers.{name} either a command or a url.")
    token = os.environ.get(settings.token_env or "", "").strip()
    if settings.token_env and not token:
        raise InputError(f"The MCP server {name} needs a token. Put it in {settings.token_env}.")
    if url := settings.url:
        auth = BearerAuth(token) if token else None
        return lambda: Client(url, auth=auth, cache=None, keep_open_on_network_error=True)
    program, *arguments = settings.command or ()
    if not shutil.which((folder or Path()) / program if "/" in program else program):
        raise InputError(f"The MCP server {name} needs the program {program}, which was not found.")
    parameters = StdioServerParameters(
        command=sys.executable,
        args=[
            "-I",
            "-S",
            str(Path(__file__).with_name("mcp_watchdog.py")),
            str(os.getpid()),
            program,
            *arguments,
        ],
        env={variable: os.environ[variable] for variable in settings.env if variable in os.environ},
        cwd=folder,
    )
    return lambda: Client(parameters, cache=None)
