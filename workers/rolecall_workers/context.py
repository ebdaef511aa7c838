"""What a worker's handlers and tools are given to work with."""

from rolecall.runtime.attempt import Attempt
from rolecall.runtime.context import TaskContext
from rolecall.services import Services
from rolecall_workers.workspace import Workspace


class WorkerContext(TaskContext):
    """A task's context, with its files. If it `runs_commands`, they include what `--setup` installed."""

    def __init__(self, attempt: Attempt, services: Services, runs_commands: bool) -> None:
        super().__init__(attempt, services)
        self.workspace = Workspace(self, runs_commands=runs_commands)
