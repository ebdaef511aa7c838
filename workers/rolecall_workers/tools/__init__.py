"""The tools that a role can name."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from rolecall.config import Settings, ToolSettings
from rolecall.errors import InputError
from rolecall_workers.tools import escalating, evaluating, reading, remembering, research, writing
from rolecall_workers.tools.python_tools import users_tool
from rolecall_workers.tools.tool import Tool, built_in

_BUILT_IN = {
    function.__name__: function
    for function in (
        reading.list_files,
        reading.search_files,
        reading.read_file,
        writing.write_file,
        writing.edit_file,
        writing.run_command,
        remembering.recall,
        research.search_docs,
        research.fetch_url,
        escalating.ask_user,
    )
}

READING = ("list_files", "search_files", "read_file", "recall")
WRITING = (*READING, "write_file", "edit_file", "run_command")
RESEARCH = ("search_docs", "web_search", "fetch_url")
READ_OUTPUT = built_in(remembering.read_output)
"""Offered to every role that has tools, from its first step, since any of them may give a long output."""

_UNLISTED: dict[str, Callable[..., str]] = {
    "_plain_call": evaluating.plain_call,
    "_put_change": evaluating.put_change,
}


class Toolbox(Mapping[str, Tool]):
    """A role's tools. An agent is offered those that it lists; a plan may name the unlisted ones too."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._listed = {tool.spec.name: tool for tool in tools}

    def __getitem__(self, name: str) -> Tool:
        return self._listed.get(name) or built_in(_UNLISTED[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)


def check_tool_settings(settings: Settings) -> None:
    """A misspelt table would leave a tool without the approval that the user meant it to need."""
    listed = {name for role in settings.roles.values() for name in role.tools or ()}
    known = {*_BUILT_IN, "web_search", *listed, *(name.rpartition(":")[2] for name in listed)}
    servers = tuple(f"mcp:{server}/" for server in settings.mcp_servers)
    if unknown := [
        name for name in settings.tools if name not in known and not f"{name}/".startswith(servers)
    ]:
        raise InputError(f"The settings have a [tools] table for {', '.join(unknown)}, which no role has.")


def tools_named(name: str, settings: Settings) -> list[Tool]:
    if name in _BUILT_IN:
        return [built_in(_BUILT_IN[name])]
    if name == "web_search":
        return [research.web_search_through(settings.web_search)] if settings.web_search else []
    if name.startswith("mcp:"):
        from rolecall_workers.tools.mcp_tools import mcp_tools  # the SDK is slow to import

        return mcp_tools(name, settings)
    if ":" in name:
        folder = settings.file.parent if settings.file else None
        return [users_tool(name, settings.tools.get(name) or ToolSettings(), folder)]
    raise InputError(
        f"There is no tool {name!r}. Name one of {', '.join(_BUILT_IN)}, web_search,"
        " package.module:function or mcp:SERVER."
    )
