"""An MCP server made with the official SDK: python mcp_server.py [SOCKET_FD for streamable HTTP]."""

import asyncio
import base64
import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("stock", log_level="CRITICAL")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def stock_of(item: str) -> str:
    """How many of an item are in stock."""
    if item == "unicorn":
        raise ToolError("No such item.")
    return f"{len(item)} of {item}"


@server.tool()
def about(context: Context) -> dict:
    """The server's process, and how it was called."""
    request = context.request_context.request
    login = request.headers.get("authorization", "") if request else ""
    return {"pid": os.getpid(), "variables": sorted(os.environ), "login": login[::-1]}


@server.tool()
async def hang(mark: str) -> str:
    """Never answers. The file `mark` tells how far it got."""
    try:
        Path(mark).write_text("started")
        await asyncio.Event().wait()
    finally:
        Path(mark).write_text("cancelled")
    return ""


@server.tool()
def photo() -> Image:
    """A picture of the warehouse."""
    return Image(data=base64.b64decode("R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw=="), format="gif")


@server.tool()
def crash() -> str:
    """Ends the server."""
    os._exit(1)


if sys.argv[1:]:
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
    threading.Event().wait()  # like some real servers, it stays when its input closes
