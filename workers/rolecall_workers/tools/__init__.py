"""The tools that a role can name. A new built-in tool is a function, and a line in `BUILT_IN`."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from rolecall.authoring.definitions import imported_table
from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.runtime.agent import FINISH
from rolecall_workers.tools import (
    delegating,
    escalating,
    evaluating,
    reading,
    remembering,
    research,
    searching,
    writing,
)
from rolecall_workers.tools.python_tools import python_tool, table_names
from rolecall_workers.tools.tool import Tool, built_in, settings_under

BUILT_IN = {
    function.__name__: function
    for function in (
        reading.list_files,
        searching.search_files,
        reading.read_file,
        writing.write_file,
        writing.edit_file,
        writing.run_command,
        remembering.recall,
        research.search_docs,
        research.run_python,
        research.fetch_url,
        escalating.ask_user,
    )
}
FOR_EVALS: dict[str, Callable[..., str]] = {
    "_plain_call": evaluating.plain_call,
    "_mini_swe_agent": evaluating.mini_swe_agent,
    "_put_change": evaluating.put_change,
}
"""A plan may name these tools, but no agent is offered them."""

READING = ("list_files", "search_files", "read_file", "recall")
WRITING = (*READING, "write_file", "edit_file", "run_command")
RESEARCH = ("search_docs", "web_search", "fetch_url")
READ_OUTPUT = built_in(remembering.read_output)
REPLAN = built_in(escalating.replan)


def load_tools(role: str, references: Iterable[str], settings: Settings) -> tuple[Tool, ...]:
    """Loads a role's tools, each under a name that no other tool of the role has."""
    listed = [tool for reference in references for tool in _tools_named(reference, settings)]
    if delegates := settings.role(role).delegates_to:
        listed.append(delegating.tool_for(delegates, settings))
    tools = {tool.id: tool for tool in listed}.values()
    _check_tables(settings)
    uses = Counter([*(tool.spec.name for tool in tools), FINISH, READ_OUTPUT.id, REPLAN.id])
    named = tuple(
        _renamed(tool) if tool.id.startswith("mcp:") and uses[tool.spec.name] > 1 else tool for tool in tools
    )
    if repeated := [
        name for name, times in Counter([*(tool.spec.name for tool in named), FINISH]).items() if times > 1
    ]:
        raise InputError(f"The role {role} has more than one tool named {', '.join(sorted(repeated))}.")
    return named


def _renamed(tool: Tool) -> Tool:
    """The user cannot rename a server's tool, so a digest of its id tells it from its namesakes."""
    name = f"{tool.spec.name[:55]}_{hashlib.sha256(tool.id.encode()).hexdigest()[:8]}"
    return replace(tool, spec=replace(tool.spec, name=name))


def _check_tables(settings: Settings) -> None:
    """A misspelt table would leave a tool without the approval that the user meant it to need."""
    listed = (
        name for role in settings.roles.values() for name in role.tools or () if not name.startswith("mcp:")
    )
    known = {
        *BUILT_IN,
        "web_search",
        delegating.NAME,
        *(table for name in listed for table in table_names(name)),
    }
    servers = tuple(f"mcp:{server}/" for server in settings.mcp_servers)  # mcp_tools checks the rest of these
    unknown = [name for name in settings.tools if name not in known and not f"{name}/".startswith(servers)]
    if unknown and (unknown := _not_among_imported(unknown, settings)):
        raise InputError(
            f"The settings have a [tools] table for {', '.join(unknown)}, but no role has such a tool."
            f" Name one of {', '.join(sorted(known))}, or mcp:SERVER/TOOL."
        )


def _not_among_imported(names: list[str], settings: Settings) -> list[str]:
    """Returns none if some role's module is not on this host, since that might have any tool."""
    try:
        tables = [imported_table(name, settings) for name, role in settings.roles.items() if role.module]
    except InputError:
        return []
    references = [each for table in tables for each in table.tools or () if re.match(r"(?!mcp:).+:", each)]
    known = {
        name for each in references for name in (python_tool(each, settings).spec.name, *table_names(each))
    }
    return [name for name in names if name not in known]


def _tools_named(name: str, settings: Settings) -> list[Tool]:
    if name.startswith("mcp:"):
        from rolecall_workers.tools.mcp_tools import mcp_tools  # the SDK is slow to import

        return mcp_tools(name, settings)
    if ":" in name:
        return [python_tool(name, settings)]
    if name in BUILT_IN:
        tools = [built_in(BUILT_IN[name])]
    elif name == "web_search":
        tools = [research.web_search_through(settings.web_search)] if settings.web_search else []
    else:
        raise InputError(
            f"There is no tool {name!r}. Name one of {', '.join(BUILT_IN)}, web_search,"
            " package.module:function or mcp:SERVER."
        )
    return [replace(tool, settings=settings_under([name], settings, tool.settings)) for tool in tools]
