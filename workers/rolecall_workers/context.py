"""What a worker's handlers and tools are given to work with."""

import hashlib
import json
from collections import Counter
from typing import Any

from rolecall.runtime.attempt import Attempt
from rolecall.runtime.context import TaskContext
from rolecall.services import Services
from rolecall_workers.workspace import Workspace


class CallKeys:
    """Gives a tool call its idempotency key. Only after a success is the same call a new one."""

    def __init__(self, job: str, task: str) -> None:
        self._scope = (job, task)
        self._successes: Counter[str] = Counter()

    def key_of(self, tool: str, arguments: dict[str, Any]) -> str:
        digest = self._digest(tool, arguments)
        return f"{digest}-{self._successes[digest]}"

    def succeeded(self, tool: str, arguments: dict[str, Any]) -> None:
        self._successes[self._digest(tool, arguments)] += 1

    def _digest(self, tool: str, arguments: dict[str, Any]) -> str:
        return hashlib.sha256(
            json.dumps([*self._scope, tool, arguments], sort_keys=True).encode()
        ).hexdigest()[:32]


class WorkerContext(TaskContext):
    """A task's context, with its files. If it `runs_commands`, they include what `--setup` installed."""

    def __init__(self, attempt: Attempt, services: Services, runs_commands: bool) -> None:
        super().__init__(attempt, services)
        self.workspace = Workspace(self, runs_commands=runs_commands)
        self.runs_asked: Counter[str] = Counter()
        self.call_keys = CallKeys(self.job_id, self.assignment.task.id)
