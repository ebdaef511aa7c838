"""Makes the settings of a role that is defined in Python, after which it is a role like any other."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rolecall.authoring.outputs import schema_for
from rolecall.authoring.references import FileFinder, Referrer, resolve
from rolecall.authoring.role import Role
from rolecall.authoring.tools import signature_of
from rolecall.config import Settings
from rolecall.config.tables import RoleSettings, Script
from rolecall.errors import InputError
from rolecall.protocol.data import problems
from rolecall.text import one_line


def script_of(roles: Iterable[Role], settings: Settings) -> Script:
    """Checks the roles that a client was given, and describes those that the settings do not serve."""
    roles, referrer = list(roles), Referrer()
    if strays := [each for each in roles if not isinstance(each, Role)]:
        raise InputError(f"`roles` takes only Role objects, and not {strays[0]!r}.")
    if repeated := [name for name, uses in Counter(role.name for role in roles).items() if uses > 1]:
        raise InputError(f"More than one role is named {repeated[0]}.")
    tables = {role.name: _table_of(role, referrer) for role in roles}
    own = {name: table for name, table in tables.items() if not settings.role(name).module}
    try:
        Settings.model_validate(dict(settings.with_roles(own)))
    except ValidationError as error:
        raise InputError(f"The roles are not valid: {problems(error)}.") from None
    paths = tuple(str(Path(each).absolute()) for each in sys.path)
    return Script(roles=own, files=referrer.files, import_path=paths, folder=Path.cwd())


def prepare_imports(settings: Settings) -> None:
    """Lets this process import what the roles name. A script's tools also get its working folder."""
    if (script := settings.script) and not any(isinstance(each, FileFinder) for each in sys.meta_path):
        sys.path[:0] = script.import_path
        sys.meta_path.append(FileFinder(script.files))
        if script.folder.is_dir():
            os.chdir(script.folder)
    # The settings file's folder is searched last, so that nothing in it hides a library.
    if settings.file and str(settings.file.parent) not in sys.path:
        sys.path.append(str(settings.file.parent))


def imported_table(name: str, settings: Settings) -> RoleSettings:
    """Returns a role's settings. If they name a module, its Role fills in what they leave out."""
    table = settings.role(name)
    if not table.module:
        return table
    prepare_imports(settings)
    try:
        values = vars(resolve(table.module)).values()
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}"
        raise InputError(f"Cannot import {table.module} for the role {name}: {reason}") from None
    if not (role := next((each for each in values if isinstance(each, Role) and each.name == name), None)):
        raise InputError(f"The module {table.module} has no Role named {name!r} at its top level.")
    return _table_of(role, Referrer()).but(**table.model_dump(exclude_none=True))


def _table_of(role: Role, referrer: Referrer) -> RoleSettings:
    if isinstance(role.tools, str) or callable(role.tools) or isinstance(role.delegates_to, str | Role):
        raise InputError(f"The role {role.name} needs its tools and its delegates in lists.")
    fields: dict[str, Any] = {name: getattr(role, name) for name in ("prompt", "model", "max_steps", "gate")}
    fields["description"] = role.description or one_line(str(role.prompt), 200)
    if role.output is not None:
        fields["output"] = schema_for(role.output, f"The output of the role {role.name}")
    if not isinstance(role.output, Mapping | None):
        fields["output_type"] = referrer.reference_to(role.output, role, "output")
    try:
        return RoleSettings(
            tools=tuple(_reference(role, place, referrer) for place in range(len(role.tools))),
            delegates_to=tuple(each.name if isinstance(each, Role) else each for each in role.delegates_to),
            **fields,
        )
    except ValidationError as error:
        raise InputError(f"The role {role.name} is not valid: {problems(error)}.") from None


def _reference(role: Role, place: int, referrer: Referrer) -> str:
    if isinstance(function := role.tools[place], str):
        return function
    shown = getattr(getattr(function, "func", function), "__name__", None) or one_line(repr(function))
    what = f"The tool {shown} of the role {role.name}"
    try:
        signature = signature_of(function)
        signature.arguments.model_json_schema()
    except Exception as error:
        raise InputError(f"{what} has no schema: {one_line(str(error).partition('. ')[0], 300)}.") from None
    if not (reference := referrer.reference_to(function, role, f"tools.{place}")):
        raise InputError(f"{what} cannot be imported by a worker. Define it at the top level of a file.")
    if signature.untyped:
        raise InputError(f"{what} needs a type for its parameter {', '.join(signature.untyped)}.")
    signature.check(f"{shown} of the role {role.name}")
    return reference
