"""What a task's handler is given to work with."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from rolecall.errors import InputError, MemoryAway, RedisAway, Unreachable
from rolecall.files.history import History
from rolecall.protocol.jobs import Question
from rolecall.protocol.messages import Delegation
from rolecall.runtime.admission import Admission
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.journal import Journal
from rolecall.runtime.listener import Listener
from rolecall.runtime.model_calls import ModelCaller
from rolecall.services import Services

if TYPE_CHECKING:
    from rolecall.memory import Memory


class WaitingForUser(BaseException):
    """Ends the attempt. Another one replays the journal once a person has answered."""

    def __init__(self, question: Question) -> None:
        self.question = question


class WaitingForSubtasks(BaseException):
    """Ends the attempt. Another one replays the journal once the subtasks have ended."""

    def __init__(self, delegation: Delegation) -> None:
        self.delegation = delegation


class TaskContext:
    def __init__(self, attempt: Attempt, services: Services) -> None:
        self.attempt = attempt
        self.assignment = attempt.message.payload
        self.job_id, self.job = attempt.message.job, self.assignment.job
        self.journal = Journal(attempt.stored_journal, attempt.lease, attempt.checkpoint)
        self.model = ModelCaller(attempt, self.journal, services)
        self.listener = Listener(attempt, self.journal, self.model, services.redact)
        self.history = History(self.job.snapshot, services.store.blobs, attempt.attachment)
        self.admission = Admission(attempt, services)
        self.settings = services.settings
        self.store = services.store
        self.redact = services.redact
        self.document_index = services.document_index
        self.shared = services.shared
        self._services = services
        attempt.stored_journal = ()

    @contextmanager
    def memory(self) -> Iterator["Memory"]:
        """Gives long-term memory. Its failures in the block become MemoryAway, which a task can outlive."""
        try:
            yield self._services.memory(hurried=True)
        except RedisAway:  # the task is handed back, and asks again
            raise
        except (Unreachable, InputError) as error:
            raise MemoryAway(str(error)) from None

    def ask_user(self, kind: Literal["question", "tool"], text: str) -> str | None:
        """Returns the user's answer, or None for a refusal. Raises WaitingForUser until there is one."""
        if self.journal.position not in self.assignment.answers:
            raise WaitingForUser(Question(kind=kind, text=text, place=self.journal.position))
        return self.assignment.answers[self.journal.position]
