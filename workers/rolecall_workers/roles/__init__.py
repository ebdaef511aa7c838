"""The built-in roles, and the user's own."""

from dataclasses import replace

from rolecall.config import RoleSettings, Settings
from rolecall.errors import InputError
from rolecall.protocol.roles import DEVELOPER, RESEARCHER, REVIEWER, TESTER
from rolecall_workers.roles import developer, researcher, reviewer, tester
from rolecall_workers.roles.output import with_output
from rolecall_workers.roles.role import SUMMARY, Role
from rolecall_workers.tools import READING, Toolbox, check_tool_settings, tools_named
from rolecall_workers.tools.escalating import ASK_USER
from rolecall_workers.tools.tool import Tool

_BUILT_IN = {
    RESEARCHER: researcher.ROLE,
    DEVELOPER: developer.ROLE,
    TESTER: tester.ROLE,
    REVIEWER: reviewer.ROLE,
}


def load_role(name: str, settings: Settings) -> Role:
    check_tool_settings(settings)
    own = settings.roles.get(name)
    if name not in _BUILT_IN and not own:
        raise InputError(f"There is no role {name!r}. There are {', '.join(settings.cards())}.")
    role = _BUILT_IN.get(name) or Role(prompt="", tool_names=READING)
    role = _changed(role, own, name) if own else role
    tools = [tool for tool_name in role.tool_names for tool in _tools(tool_name, settings)]
    if name in _BUILT_IN and not (own and own.tools is not None):
        tools += _tools(ASK_USER, settings)
    names = [tool.spec.name for tool in tools] + [role.ending.spec.name]
    if repeated := {tool for tool in names if names.count(tool) > 1}:
        raise InputError(f"The role {name} has more than one tool named {', '.join(sorted(repeated))}.")
    return replace(role, tools=Toolbox(tools))


def _tools(name: str, settings: Settings) -> list[Tool]:
    def is_marked(tool: Tool) -> bool:
        references = (name, tool.spec.name, f"{name}/{tool.spec.name}")
        return any(settings.tools[each].needs_approval for each in references if each in settings.tools)

    return [replace(tool, needs_approval=is_marked(tool)) for tool in tools_named(name, settings)]


def _changed(role: Role, own: RoleSettings, name: str) -> Role:
    role = researcher.citing(role, own)
    ending = role.ending
    if own.gate is not None and name != TESTER:  # whose verdict is the test run's
        ending = reviewer.VERDICT if own.gate else SUMMARY if ending is reviewer.VERDICT else ending
    if own.output:
        ending = with_output(ending, own.output, name)
    reshaped = own.prompt or own.tools is not None or ending is not role.ending
    return replace(
        role,
        prompt=own.prompt or role.prompt,
        tool_names=role.tool_names if own.tools is None else own.tools,
        max_steps=own.max_steps or role.max_steps,
        ending=ending,
        guide=None if reshaped else role.guide,  # a guide knows only the role as it ships
        reads_diff=role.reads_diff or bool(own.gate),
    )
