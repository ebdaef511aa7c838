"""The messages between users, managers and workers. A message's action decides the type of its payload."""

from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, model_validator

from rolecall.protocol import format_1
from rolecall.protocol.data import Data
from rolecall.protocol.evidence import SuiteRun
from rolecall.protocol.job_spec import Budget, JobSpec, Testing
from rolecall.protocol.jobs import JobState, Question
from rolecall.protocol.plans import Plan
from rolecall.protocol.roles import MANAGER, USER
from rolecall.protocol.statements import Statement
from rolecall.protocol.task_results import AnyResult
from rolecall.protocol.tasks import AnyTask

FailureKind = Literal["task", "fatal", "conflict", "replan"]


class Input(Data):
    """The result of a task that this one needs or judges."""

    task: str
    role: str
    result: AnyResult
    added: bool = False
    """True if the scheduler added that task."""


class Subtask(Data):
    role: str
    instruction: str


class Delegation(Data):
    """An agent hands subtasks to other roles. Its task holds no worker while it waits for them."""

    subtasks: tuple[Subtask, ...]
    place: int
    """The position in the task's journal."""
    start: str | None = None
    """The commit with the agent's files."""


class Delegated(Data):
    """What came of a subtask: a result, or an error."""

    task: str
    role: str
    result: AnyResult | None = None
    error: str | None = None


class Assignment(Data):
    """All that a worker needs to do one round of a task."""

    job: JobSpec
    task: AnyTask
    as_written: bool = False
    """True if the user wrote the instruction, and not a planner."""
    may_be_the_answer: bool = False
    """True if the task's text may reach the user as it is."""
    round: int = 1
    model: str
    inputs: tuple[Input, ...] = ()
    start: tuple[str, ...] = ()
    """The commits to merge and start from. With none, the task starts from the job's snapshot."""
    criteria: tuple[str, ...] = ()
    baseline: SuiteRun | None = None
    previous: str | None = None
    """The summary that the task gave in its last round."""
    feedback: tuple[str, ...] = ()
    lessons: tuple[str, ...] = ()
    clean_start: bool = False
    answers: dict[int, str | None] = {}
    delegated: dict[int, tuple[Delegated, ...]] = {}
    """By the place in the journal. Where a delegation was refused, `answers` has the reason."""
    gives_output: bool = False
    """True if the task's result must have the shape of the job's output."""
    may_replan: bool = False
    missing: tuple[str, ...] = ()
    """Says which optional tasks were dropped, and why."""
    said: tuple[Statement, ...] = ()
    """All that the user has said since submitting the job."""


class Failure(Data):
    """A `conflict` leads to a merge task, `replan` to a new plan, and `fatal` to the end of the job."""

    error: str
    kind: FailureKind = "task"
    lesson: str | None = None


class Reason(Data):
    reason: str


class Decision(Data):
    """A person's answer to a plan, a question or a tool that waits."""

    approved: bool = True
    text: str = ""
    plan: Plan | None = None


class RetryOptions(Data):
    ended: float
    """The time at which the job ended. It tells a late or repeated order from a new one."""
    from_task: str | None = None
    feedback: str | None = None
    key: str | None = None
    """Names the feedback, as a key names a tell."""
    budget: Budget
    testing: Testing | None = None


class Ending(Data):
    state: JobState
    verified: bool
    error: str | None = None


def is_format_1(message: Any) -> bool:
    return isinstance(message, dict) and message.get("version") == 1


class Envelope(Data):
    version: Literal[2] = 2
    sender: str
    receiver: str = MANAGER
    job: str
    task: str | None = None
    serial: int = 0

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: Any) -> Any:
        return format_1.message(fields) if is_format_1(fields) else fields

    @property
    def attempt(self) -> str:
        """The id of one assignment of one task."""
        return f"{self.job}/{self.task}/{self.serial}"

    @classmethod
    def replying(cls, message: "Assign", payload: Data) -> Self:
        ids = {"job": message.job, "task": message.task, "serial": message.serial}
        return cls.model_validate({"sender": message.receiver, "payload": payload, **ids})


class Submit(Envelope):
    sender: str = USER
    action: Literal["submit"] = "submit"
    payload: JobSpec


class Cancel(Envelope):
    sender: str = USER
    action: Literal["cancel"] = "cancel"
    payload: Reason


class Decide(Envelope):
    """With a `task`, it answers that task. With none, `serial` says which of the job's plans is meant."""

    sender: str = USER
    action: Literal["decide"] = "decide"
    payload: Decision


class Tell(Envelope):
    sender: str = USER
    action: Literal["tell"] = "tell"
    payload: Statement


class Retry(Envelope):
    sender: str = USER
    action: Literal["retry"] = "retry"
    payload: RetryOptions


class Abort(Envelope):
    """Fails a job from outside its tasks, as when its deadline passes."""

    sender: str = MANAGER
    action: Literal["abort"] = "abort"
    payload: Reason


class Assign(Envelope):
    sender: str = MANAGER
    action: Literal["assign"] = "assign"
    payload: Assignment


class Withdraw(Envelope):
    sender: str = MANAGER
    action: Literal["withdraw"] = "withdraw"
    payload: Reason


class Report(Envelope):
    action: Literal["report"] = "report"
    payload: AnyResult
    heard: int = 0
    """How many of the user's statements the task was shown."""


class Fail(Envelope):
    action: Literal["fail"] = "fail"
    payload: Failure


class Ask(Envelope):
    action: Literal["ask"] = "ask"
    payload: Question


class Delegate(Envelope):
    action: Literal["delegate"] = "delegate"
    payload: Delegation


class Pause(Envelope):
    """The job has begun to wait for a person."""

    sender: str = MANAGER
    receiver: str = USER
    action: Literal["pause"] = "pause"
    payload: Reason


class End(Envelope):
    sender: str = MANAGER
    receiver: str = USER
    action: Literal["end"] = "end"
    payload: Ending


Incoming = Submit | Cancel | Decide | Tell | Retry | Abort | Report | Fail | Ask | Delegate
Outgoing = Assign | Withdraw | Pause | End


@cache
def _incoming() -> TypeAdapter[Incoming]:
    return TypeAdapter(Annotated[Incoming, Field(discriminator="action")])


def parse_incoming(raw: bytes) -> Incoming:
    return _incoming().validate_json(raw)


class Event(Data):
    """A line of a job's log: a message, or a worker's note on its progress."""

    sender: str
    receiver: str
    action: str
    payload: dict[str, Any]
    job: str
    task: str | None = None
    time: float
    id: str
    """Given as `after`, it resumes reading the log behind this event."""
