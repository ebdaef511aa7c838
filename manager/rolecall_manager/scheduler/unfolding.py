"""`when` and `for_each`: the parts of a plan's shape that earlier results decide."""

import json
from collections.abc import Callable
from typing import Any

from rolecall.errors import TaskFailed
from rolecall.protocol.jobs import ENDED, JobRecord, TaskRecord
from rolecall.protocol.plans import MAX_ITEMS, MAX_TASKS, MAX_TEXT, REFERENCE
from rolecall.protocol.references import References, value_of
from rolecall.protocol.task_results import ComputedResult
from rolecall.protocol.tasks import AgentTask, ForEachTask, ToolTask
from rolecall.text import one_line
from rolecall_manager.scheduler import graph
from rolecall_manager.scheduler.transitions import give_up_on, put, with_tasks

_FALSE = ("", "false", "no", "none")


def unfolded(job: JobRecord, passed_in: Callable[[JobRecord], set[str]]) -> JobRecord:
    """Decides all that can be decided. `passed_in` gives the tasks that others may build on."""
    while job.state not in ENDED and (undecided := _undecided(job)):
        before, passed = job, passed_in(job)
        for task in undecided:
            if job.state not in ENDED and passed.issuperset(_sources_of(task)):
                job = _decided(job, task, passed)
        if job is before:
            break
    return job


def _undecided(job: JobRecord) -> list[TaskRecord]:
    pending = (task for task in job.tasks.values() if task.state == "pending" and not task.retired)
    return [
        task
        for task in pending
        if task.definition.when or task.kind == "for_each" or _has_no_subject(job, task)
    ]


def _has_no_subject(job: JobRecord, task: TaskRecord) -> bool:
    """A gate is not wanted if none of its work was, nor a tool if it would be given an unwanted result."""

    def is_unwanted(need: TaskRecord) -> bool:
        return need.is_dropped and need.is_unwanted

    if isinstance(task.definition, ToolTask):
        unwanted = [name for name in task.needs if is_unwanted(job.tasks[name])]
        named = (
            REFERENCE.findall(json.dumps(task.definition.arguments, ensure_ascii=False)) if unwanted else []
        )
        return any(name in (each, each.partition(".")[0]) for name in unwanted for each in named)
    if task.kind not in ("review", "test") or not task.needs:
        return False
    needs = (job.tasks[name] for name in task.needs)
    return all(
        is_unwanted(each)
        or (each.kind == "for_each" and each.result and not graph.members_of(each, job.tasks))
        for each in needs
    )


def _sources_of(task: TaskRecord) -> tuple[str, ...]:
    return task.definition.template.needs if isinstance(task.definition, ForEachTask) else task.needs


def _decided(job: JobRecord, task: TaskRecord, passed: set[str]) -> JobRecord:
    definition = task.definition
    try:
        if _has_no_subject(job, task) or (
            definition.when and not _is_true(_looked_up(definition.when, job, task))
        ):
            job = _with_members(job, task, []) if isinstance(definition, ForEachTask) else job
            return put(job, job.tasks[task.id].but(state="skipped", is_unwanted=True))
        if not isinstance(definition, ForEachTask):
            return job
        items = _items(job, task, definition.items)
        members = [_member(definition, number, item) for number, item in enumerate(items, 1)]
    except TaskFailed as error:
        task = task.but(error=str(error))
        if definition.optional:
            job = (
                _with_members(put(job, task), task, [])
                if isinstance(definition, ForEachTask)
                else put(job, task)
            )
            return put(job, job.tasks[task.id].but(state="skipped"))
        return give_up_on(job, task, f"Task {task.id} cannot run. {error}")
    current = graph.members_of(task, job.tasks)
    if list(map(_without_needs, members)) != [_without_needs(each.definition) for each in current]:
        return _with_members(job, task, members)
    if not passed.issuperset(task.needs):
        return job
    values = [value_of(each.result) if each.result else None for each in current]
    return put(
        job, task.but(state="finished", latest=ComputedResult(summary=json.dumps(values, ensure_ascii=False)))
    )


def _looked_up(text: str, job: JobRecord, task: TaskRecord) -> Any:
    """A task that the job has gone on without gives None."""
    [reference] = REFERENCE.findall(text)
    sources = (job.tasks[name] for name in _sources_of(task))
    results = References({graph.name_in_plan(each): each.result for each in sources if each.result})
    return results.value(reference) if reference in results else None


def _is_true(value: Any) -> bool:
    return value.strip().rstrip(".").lower() not in _FALSE if isinstance(value, str) else bool(value)


def _items(job: JobRecord, task: TaskRecord, reference: str) -> list[Any]:
    items = [] if (found := _looked_up(reference, job, task)) is None else found
    if not isinstance(items, list):
        raise TaskFailed(f"{reference} is not a JSON list: {one_line(json.dumps(items, ensure_ascii=False))}")
    if len(items) > MAX_ITEMS:
        raise TaskFailed(f"{reference} has {len(items):,} items, and the limit of for_each is {MAX_ITEMS}.")
    others = sum(not each.retired for each in job.tasks.values()) - len(graph.members_of(task, job.tasks))
    if others + len(items) > MAX_TASKS:
        raise TaskFailed(f"Its {len(items)} items would take the job past the limit of {MAX_TASKS:,} tasks.")
    return items


def _member(group: ForEachTask, number: int, item: Any) -> AgentTask | ToolTask:
    member, references = group.template.but(id=f"{group.id}.{number}", when=None), References({}, (item,))
    if isinstance(member, ToolTask):  # a worker fills in its arguments, so that no item is run as a command
        return member.but(item=(item,))
    instruction = references.in_text(member.instruction)
    if instruction == member.instruction:
        instruction += references.in_text("\n\nThe item: {{item}}")
    if len(instruction) > MAX_TEXT:
        raise TaskFailed(f"With item {number}, its instruction passes the limit of {MAX_TEXT:,} characters.")
    return member.but(instruction=instruction)


def _without_needs(task: Any) -> Any:
    """A merge may have been put before a task since it was made."""
    return task.but(needs=())


def _with_members(job: JobRecord, task: TaskRecord, members: list[AgentTask | ToolTask]) -> JobRecord:
    """Replaces the tasks that an earlier list gave."""
    outdated = graph.members_of(task, job.tasks)
    job = put(job, *(each.needing().but(retired=True, state="skipped", question=None) for each in outdated))
    needs = [each.id for each in members] or _sources_of(task)
    return put(with_tasks(job, *members), task.needing(*needs))
