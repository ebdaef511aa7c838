"""The kinds of task. A task's kind says which handler runs it, and its id means nothing to any code.

CONTRIBUTING.md says how to add a kind.
"""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from rolecall.protocol.choices import Candidate
from rolecall.protocol.data import Data
from rolecall.protocol.roles import BUILT_IN_DUTIES, MANAGER, Duties, RoleCard


class BaseTask(Data):
    id: str
    role: str
    instruction: str = ""
    needs: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    optional: bool = False
    model: str | None = None
    when: str | None = None
    """The task is skipped unless this reference is true."""
    added: bool = False
    """True if the scheduler added the task, and no plan asked for it."""


class AgentTask(BaseTask):
    """An agent follows the instruction with its role's tools. The result is an AgentResult."""

    kind: Literal["agent"] = "agent"
    parent: str | None = None
    """The task whose agent has delegated this one, and waits for it."""


class CandidateTask(BaseTask):
    """An agent makes one of several attempts at a change. The result is a CandidateResult."""

    kind: Literal["candidate"] = "candidate"
    number: int = 1
    blind_tests: tuple[str, str] | None = None
    """Two commits that differ by the blind tests among its files. The scheduler fills this in."""


class BlindTestTask(BaseTask):
    """An agent writes tests for a change that it cannot see. The result is a BlindTestResult."""

    kind: Literal["blind_test"] = "blind_test"


class ChooseTask(BaseTask):
    """Code tests the candidates that it needs, and hands on the best. The result is a ChooseResult.

    To all later tasks it is the change itself. What they send back goes to the chosen candidate.
    """

    kind: Literal["choose"] = "choose"
    stands_for: str
    """The id that the plan gave the change."""
    judges: bool = False
    """True if its role is a reviewer's, and so may settle what running the code leaves open."""
    candidates: tuple[Candidate, ...] = ()
    """The scheduler fills this in each time that it assigns the task."""


class GateTask(BaseTask):
    advisory: bool = False
    """True if the verdict is only advice for the gate after it, and sends no work back."""


class ReviewTask(GateTask):
    """An agent approves the work before it, or sends it back. The result is a ReviewResult."""

    kind: Literal["review"] = "review"


class TestTask(GateTask):
    """An agent adds tests, and a run of the tests then gives the verdict. The result is a TestResult."""

    kind: Literal["test"] = "test"


class MergeTask(BaseTask):
    """An agent resolves the conflicts between parallel changes. The result is an AgentResult."""

    kind: Literal["merge"] = "merge"


class VoteTask(BaseTask):
    """An agent votes for the answer of one of `choices`. The vote is in the `data` of its AgentResult."""

    kind: Literal["vote"] = "vote"
    choices: tuple[str, ...]


class TallyTask(BaseTask):
    """Code counts the votes, and only a tie is put to a model. The result is a ComputedResult."""

    kind: Literal["tally"] = "tally"


class ToolTask(BaseTask):
    """One tool runs with the given arguments, and no model is called. The result is a ComputedResult."""

    kind: Literal["tool"] = "tool"
    tool: str
    arguments: dict[str, JsonValue] = {}
    item: tuple[JsonValue] | None = None
    """Holds what {{item}} stands for, in a task that `for_each` has made."""


class ForEachTask(BaseTask):
    """The scheduler makes one task for each item of a list. The result is a ComputedResult that lists theirs.

    No worker runs it. Once it has made its tasks it needs those, and later tasks see through it to them.
    """

    kind: Literal["for_each"] = "for_each"
    items: str
    """The reference to the list."""
    template: Annotated[AgentTask | ToolTask, Field(discriminator="kind")]


class BaselineTask(BaseTask):
    """The tests run before any change. The result is a BaselineResult."""

    kind: Literal["baseline"] = "baseline"


class VerifyTask(BaseTask):
    """The tests run on the final files, with and without the change. The result is a VerifyResult."""

    kind: Literal["verify"] = "verify"


class RefreshTask(BaseTask):
    """Code moves an earlier job's change onto the snapshot, and an agent mends what no longer fits.

    The result is an AgentResult.
    """

    kind: Literal["refresh"] = "refresh"


class LandTask(BaseTask):
    """Code combines those of earlier jobs' changes that pass together. The result is a LandResult."""

    kind: Literal["land"] = "land"


class ManagerTask(BaseTask):
    role: str = MANAGER


class PlanTask(ManagerTask):
    """The model plans the job, or what is left of it. The result is a PlanResult.

    The scheduler fills in these fields each time that it assigns the task.
    """

    kind: Literal["plan"] = "plan"
    roles: dict[str, RoleCard] = {}
    duties: Duties = BUILT_IN_DUTIES
    kept: dict[str, tuple[str, ...]] = {}
    """The finished tasks that a new plan may build on, each with its needs."""
    unfinished: tuple[BaseTask, ...] = ()


class AnswerTask(ManagerTask):
    """The model writes the job's answer from the other tasks' results. The result is an AnswerResult."""

    kind: Literal["answer"] = "answer"


class ContinueTask(ManagerTask):
    """The job takes over an earlier job's conversation and files. The result is a ContinueResult."""

    kind: Literal["continue"] = "continue"


class CurateTask(ManagerTask):
    """Once the job has ended, the model says what is worth keeping. The result is a CurateResult."""

    kind: Literal["curate"] = "curate"
    conclusion: str = ""
    """The text that memory would keep of the job's answer."""
    is_verified: bool = False


class DeliverTask(ManagerTask):
    """The job's change is pushed, and becomes a pull request. The result is a DeliverResult."""

    kind: Literal["deliver"] = "deliver"


AnyTask = Annotated[
    AgentTask
    | CandidateTask
    | BlindTestTask
    | ChooseTask
    | ReviewTask
    | TestTask
    | MergeTask
    | VoteTask
    | TallyTask
    | ToolTask
    | ForEachTask
    | BaselineTask
    | VerifyTask
    | RefreshTask
    | LandTask
    | PlanTask
    | AnswerTask
    | ContinueTask
    | DeliverTask
    | CurateTask,
    Field(discriminator="kind"),
]
WorkerKind = Literal[
    "agent",
    "candidate",
    "blind_test",
    "choose",
    "review",
    "test",
    "merge",
    "vote",
    "tally",
    "tool",
    "baseline",
    "verify",
    "refresh",
    "land",
]
ManagerKind = Literal["plan", "answer", "continue", "curate", "deliver"]
TaskKind = Literal[WorkerKind, ManagerKind, "for_each"]
