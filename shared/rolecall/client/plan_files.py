"""Plans as users write them, in JSON or YAML."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rolecall.errors import InputError
from rolecall.model_names import check_model_name
from rolecall.protocol.data import problems
from rolecall.protocol.plans import Needs, Plan, faults
from rolecall.protocol.roles import RoleCard
from rolecall.text import read_input_file

MAX_VALUES = 1_000_000


def read_plan(source: str | Path | Mapping[str, Any], roles: Mapping[str, RoleCard], finished: Needs) -> Plan:
    name = "The plan" if isinstance(source, Mapping) else f"The plan {source}"
    data = source if isinstance(source, Mapping) else _parsed(read_input_file(Path(source), "plan"), name)
    data = {"tasks": data} if isinstance(data, list) else data
    if not isinstance(data, Mapping):
        raise InputError(f'{name} holds no tasks. Write it as {{"tasks": [...]}}.')
    data = _lower_keys(data)
    if isinstance(data.get("tasks"), list):
        data["tasks"] = [_lower_keys(task) if isinstance(task, Mapping) else task for task in data["tasks"]]
    try:
        plan = Plan.model_validate(data).tidied(roles, finished)
    except ValidationError as error:
        raise InputError(f"{name} is not valid: {problems(error)}.") from None
    if found := faults(plan, roles, finished):
        raise InputError(f"{name} cannot run: {'; '.join(found)}.")
    return plan.but(
        tasks=tuple(task.but(model=task.model and check_model_name(task.model)) for task in plan.tasks)
    )


def as_yaml(plan: Plan) -> str:
    import yaml

    return yaml.safe_dump(
        plan.model_dump(mode="json", exclude_defaults=True), sort_keys=False, allow_unicode=True
    )


def _lower_keys(fields: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in fields.items()}


def _parsed(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        complaint = f"{name} is not valid JSON: {error}."
    import yaml

    class Loader(yaml.SafeLoader):
        """Leaves dates, `no` and `on` as text, where YAML 1.1 would make something else of a task's name."""

        yaml_implicit_resolvers = {
            first: [
                (tag, pattern)
                for tag, pattern in resolvers
                if "timestamp" not in tag and ("bool" not in tag or first in "tTfF")
            ]
            for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
        }

    try:
        data = yaml.load(text, Loader)
        if _size(data, {}) > MAX_VALUES:
            raise InputError(f"{name} holds more than {MAX_VALUES:,} values once its aliases are expanded.")
    except (yaml.YAMLError, RecursionError) as error:
        if not text.lstrip().startswith(("{", "[")):
            complaint = f"{name} is not valid YAML: {' '.join(str(error).split())}"
        raise InputError(complaint) from None
    return data


def _size(value: Any, known: dict[int, int]) -> int:
    if isinstance(value, dict | list) and id(value) not in known:
        known[id(value)] = 1 + sum(
            _size(item, known) for item in (value.values() if isinstance(value, dict) else value)
        )
    return known.get(id(value), 1)
