"""Loads a role: a built-in one as the settings have changed it, or one of the user's own."""

from dataclasses import replace

from rolecall.config import Settings
from rolecall.config.tables import RoleSettings
from rolecall.errors import InputError
from rolecall_workers.roles.built_in import ROLES
from rolecall_workers.roles.output_schema import OutputSchema
from rolecall_workers.roles.role import Role
from rolecall_workers.tools import READING, RESEARCH, load_tools


def load_role(name: str, settings: Settings) -> Role:
    if name not in settings.all_cards():
        raise InputError(f"There is no role {name!r}. There are {', '.join(settings.cards())}.")
    role, own = ROLES.get(name) or Role("", READING), settings.roles.get(name) or RoleSettings()
    tool_names = role.tool_names if own.tools is None else own.tools
    has_own_findings = "findings" in (own.output or {}).get("properties", ())
    return replace(
        role,
        prompt=own.prompt or role.prompt,
        tool_names=tool_names,
        max_steps=own.max_steps or role.max_steps,
        cites=role.cites
        or not (own.gate or has_own_findings or {*RESEARCH, "run_python"}.isdisjoint(tool_names)),
        works_on_a_copy=role.works_on_a_copy and own.tools is None,
        output=OutputSchema(own.output, name) if own.output else None,
        is_stock=not (own.prompt or own.output or own.tools is not None),
        tools=load_tools(name, tool_names, settings),
    )
