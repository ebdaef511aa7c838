"""Questions about a job's graph of tasks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from rolecall.protocol.jobs import Task
from rolecall.protocol.plans import BASELINE
from rolecall.protocol.roles import MANAGER

Tasks = Mapping[str, Task]


def is_work(task: Task) -> bool:
    """Part of the plan in force, and not of the planning, preparing and answering around it."""
    return not task.retired and task.spec.role != MANAGER and task.id != BASELINE


def work(tasks: Tasks) -> dict[str, Task]:
    return {name: task for name, task in tasks.items() if is_work(task)}


def is_settled(task: Task) -> bool:
    return task.state in ("finished", "skipped") or task.retired


def objects(task: Task) -> bool:
    decides = task.gate and not task.spec.advisory and not task.retired
    return decides and task.result is not None and task.result.verdict == "revise"


def judged_by(gate: Task, tasks: Tasks) -> list[Task]:
    """A gate's nearest ancestors that are not gates. Tests can only judge those that change files."""
    runs_tests = gate.writes
    return nearest(
        gate, tasks, lambda task: not task.gate and not task.is_dropped and (task.writes or not runs_tests)
    )


def nearest(task: Task, tasks: Tasks, wanted: Callable[[Task], bool]) -> list[Task]:
    """The first wanted task on each path back from this one."""
    reached = _reach(task.spec.needs, lambda name: () if wanted(tasks[name]) else tasks[name].spec.needs)
    return [tasks[name] for name in reached if wanted(tasks[name])]


def ancestors(names: Iterable[str], tasks: Tasks) -> list[str]:
    needs = (need for name in names for need in tasks[name].spec.needs)
    return _reach(needs, lambda name: tasks[name].spec.needs)


def descendants(names: Iterable[str], tasks: Tasks) -> list[str]:
    needed_by = defaultdict(list)
    for task in tasks.values():
        for need in task.spec.needs:
            needed_by[need].append(task.id)
    return _reach([child for name in names for child in needed_by[name]], needed_by.__getitem__)


def leaves(tasks: Tasks) -> list[str]:
    needed = {need for task in tasks.values() for need in task.spec.needs}
    return [name for name in tasks if name not in needed]


def _reach(start: Iterable[str], onward: Callable[[str], Iterable[str]]) -> list[str]:
    """Breadth first, and in a stable order, so that the scheduler's output never depends on hashing."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for name in found:
        for other in onward(name):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
