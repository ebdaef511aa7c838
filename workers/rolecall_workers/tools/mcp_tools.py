"""The tools of an MCP server, named as `mcp:SERVER` for all or `mcp:SERVER/TOOL` for one."""

import base64
import json
import re
from functools import cache
from typing import Any

from mcp import types

from rolecall.config import Settings
from rolecall.config.tables import ToolSettings
from rolecall.errors import Feedback, InputError
from rolecall.models.interface import ToolSpec
from rolecall.protocol.journal import ToolResult
from rolecall_workers.context import WorkerContext
from rolecall_workers.tools.images import with_images
from rolecall_workers.tools.mcp_session import Session
from rolecall_workers.tools.tool import Tool, settings_under

_session = cache(Session)


def mcp_tools(reference: str, settings: Settings) -> list[Tool]:
    server, _, wanted = reference.removeprefix("mcp:").partition("/")
    if server not in settings.mcp_servers:
        raise InputError(f"The tool {reference} needs [mcp_servers.{server}] in the settings.")
    session = _session(server, settings.mcp_servers[server], settings.file.parent if settings.file else None)
    offered = session.tools()
    chosen = [tool for tool in offered if wanted in ("", tool.name)]
    if not chosen:
        names = ", ".join(tool.name for tool in offered) or "none"
        raise InputError(f"There is no tool {reference}. The server's tools are: {names}.")
    _check_tables(server, [tool.name for tool in offered], settings)
    return [_tool(session, server, tool, settings) for tool in chosen]


def _check_tables(server: str, names: list[str], settings: Settings) -> None:
    known = {table for name in names for table in _table_names(server, name)}
    if unknown := [
        name for name in settings.tools if name.startswith(f"mcp:{server}/") and name not in known
    ]:
        raise InputError(
            f"The settings have a [tools] table for {', '.join(unknown)}, and the server has no such tool."
            f" Its tools are: {', '.join(names)}."
        )


def _table_names(server: str, name: str) -> list[str]:
    """Returns the names of the [tools] tables that apply to a tool, the most specific last."""
    return [
        _name_for_models(name),
        f"mcp:{server}",
        f"mcp:{server}/{_name_for_models(name)}",
        f"mcp:{server}/{name}",
    ]


def _name_for_models(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]  # providers accept nothing else


def _tool(session: Session, server: str, offered: types.Tool, settings: Settings) -> Tool:
    hints = offered.annotations
    is_harmless = bool(hints and (hints.read_only_hint or hints.idempotent_hint))
    own = settings_under(
        _table_names(server, offered.name), settings, ToolSettings(safe_to_repeat=is_harmless)
    )

    def run(context: WorkerContext, arguments: dict[str, Any]) -> ToolResult | str:
        result = session.call(offered.name, arguments, own.timeout, context.attempt.stop)
        text = text_in(result)
        if result.is_error:
            raise Feedback(f"{offered.name} failed: {text}")
        images = [
            base64.b64decode(each.data) for each in result.content if isinstance(each, types.ImageContent)
        ]
        return with_images(context, text, images) if images else text

    name, description = _name_for_models(offered.name), offered.description or ""
    description = description if name == offered.name else f"{offered.name}: {description}"
    parameters = {"type": "object", "properties": {}} | offered.input_schema
    return Tool(f"mcp:{server}/{offered.name}", ToolSpec(name, description, parameters), run, own)


def text_in(result: types.CallToolResult) -> str:
    parts = list(map(_text_of, result.content))
    if result.structured_content is not None and not _is_repeated(result):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(parts)


def _is_repeated(result: types.CallToolResult) -> bool:
    """Servers should repeat their structured content as text. The SDK wraps a plain value in `result`."""
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    values = list(map(_json_or_text, texts))
    readings = [values, texts, *values, *texts] if texts else []
    return any(result.structured_content in (each, {"result": each}) for each in readings)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _text_of(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    if isinstance(block, types.ResourceLink):
        return f"{block.name}: {block.uri}"
    if isinstance(block, types.ImageContent):
        return "[image]"
    return f"[{block.type} content, which cannot be shown]"
