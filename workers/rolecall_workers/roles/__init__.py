"""Loads a role: a built-in one as the settings have changed it, or one of the user's own."""

from dataclasses import replace

from rolecall.authoring.definitions import imported_table, prepare_imports
from rolecall.authoring.outputs import checked_schema
from rolecall.authoring.references import resolve
from rolecall.config import Settings
from rolecall.config.tables import RoleSettings
from rolecall.errors import InputError
from rolecall.runtime.output_schema import OutputSchema
from rolecall_workers.roles.built_in import ROLES
from rolecall_workers.roles.role import Role
from rolecall_workers.tools import READING, RESEARCH, load_tools


def load_role(name: str, settings: Settings) -> Role:
    if name not in settings.all_cards():
        raise InputError(f"There is no role {name!r}. There are {', '.join(settings.cards())}.")
    prepare_imports(settings)
    own = imported_table(name, settings)
    settings = settings.but(roles=settings.roles | {name: own})
    role = ROLES.get(name) or Role("", READING)
    if own.module or (settings.script and name in settings.script.roles):  # it owes nothing to a namesake
        role = Role("", ())
    tool_names = role.tool_names if own.tools is None else own.tools
    has_own_findings = "findings" in (own.output or {}).get("properties", ())
    return replace(
        role,
        card=settings.all_cards()[name],
        prompt=own.prompt or role.prompt,
        tool_names=tool_names,
        max_steps=own.max_steps or role.max_steps,
        cites=role.cites
        or not (own.gate or has_own_findings or {*RESEARCH, "run_python"}.isdisjoint(tool_names)),
        works_on_a_copy=role.works_on_a_copy and own.tools is None,
        output=_output_of(name, own),
        is_stock=not (own.prompt or own.output or own.delegates_to or own.tools is not None),
        tools=load_tools(name, tool_names, settings),
    )


def _output_of(role: str, own: RoleSettings) -> OutputSchema | None:
    if not own.output:
        return None
    name = f"The output of the role {role}"
    try:
        python_type = resolve(own.output_type) if own.output_type else None
    except AttributeError:  # it is defined behind the script's guard, so only its schema is known
        python_type = None
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} cannot be imported: {type(error).__name__}: {error}") from None
    return OutputSchema(checked_schema(own.output, name), name, python_type)
