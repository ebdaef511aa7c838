"""What users read: the same shapes in Python, in `--json` and over HTTP."""

from typing import Any, Literal

from pydantic import Field

from rolecall.protocol.choices import Choice
from rolecall.protocol.data import Data
from rolecall.protocol.evidence import Check, Finding, Issue, Label, SuiteRun, Unsupported, Verdict
from rolecall.protocol.job_spec import Budget
from rolecall.protocol.jobs import JobState, Rating, TaskState
from rolecall.protocol.landing import LeftOut
from rolecall.protocol.plans import Plan
from rolecall.protocol.roles import RoleCard
from rolecall.protocol.tasks import TaskKind


class Usage(Data):
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """This is None if a model's price is unknown."""
    estimated: bool = False
    """True if some reply came without its token counts."""
    cached_input_tokens: int = 0
    """The part of `input_tokens` that the provider read from its cache."""


class Measures(Data):
    """How agents went about their work. A ratio is None while there is nothing to divide by."""

    steps: int = 0
    wasted_steps: int = 0
    steps_per_task: float | None = None
    tool_calls: int = 0
    failed_tool_calls: int = 0
    tool_failure_rate: float | None = None
    context_growth: float | None = None
    """Tokens that a step adds to the prompt, on average."""
    rework_rounds: int = 0


class JobMeasures(Measures):
    roles: dict[str, Measures] = {}


class RoleMeasures(Measures):
    """A role's measures, with the outcomes of its tasks and the ratings of the jobs that it worked on."""

    finished: int
    failed: int
    completion_rate: float | None
    good: int
    bad: int


class ClusterMeasures(Measures):
    """The measures since the cluster began, with the outcomes and the ratings of its jobs."""

    succeeded: int
    failed: int
    cancelled: int
    verified: int
    completion_rate: float | None
    good: int
    bad: int
    roles: dict[str, RoleMeasures]


class TaskResult(Data):
    id: str
    role: str
    state: TaskState
    needs: tuple[str, ...]
    attempts: int
    instruction: str
    round: int
    summary: str | None = None
    verdict: Verdict | None = None
    issues: tuple[Issue, ...] = ()
    data: dict[str, Any] | None = None
    error: str | None = None
    kind: TaskKind = "agent"


class Awaited(Data):
    """What a job needs from a person: approval of its plan or of a tool call, or an answer."""

    kind: Literal["plan", "question", "tool"]
    text: str
    task: str | None = None
    plan: Plan | None = None


class PullRequestLink(Data):
    """A job's pull request, as it was when Rolecall last pushed to it."""

    url: str
    number: int
    branch: str
    draft: bool


class Result(Data):
    """A job as it stands. Times are seconds since 1970, by Redis's clock."""

    id: str
    key: str | None
    batch: str | None
    state: JobState
    goal: str
    answer: str | None
    verified: bool
    error: str | None
    created: float
    ended: float | None
    findings: tuple[Finding, ...]
    usage: Usage
    tasks: tuple[TaskResult, ...]
    model: str
    mode: str
    repo: str | None
    budget: Budget
    changed_files: bool
    tests_before: SuiteRun | None
    tests_after: Check | None
    plan_reason: str | None = None
    """Why the planner chose the plan's shape."""
    remarks: tuple[str, ...] = ()
    waiting_for: tuple[Awaited, ...] = ()
    notices: tuple[str, ...] = ()
    """Why the job is not moving, where it is not."""
    measures: JobMeasures = Field(default_factory=JobMeasures)
    rating: Rating | None = None
    issue: str | None = None
    pull_request: PullRequestLink | None = None
    label: Label = "unverified"
    comes_from: tuple[str, ...] = ()
    """The jobs that were named to `refresh` or `land`."""
    landed: tuple[str, ...] = ()
    """The jobs whose changes `land` has combined, in the order of their commits."""
    left_out: tuple[LeftOut, ...] = ()
    choices: tuple[Choice, ...] = ()
    """How each change that had candidates or a blind tester was chosen."""
    unsupported: tuple[Unsupported, ...] = ()
    """The sentences of the answer that its findings do not bear out."""
    user: str | None = None
    after: str | None = None
    """The job that this one continues."""
    builds_on_earlier: bool = False
    """True if its change is to the files that the job before it ended with."""
    idle_s: float = 0
    """The time between its endings and their retries."""
    sender: str | None = None
    """Who sent the job: a token's name, an account on a host, a schedule or a watch."""
    output: Any = None
    """The answer in the shape that the job or its role asks for, and in Python of its type."""


UNLISTED = {"tasks", "findings", "tests_before", "tests_after", "choices", "output"}
"""The bulky fields of a Result, which a list of jobs leaves out."""


class Process(Data):
    host: str
    pid: int


class Member(Process):
    """A manager or a worker, as it announces itself."""

    role: str
    slots: int
    card: RoleCard | None = None


class Wait(Data):
    """A running task waits for something of its host's. The wait counts against no command's time limit."""

    role: str
    resource: Literal["cores", "memory", "disk"]
    host: str


class Queue(Data):
    queued: int
    running: int
    slots: int
    oldest_s: float
    workers: list[Process]
    waiting_for: dict[str, int] = {}
    """How many of the running tasks wait for cores, memory or disk on their hosts."""


class SetAside(Data):
    queue: str
    reason: str
    message: str
    time: float


class Queues(Data):
    roles: dict[str, Queue]
    managers: list[Process]
    set_aside: list[SetAside]
