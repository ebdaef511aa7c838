"""A job as the scheduler keeps it."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from rolecall.protocol.data import Data
from rolecall.protocol.deliverables import Check, Deliverable, Finding, Question, SuiteRun
from rolecall.protocol.plans import BASELINE, MAX_TEXT, Plan, TaskSpec
from rolecall.protocol.roles import RoleCard

Mode = Literal["auto", "react", "plan", "reflect", "team", "debate"]
JobState = Literal["queued", "planning", "waiting", "running", "succeeded", "failed", "cancelled"]
TaskState = Literal["pending", "queued", "running", "finished", "failed", "skipped"]

Rating = Literal["good", "bad"]

ENDED = ("succeeded", "failed", "cancelled")


def snapshot_blob(commit: str) -> str:
    return f"snapshot-{commit}"


class Budget(Data):
    max_tokens: PositiveInt = 20_000_000
    max_cost: PositiveFloat | None = Field(default=None, allow_inf_nan=False)
    deadline: PositiveFloat | None = Field(default=None, allow_inf_nan=False)
    """Seconds from submission."""
    batch_max_cost: PositiveFloat | None = Field(default=None, allow_inf_nan=False)


class Testing(Data):
    """How the user's project is set up and tested."""

    test: str | None = None
    setup: str | None = None
    setup_env: tuple[str, ...] = ()
    """Names only. The values are each worker's own, so that none passes through Redis."""
    network: bool = False
    timeout: PositiveFloat = Field(default=600, allow_inf_nan=False)
    tolerate_failing: bool = False
    allow_test_edits: bool = False


class Exchange(Data):
    goal: str
    outcome: str


class Past(Data):
    """The jobs that this one continues: the latest whole, and the rest in a summary."""

    summary: str = ""
    recent: tuple[Exchange, ...] = ()
    gave_files: bool = False
    """The snapshot is what the job before ended on."""
    first_snapshot: str | None = None
    """The user's own, from which that line of jobs began."""


class JobSpec(Data):
    """What was asked for. It travels with each of the job's tasks."""

    goal: str = Field(min_length=1, max_length=MAX_TEXT)
    mode: Mode = "auto"
    role: str | None = None
    model: str
    repo: str | None = None
    head: str | None = None
    """The commit that the user's checkout was on."""
    snapshot: str | None = None
    docs: tuple[str, ...] = ()
    """As the user named them."""
    documents: str | None = None
    """The blob that lists what was read from `docs`."""
    remarks: tuple[str, ...] = ()
    """For the report, such as which documents were skipped."""
    testing: Testing = Field(default_factory=Testing)
    rounds: int = Field(default=2, ge=0, le=20)
    budget: Budget = Field(default_factory=Budget)
    memory: bool = True
    panel: bool = False
    approve: bool = False
    unattended: bool = False
    after: str | None = None
    past: Past | None = None
    priority: int = Field(default=0, ge=-10, le=10)
    key: str | None = Field(default=None, max_length=500)
    batch: str | None = None

    @property
    def blobs(self) -> list[str]:
        """Those that the job cannot do without."""
        return [name for name in (self.snapshot and snapshot_blob(self.snapshot), self.documents) if name]


class Submission(Data):
    spec: JobSpec
    plan: Plan | None = None
    roles: dict[str, RoleCard]


class Task(Data):
    """The scheduler never sees "running": claims are the store's business."""

    spec: TaskSpec
    position: int
    gate: bool = False
    writes: bool = False
    state: TaskState = "pending"
    serial: int = 0
    """Counts the times it was sent. Only a report on the latest counts."""
    round: int = 1
    """Names its journal. Sending it again in the same round resumes the work."""
    revisions: int = 0
    failures: int = 0
    feedback: tuple[str, ...] = ()
    lessons: tuple[str, ...] = ()
    carry_on_from: tuple[str, ...] = ()
    clean_start: bool = False
    failed_tests: int = 0
    repeated: bool = False
    deliverable: Deliverable | None = None
    """The latest, which is out of date unless the task is finished."""
    error: str | None = None
    question: Question | None = None
    answers: dict[int, str | None] = {}
    """This round's, by each question's place. None is a refusal."""
    retired: bool = False
    """A later plan has no use for it. It is kept for the record."""

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def result(self) -> Deliverable | None:
        return self.deliverable if self.state == "finished" else None

    @property
    def is_dropped(self) -> bool:
        """It was optional and has failed, so the job goes on without it."""
        return self.state == "skipped" and self.spec.optional and self.error is not None and not self.retired


class Job(Data):
    id: str
    submission: Submission
    created: float
    state: JobState = "queued"
    tasks: dict[str, Task] = {}
    answer_from: tuple[str, ...] = ()
    plans: int = 0
    """How many plans it has had."""
    replans: int = 0
    proposal: Plan | None = None
    """The plan, while it waits for the user's approval."""
    files: str | None = None
    """The best change so far."""
    check: Check | None = None
    """What the tests said of `files`."""
    answer: str | None = None
    verified: bool = False
    error: str | None = None
    ended: float | None = None

    @property
    def spec(self) -> JobSpec:
        return self.submission.spec

    def with_spec(self, spec: JobSpec) -> "Job":
        return self.but(submission=self.submission.but(spec=spec))

    @property
    def baseline(self) -> SuiteRun | None:
        result = self.tasks[BASELINE].result if BASELINE in self.tasks else None
        return result.check.run if result and result.check else None

    @property
    def findings(self) -> list[Finding]:
        """In the order by which the answer cites them. A dropped task's never reach the answer."""
        kept = (task for task in self.tasks.values() if not (task.retired or task.is_dropped))
        results = (task.deliverable for task in kept if task.deliverable)
        return list(dict.fromkeys(finding for result in results for finding in result.findings))

    @property
    def remarks(self) -> list[str]:
        results = (task.deliverable for task in self.tasks.values() if task.deliverable and not task.retired)
        return list(
            dict.fromkeys([*self.spec.remarks, *(remark for result in results for remark in result.remarks)])
        )
