"""A plan as a user or a planner writes it: a graph of tasks. `faults` says why one cannot run."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import (
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from rolecall.protocol.choices import MAX_CANDIDATES
from rolecall.protocol.data import Data
from rolecall.protocol.roles import RoleCard

MAX_TASKS = 1000
MAX_TEXT = 100_000
MAX_ITEMS = 500
ITEM = "item"

_TASK_ID = re.compile(r"[^\W_][\w.\- ]{0,63}")
REFERENCE = re.compile(r"\{\{\s*([\w.\- ]{1,200}?)\s*\}\}")


def _as_list(value: Any) -> Any:
    return () if value in (None, "") else (value,) if isinstance(value, str | int) else value


Needs = Mapping[str, tuple[str, ...]]
"""The ids of some tasks, each with those that it needs."""
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


class TaskSpec(Data):
    """A task as a plan gives it. The scheduler makes a task of the right kind from it."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    role: str
    instruction: str = Field(default="", max_length=MAX_TEXT)
    needs: Names = ()
    accept: Names = ()
    optional: bool = False
    """If it fails, the job goes on without it."""
    tool: str | None = None
    """If a tool is named, it runs with `arguments`, and no model is called."""
    arguments: dict[str, JsonValue] = Field(default={}, validation_alias=AliasChoices("arguments", "args"))
    model: str | None = None
    advisory: bool = False
    """True if a gate's verdict is only advice for the gate after it, and sends no work back."""
    votes_on: Names = ()
    """It ends with a vote for one of these tasks' answers."""
    tally: bool = False
    """It counts the votes of the tasks that it needs. Only a tie is put to a model."""
    candidates: int | None = Field(default=None, ge=1, le=MAX_CANDIDATES)
    """So many independent attempts are made, and code chooses one."""
    blind: bool = False
    """True if a tester writes its tests while the change that it judges is under way, and never sees it."""
    for_each: str | None = None
    """One task is made for each item of the list that this reference names."""
    when: str | None = None
    """It is skipped unless this reference is true."""

    @field_validator("for_each", "when", mode="before")
    @classmethod
    def _is_one_reference(cls, text: Any) -> Any:
        if text is not None and not (isinstance(text, str) and REFERENCE.fullmatch(text.strip())):
            raise ValueError('write it as "{{TASK}}" or "{{TASK.FIELD}}", in quotes')
        return text

    @model_validator(mode="after")
    def _says_what_to_do(self) -> Self:
        if not (self.instruction or self.tool):
            raise ValueError(f"the task {self.id} has neither an instruction nor a tool")
        return self

    @property
    def follows_instruction(self) -> bool:
        return not (self.tool or self.tally or self.votes_on)

    def makes_a_change(self, roles: Mapping[str, RoleCard]) -> bool:
        card = roles.get(self.role)
        return bool(card and card.writes and not card.gate and self.follows_instruction)

    def can_be_repeated(self, roles: Mapping[str, RoleCard]) -> bool:
        is_gate = self.role in roles and roles[self.role].gate
        return bool(self.tool or (self.follows_instruction and not (is_gate or self.candidates)))

    def refers_to(self) -> list[str]:
        """Returns the tasks that it votes on, and those that it may name in {{braces}}."""
        names = self.references(self.arguments)
        return [*names, *(name.partition(".")[0] for name in names), *self.votes_on]

    def references(self, arguments: Mapping[str, JsonValue]) -> list[str]:
        """Returns what stands in {{braces}} in these arguments, in `for_each` and in `when`."""
        names = REFERENCE.findall(json.dumps(arguments, ensure_ascii=False)) if arguments else []
        names = [name for name in names if not (self.for_each and name.partition(".")[0] == ITEM)]
        return [*names, *REFERENCE.findall(f"{self.for_each} {self.when}")]


class Plan(Data):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    tasks: tuple[TaskSpec, ...]
    answer: Names = ()
    """The tasks whose text, joined, is the answer. With none, the manager writes one."""

    def tidied(self, roles: Collection[str], finished: Collection[str] = ()) -> "Plan":
        """Returns the plan with roles in the team's letter case, and with the needs that references imply."""
        ids = {task.id for task in self.tasks}.union(finished)

        def tidy(task: TaskSpec) -> TaskSpec:
            implied = [name for name in task.refers_to() if name in ids or name in task.votes_on]
            return task.but(
                role=spelled(task.role, roles), needs=tuple(dict.fromkeys([*task.needs, *implied]))
            )

        return self.but(tasks=tuple(map(tidy, self.tasks)))

    def changes_judged_by(self, tester: TaskSpec, roles: Mapping[str, RoleCard]) -> list[str]:
        """Returns the nearest tasks before a tester that change files, or else all in the plan that do."""
        changes = [task.id for task in self.tasks if task.makes_a_change(roles)]
        before = self.before(tester, stop_at=changes)
        return [name for name in changes if name in before] or changes

    def before(self, task: TaskSpec, stop_at: Collection[str] = ()) -> set[str]:
        """Returns all that the task needs, directly or not. The needs of `stop_at` are not followed."""
        needs = {each.id: each.needs for each in self.tasks if each.id not in stop_at}
        found, latest = set[str](), set(task.needs)
        while latest:
            found |= latest
            latest = {need for name in latest for need in needs.get(name, ())} - found
        return found


def spelled(role: str, roles: Collection[str]) -> str:
    if role in roles:
        return role
    return next((known for known in roles if known.casefold() == role.casefold()), role)


def faults(
    plan: Plan, roles: Mapping[str, RoleCard], finished: Needs, max_tasks: int = MAX_TASKS
) -> list[str]:
    """Returns the reasons why the plan cannot run. It may build on the job's `finished` tasks."""
    if not plan.tasks:
        return ["it has no tasks"]
    if (size := sum(1 + (task.candidates or 0) for task in plan.tasks)) > max_tasks:
        counting = " with its candidates" if size > len(plan.tasks) else ""
        return [f"it has {size} tasks{counting}, and the limit is {max_tasks}"]
    ids = Counter(task.id for task in plan.tasks)
    testers = [role for role, card in roles.items() if card.gate and card.writes]
    known = ids.keys() | finished
    repeated = {task.id for task in plan.tasks if task.for_each}
    blindly_judged = {
        name for task in plan.tasks if task.blind for name in plan.changes_judged_by(task, roles)
    }
    checks = {
        "ids used more than once": [name for name, uses in ids.items() if uses > 1],
        "ids that are reserved (plan, answer, and any that starts with _)": [
            name for name in ids if name in ("plan", "answer") or name.startswith("_")
        ],
        "ids that are not 1 to 64 letters, digits, spaces, dots, - or _": [
            name for name in ids if not _TASK_ID.fullmatch(name) and not name.startswith("_")
        ],
        f"unknown roles (there are {', '.join(roles)})": [
            f"{task.role} in {task.id}" for task in plan.tasks if task.role not in roles
        ],
        "needs that name no task": [
            f"{need} in {task.id}" for task in plan.tasks for need in task.needs if need not in known
        ],
        "references that name no task": [
            f"{{{{{name}}}}} in {task.id}" for task in plan.tasks for name in _stray_references(task, known)
        ],
        "candidates for tasks in which no agent changes files": [
            task.id for task in plan.tasks if task.candidates and not task.makes_a_change(roles)
        ],
        "blind tasks that are not a tester's": [
            task.id
            for task in plan.tasks
            if task.blind and not (task.role in testers and task.follows_instruction)
        ],
        "blind testers that do not need exactly one task that changes files": [
            task.id for task in plan.tasks if task.blind and len(plan.changes_judged_by(task, roles)) != 1
        ],
        "for_each on a gate, a vote or a task with candidates": [
            task.id for task in plan.tasks if task.for_each and not task.can_be_repeated(roles)
        ],
        "when on a blind tester, a task with candidates or a change that a blind tester judges": [
            task.id
            for task in plan.tasks
            if task.when and (task.blind or task.candidates or task.id in blindly_judged)
        ],
        "ids that for_each needs for its own tasks": [
            name
            for name in ids
            if name.rpartition(".")[0] in repeated and name.rpartition(".")[2].isdecimal()
        ],
        "for_each on a change that a blind tester judges": sorted(repeated & blindly_judged),
        "the answer names no task": [name for name in plan.answer if name not in known],
        "tasks that need each other in a cycle": _cycle(
            {**finished, **{task.id: task.needs for task in plan.tasks}}
        ),
    }
    return [f"{fault}: {', '.join(names[:20])}" for fault, names in checks.items() if names]


def _stray_references(task: TaskSpec, ids: Collection[str]) -> list[str]:
    """Returns the references that name no task.

    The text of a file is left alone, since it may be a template with braces of its own.
    """
    arguments = {
        name: value for name, value in task.arguments.items() if name not in ("content", "old", "new")
    }
    return [
        name
        for name in task.references(arguments)
        if name not in ids and name.partition(".")[0] not in (*ids, "")
    ]


def _cycle(needs: Needs) -> list[str]:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return [" -> ".join(error.args[1])]
    return []
