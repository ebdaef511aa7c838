"""A job's progress: its task graph, live, in a terminal, and plain lines in a pipe."""

import sys
import time
from collections.abc import Callable
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING

from rolecall import Job, Result
from rolecall.client.admin import AdminClient
from rolecall.client.events import describe
from rolecall.client.reports import spending
from rolecall.protocol.roles import MANAGER
from rolecall.protocol.views import Awaited
from rolecall.text import printable
from rolecall_manager.cli.approvals import what_is_awaited
from rolecall_manager.cli.output import tell

if TYPE_CHECKING:
    from rich.console import RenderableType

NOTICE_SECONDS = 1
ROWS_SHOWN = 20

_MARKS = {
    "pending": ("·", "dim"),
    "queued": ("○", "yellow"),
    "running": ("●", "cyan"),
    "finished": ("✓", "green"),
    "failed": ("✗", "red"),
    "skipped": ("-", "dim"),
}


def follow(client: AdminClient, job: Job, decide: Callable[[Job, Awaited], None]) -> None:
    """`decide` is called when the job waits for a person who is there to ask."""
    if sys.stderr.isatty():
        _in_terminal(client, job, decide if sys.stdin.isatty() else None)
    else:
        _in_lines(client, job)


class Notices:
    """Says why a job is not moving, once for each reason."""

    def __init__(self) -> None:
        self._next = time.monotonic() + NOTICE_SECONDS
        self._told: set[str] = set()

    def check(self, client: AdminClient, job_id: str) -> None:
        if time.monotonic() > self._next:
            self._next = time.monotonic() + NOTICE_SECONDS
            for notice in _notices(client.patient_status(job_id)):
                if notice not in self._told:
                    self._told.add(notice)
                    tell(notice)


def _notices(result: Result) -> list[str]:
    return [*result.notices, *(what_is_awaited(result.id, awaited) for awaited in result.waiting_for)]


def _in_lines(client: AdminClient, job: Job) -> None:
    notices = Notices()
    for page in client.follow(job.id):
        for event in page:
            if event.action != "submit" and (text := describe(event)):
                tell(f"[{event.task or 'job'}] {text}")
        notices.check(client, job.id)


def _in_terminal(client: AdminClient, job: Job, decide: Callable[[Job, Awaited], None] | None) -> None:
    from rich.console import Console
    from rich.live import Live

    latest: dict[str | None, str] = {}
    manager_task: str | None = ""
    started = time.monotonic()
    with Live(
        console=Console(stderr=True), auto_refresh=False, redirect_stdout=False, redirect_stderr=False
    ) as live:
        for page in client.follow(job.id):
            for event in page:
                if event.action == "assign" and event.receiver == MANAGER:
                    manager_task = event.task
                elif event.task == manager_task and event.action in ("report", "fail"):
                    manager_task = ""
                latest[event.task] = describe(event) or latest.get(event.task, "")
            result = client.patient_status(job.id)
            if decide and result.waiting_for:
                live.update("", refresh=True)
                live.stop()
                decide(job, result.waiting_for[0])
                live.start()
            else:
                picture = _picture(result, latest, latest.get(manager_task), time.monotonic() - started)
                live.update(picture, refresh=True)


def _picture(
    result: Result, latest: dict[str | None, str], managers: str | None, seconds: float
) -> "RenderableType":
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2), expand=True)
    for ratio in (None, None, None, 1):
        grid.add_column(no_wrap=True, overflow="ellipsis", ratio=ratio, max_width=None if ratio else 32)
    tasks = {task.id: task for task in result.tasks}
    depth: dict[str, int] = {}
    for name in TopologicalSorter({task.id: task.needs for task in result.tasks}).static_order():
        depth[name] = max((depth[need] + 1 for need in tasks[name].needs), default=0)
    rows = sorted(result.tasks, key=lambda task: (task.kind != "baseline", depth[task.id]))
    first_open = next((index for index, task in enumerate(rows) if task.state != "finished"), len(rows))
    for task in rows[max(0, min(first_open, len(rows) - ROWS_SHOWN)) :][:ROWS_SHOWN]:
        mark, style = _MARKS[task.state]
        after = f"after {', '.join(task.needs)}" if task.needs else ""
        doing = "" if task.state == "pending" else latest.get(task.id, "")
        grid.add_row(
            Text(f"{mark} {task.id}", style), Text(task.role), Text(after, "dim"), Text(printable(doing))
        )
    footer = f"{result.state}, {seconds:.0f} s, {spending(result.usage)}"
    lines = [managers and not result.ended and f"manager: {managers}", *_notices(result), footer]
    return Group(grid, *(Text(printable(line), "bold" if line is footer else "") for line in lines if line))
