"""The state of a job and of its tasks, as the scheduler keeps it."""

from typing import Any, Literal

from pydantic import JsonValue, model_validator

from rolecall.protocol import format_1
from rolecall.protocol.choices import Choice
from rolecall.protocol.data import Data
from rolecall.protocol.evidence import Check, Finding, Label, SuiteRun, Unsupported
from rolecall.protocol.job_spec import JobSpec, Submission
from rolecall.protocol.plans import Plan
from rolecall.protocol.statements import Statement
from rolecall.protocol.task_results import (
    AnyResult,
    BaselineResult,
    LandResult,
    WorkResult,
    choice_of,
    findings_in,
)
from rolecall.protocol.tasks import AgentTask, AnyTask, TaskKind
from rolecall.text import one_line

JobState = Literal["queued", "planning", "waiting", "running", "succeeded", "failed", "cancelled"]
TaskState = Literal["pending", "queued", "running", "finished", "failed", "skipped"]
Rating = Literal["good", "bad"]

ENDED = ("succeeded", "failed", "cancelled")


class Question(Data):
    """What a task asks a person. The task holds no worker while it waits for the answer."""

    kind: Literal["question", "tool"]
    text: str
    place: int
    """The position in the task's journal at which the question came up."""


class TaskRecord(Data):
    """A task and its progress. The state is never "running", since only the store knows of claims."""

    definition: AnyTask
    position: int
    gate: bool = False
    """True if the task's verdict can send the work before it back."""
    writes: bool = False
    state: TaskState = "pending"
    serial: int = 0
    """Counts the times that the task was assigned. Only a reply to the latest assignment counts."""
    round: int = 1
    """Each round has a journal. A task that is assigned again in the same round resumes from it."""
    revisions: int = 0
    failures: int = 0
    feedback: tuple[str, ...] = ()
    lessons: tuple[str, ...] = ()
    carry_on_from: tuple[str, ...] = ()
    """The commits of its own earlier work that the next round starts from."""
    clean_start: bool = False
    failed_tests: int = 0
    repeated: bool = False
    """True if the latest result is the same as the one before."""
    latest: AnyResult | None = None
    """The latest result, which is out of date unless the task is finished."""
    error: str | None = None
    question: Question | None = None
    answers: dict[int, str | None] = {}
    """The user's answers in this round, by each question's place. None is a refusal."""
    subtasks: dict[int, tuple[str, ...]] = {}
    """The tasks that its agent has delegated in this round, by the place in its journal."""
    is_unwanted: bool = False
    """True if it is skipped because of its `when`."""
    told: int = 0
    """How many of the user's statements it is known to have been given."""
    set_aside: bool = False
    """True if the task is a candidate that has missed the feedback which another got."""
    retired: bool = False
    """True if a later plan has no use for the task, which is then kept only for the record."""

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: Any) -> Any:
        return format_1.task_record(fields) if "spec" in fields else fields

    @property
    def id(self) -> str:
        return self.definition.id

    @property
    def kind(self) -> TaskKind:
        return self.definition.kind

    @property
    def role(self) -> str:
        return self.definition.role

    @property
    def needs(self) -> tuple[str, ...]:
        return self.definition.needs

    @property
    def result(self) -> AnyResult | None:
        return self.latest if self.state == "finished" else None

    @property
    def parent(self) -> str | None:
        return self.definition.parent if isinstance(self.definition, AgentTask) else None

    @property
    def is_dropped(self) -> bool:
        """True if the job goes on without the task, which was optional and has failed, or is not wanted."""
        has_failed = self.definition.optional and self.error is not None
        return self.state == "skipped" and (has_failed or self.is_unwanted) and not self.retired

    @property
    def feeds_a_choice(self) -> bool:
        """True if the task's work reaches the job only through a task that chooses among candidates."""
        return self.kind in ("candidate", "blind_test")

    def needing(self, *needs: str) -> "TaskRecord":
        return self.but(definition=self.definition.but(needs=needs))


class WorkOutcome(Data):
    """How a job's work ended."""

    state: JobState
    error: str | None = None


class JobRecord(Data):
    id: str
    submission: Submission
    created: float
    state: JobState = "queued"
    tasks: dict[str, TaskRecord] = {}
    answer_from: tuple[str, ...] = ()
    plans: int = 0
    """Counts the plans that the job has had."""
    replans: int = 0
    proposal: Plan | None = None
    """The plan, while it waits for the user's approval."""
    files: str | None = None
    """The commit with the best change so far."""
    check: Check | None = None
    """What the tests said of `files`."""
    questioned: bool = False
    """True once the change has gone back for its side effects, which it does only once."""
    fallback: dict[str, AnyResult] = {}
    """The results from before that, by task. The job returns to them if the new round comes to nothing."""
    said: tuple[Statement, ...] = ()
    """All that the user has said since submitting the job."""
    heard: int = 0
    """How many of those statements an agent has acted on."""
    answer: str | None = None
    output: JsonValue = None
    unsupported: tuple[Unsupported, ...] = ()
    """The sentences that are marked in the answer."""
    verified: bool = False
    error: str | None = None
    ended: float | None = None
    outcome: WorkOutcome | None = None
    """This is set once the work is over and only its delivery is left. The job then ends in this way."""

    @property
    def spec(self) -> JobSpec:
        return self.submission.spec

    @property
    def label(self) -> Label:
        is_green = (
            (self.outcome or self).state == "succeeded" and self.files and self.check and self.check.is_green
        )
        return "verified" if self.verified else "green" if is_green else "unverified"

    def with_spec(self, spec: JobSpec) -> "JobRecord":
        return self.but(submission=self.submission.but(spec=spec))

    def model_of(self, task: TaskRecord) -> str:
        card = self.submission.roles.get(task.role)
        return task.definition.model or (card and card.model) or self.spec.model

    def find(self, kind: TaskKind) -> TaskRecord | None:
        """Returns the job's current task of a kind that it has only one of, such as "plan"."""
        return next((task for task in self.tasks.values() if task.kind == kind and not task.retired), None)

    @property
    def is_curating(self) -> bool:
        """True if the job has ended, and what it leaves in memory is still being decided."""
        task = self.find("curate") if self.state in ENDED else None
        return task is not None and task.state == "queued"

    @property
    def baseline(self) -> SuiteRun | None:
        task = self.find("baseline")
        return task.result.run if task and isinstance(task.result, BaselineResult) else None

    @property
    def landing(self) -> LandResult | None:
        """Returns what a job of `land` has landed and left out, once it knows."""
        task = self.find("land")
        return task.latest if task and isinstance(task.latest, LandResult) else None

    @property
    def findings(self) -> list[Finding]:
        """Returns the findings of the tasks that the answer is shown, in the order that it numbers them."""
        tasks = (task for task in self.tasks.values() if not (task.retired or task.is_dropped))
        return findings_in(task.latest for task in tasks if task.kind != "merge" and not task.feeds_a_choice)

    @property
    def choices(self) -> list[Choice]:
        tasks = (task for task in self.tasks.values() if not (task.retired or task.is_dropped))
        return [choice for task in tasks if (choice := choice_of(task.latest))]

    @property
    def unheard(self) -> list[Statement]:
        """Returns the user's corrections that no agent has acted on yet."""
        return [statement for statement in self.said[self.heard :] if statement.is_correction]

    @property
    def remarks(self) -> list[str]:
        results = (
            task.latest for task in self.tasks.values() if not (task.retired or task.kind == "candidate")
        )
        remarks = (
            remark for result in results if isinstance(result, WorkResult) for remark in result.remarks
        )
        unheard = self.unheard if self.state in ENDED else []
        missed = (f'The job ended before it had acted on "{one_line(each.text, 200)}".' for each in unheard)
        return list(dict.fromkeys([*self.spec.remarks, *remarks, *missed]))
