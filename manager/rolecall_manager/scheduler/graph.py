"""Queries on a job's graph of tasks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from rolecall.protocol.jobs import TaskRecord
from rolecall.protocol.roles import MANAGER
from rolecall.protocol.task_results import AnyResult, GateResult
from rolecall.protocol.tasks import ChooseTask, ForEachTask, GateTask

Tasks = Mapping[str, TaskRecord]


def is_work(task: TaskRecord) -> bool:
    """Says whether the task belongs to the current plan, and not to the planning or answering around it."""
    return not task.retired and task.role != MANAGER and task.kind != "baseline" and not task.parent


def work(tasks: Tasks) -> dict[str, TaskRecord]:
    return {name: task for name, task in tasks.items() if is_work(task)}


def is_settled(task: TaskRecord) -> bool:
    return task.state in ("finished", "skipped") or task.retired


def decides(task: TaskRecord) -> bool:
    """Says whether the task is a gate whose verdict counts."""
    is_advisory = isinstance(task.definition, GateTask) and task.definition.advisory
    return task.gate and not is_advisory and not task.retired


def says_revise(result: AnyResult | None) -> bool:
    return isinstance(result, GateResult) and result.verdict == "revise"


def objects(task: TaskRecord) -> bool:
    return decides(task) and says_revise(task.result)


def delivers(task: TaskRecord) -> bool:
    """Says whether later tasks build on this one. Otherwise they see through it to what it needs."""
    return not (task.is_dropped or task.feeds_a_choice or task.kind == "for_each")


def unfolds(tasks: Tasks) -> bool:
    """Says whether the plan's shape depends on results. Such a plan is never widened."""
    return any(task.definition.when or task.kind == "for_each" for task in work(tasks).values())


def name_in_plan(task: TaskRecord) -> str:
    return task.definition.stands_for if isinstance(task.definition, ChooseTask) else task.id


def members_of(task: TaskRecord, tasks: Tasks) -> list[TaskRecord]:
    """Returns the tasks that a `for_each` has made so far."""
    if not isinstance(task.definition, ForEachTask):
        return []
    return [tasks[name] for name in task.needs if name not in task.definition.template.needs]


def judged_by(gate: TaskRecord, tasks: Tasks) -> list[TaskRecord]:
    """Returns a gate's nearest ancestors that are not gates. Tests judge only those that change files."""
    judges_all = gate.kind == "review"

    def is_judged(task: TaskRecord) -> bool:
        return not task.gate and delivers(task) and (task.writes or judges_all)

    return nearest(gate, tasks, is_judged)


def nearest(task: TaskRecord, tasks: Tasks, wanted: Callable[[TaskRecord], bool]) -> list[TaskRecord]:
    """Returns the first wanted task on each path back from this one."""
    reached = _reach(task.needs, lambda name: () if wanted(tasks[name]) else tasks[name].needs)
    return [tasks[name] for name in reached if wanted(tasks[name])]


def ancestors(names: Iterable[str], tasks: Tasks) -> list[str]:
    needs = (need for name in names for need in tasks[name].needs)
    return _reach(needs, lambda name: tasks[name].needs)


def descendants(names: Iterable[str], tasks: Tasks) -> list[str]:
    needed_by = defaultdict(list)
    for task in tasks.values():
        for need in task.needs:
            needed_by[need].append(task.id)
    return _reach([child for name in names for child in needed_by[name]], needed_by.__getitem__)


def leaves(tasks: Tasks) -> list[str]:
    needed = {need for task in tasks.values() for need in task.needs}
    return [name for name in tasks if name not in needed]


def _reach(start: Iterable[str], onward: Callable[[str], Iterable[str]]) -> list[str]:
    """Searches breadth first and in a stable order, so that no output depends on hashing."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for name in found:
        for other in onward(name):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
