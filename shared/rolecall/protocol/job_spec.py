"""What the user asked for when submitting a job."""

from typing import Any, Literal

from pydantic import Field, JsonValue, PositiveFloat, PositiveInt

from rolecall.protocol.choices import MAX_CANDIDATES
from rolecall.protocol.data import Data
from rolecall.protocol.landing import Sources
from rolecall.protocol.plans import MAX_TEXT, Plan
from rolecall.protocol.roles import BUILT_IN_DUTIES, Duties, RoleCard

Mode = Literal["auto", "react", "plan", "reflect", "team", "debate"]

MAX_CHECKS = 20
MAX_ROUNDS = 20
MAX_STEPS = 1000


def snapshot_blob(commit: str) -> str:
    return f"snapshot-{commit}"


class Budget(Data):
    max_tokens: PositiveInt = 20_000_000
    max_cost: PositiveFloat | None = Field(default=None, allow_inf_nan=False)
    deadline: PositiveFloat | None = Field(default=None, allow_inf_nan=False)
    """The job fails this many seconds after its submission."""
    batch_max_cost: PositiveFloat | None = Field(default=None, allow_inf_nan=False)


class Testing(Data):
    """How the user's project is set up and tested."""

    test: str | None = None
    checks: tuple[str, ...] = Field(default=(), max_length=MAX_CHECKS)
    """These commands, such as a linter or a build, must pass on the final files."""
    setup: str | None = None
    setup_env: tuple[str, ...] = ()
    """These name variables. Each worker supplies the values, so that none passes through Redis."""
    allow_installs: bool = False
    """Setup may run again on the manifests that an agent has changed, and nobody is asked."""
    network: bool = False
    timeout: PositiveFloat = Field(default=600, allow_inf_nan=False)
    tolerate_failing: bool = False
    allow_test_edits: bool = False

    @property
    def names_commands(self) -> bool:
        return bool(self.test or self.setup or self.checks)


class Exchange(Data):
    goal: str
    outcome: str
    calls: tuple[str, ...] = ()
    """The tool calls of a role that did the job alone, each with its result."""


class Past(Data):
    """The jobs that this one continues: the latest whole, and the rest in a summary."""

    summary: str = ""
    recent: tuple[Exchange, ...] = ()
    gave_files: bool = False
    """True if this job's snapshot holds the files that the job before it ended with."""
    first_snapshot: str | None = None
    """The snapshot of the user's repository from which the first of those jobs started."""


class Target(Data):
    """Where a job's pull request goes."""

    repository: str
    base: str
    folder: str = ""
    """The job's folder within the repository, if that is not its top."""
    branch: str | None = None
    """The branch of an open pull request, if the job starts from it and adds to it."""


class JobSpec(Data):
    """The goal and the options of a job. Each of its tasks is sent a copy."""

    goal: str = Field(min_length=1, max_length=MAX_TEXT)
    mode: Mode = "auto"
    role: str | None = None
    model: str
    repo: str | None = None
    head: str | None = None
    """The commit that the user's checkout was on."""
    snapshot: str | None = None
    git_log: str | None = None
    """The blob with the latest commits of the user's repository."""
    subfolder: str | None = None
    """Where the project lies in its checkout, if the rest of that goes with it."""
    surroundings: str | None = None
    """The snapshot of that rest, which commands can read and no patch changes."""
    left_out: tuple[str, ...] = ()
    """The paths that git was told not to watch, as by a sparse checkout. They hold no uncommitted work."""
    docs: tuple[str, ...] = ()
    """The paths and URLs of the documents, as the user gave them."""
    documents: str | None = None
    """The blob that lists what was read from `docs`."""
    remarks: tuple[str, ...] = ()
    """Notes for the report, such as which documents were skipped."""
    testing: Testing = Field(default_factory=Testing)
    rounds: int = Field(default=2, ge=0, le=MAX_ROUNDS)
    max_steps: int | None = Field(default=None, ge=1, le=MAX_STEPS)
    """Each agent may take this many steps. Without it, the agent's role decides."""
    candidates: int | None = Field(default=None, ge=1, le=MAX_CANDIDATES)
    """The most independent attempts at a change."""
    candidate_models: tuple[str, ...] = Field(default=(), max_length=MAX_CANDIDATES - 1)
    """The attempts take turns on their usual model and these."""
    budget: Budget = Field(default_factory=Budget)
    falls_back: bool = True
    """False if no `fallback` may answer for a model, as when models are compared."""
    memory: bool = True
    user: str | None = None
    """Whose job it is. It recalls the shared memory and this user's, and adds only to this user's."""
    context: dict[str, JsonValue] | None = None
    """The job's tools get this, and no model does."""
    output: dict[str, Any] | None = None
    """The JSON schema of the job's output."""
    panel: bool = False
    approve: bool = False
    unattended: bool = False
    after: str | None = None
    past: Past | None = None
    sources: Sources | None = None
    priority: int = Field(default=0, ge=-10, le=10)
    key: str | None = Field(default=None, max_length=500)
    batch: str | None = None
    sender: str | None = None
    issue: str | None = None
    """The URL of the issue that the goal comes from."""
    pr: bool = False
    """True if the job ends by delivering its change to `target`."""
    target: Target | None = None

    @property
    def is_landing(self) -> bool:
        return self.sources is not None and self.sources.action == "land"

    @property
    def blobs(self) -> list[str]:
        """The names of the stored blobs that the job needs."""
        snapshots = [snapshot_blob(commit) for commit in (self.snapshot, self.surroundings) if commit]
        copied = (self.sources.manifest, self.sources.pack) if self.sources else ()
        return [name for name in (*snapshots, self.git_log, self.documents, *copied) if name]


class Submission(Data):
    """A job's spec, with the user's own plan and the team as it stood at submission."""

    spec: JobSpec
    plan: Plan | None = None
    roles: dict[str, RoleCard]
    duties: Duties = BUILT_IN_DUTIES
