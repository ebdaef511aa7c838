"""The bodies of requests. Only what stands here reaches a job, so a new option starts out closed."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from rolecall.protocol.data import Data
from rolecall.protocol.job_spec import Mode
from rolecall.protocol.jobs import Rating
from rolecall.protocol.plans import MAX_TEXT
from rolecall_manager.cli.operating import MAX_PROCESSES

MAX_DOCS = 1000


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_plan(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('give the plan itself, as {"tasks": [...]}, and not a file\'s name')
    return {"tasks": value} if isinstance(value, list) else value


Name = Annotated[str, Field(max_length=4096)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Names = Annotated[list[Name], Field(max_length=MAX_DOCS), BeforeValidator(_as_list)]
Tokens = Annotated[int, Field(ge=1, le=10**12)]
Dollars = Annotated[float, Field(gt=0, le=10**9)]
Duration = Annotated[float | Name, Field(description="Seconds, or a duration such as 90s, 15m or 1h30m.")]
GivenPlan = Annotated[
    dict[str, Any],
    BeforeValidator(_as_plan),
    Field(examples=[{"tasks": [{"id": "study", "role": "researcher", "instruction": "Find the parser."}]}]),
]


class Order(Data):
    model_config = ConfigDict(defer_build=False)  # deferred, it would warn at its first request

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None}


class NewJob(Order):
    """The goal, and the job options of the command line."""

    goal: Text = Field(min_length=1)
    repo: Name | None = Field(default=None, description="An allowed folder of the server's, or git URL.")
    docs: Names | None = Field(default=None, description="Allowed paths of the server's, or URLs.")
    test: Text | None = None
    setup: Text | None = None
    setup_env: Names | None = Field(default=None, description="Always refused over HTTP.")
    test_timeout: Duration | None = None
    allow_network: bool | None = None
    allow_test_edits: bool | None = None
    tolerate_failing: bool | None = None
    mode: Mode | None = None
    role: Name | None = None
    plan: GivenPlan | None = None
    panel: bool | None = None
    approve: bool | None = None
    unattended: bool | None = None
    after: Name | None = Field(default=None, min_length=1)
    model: Name | None = None
    rounds: int | None = None
    max_tokens: Tokens | None = None
    max_cost: Dollars | None = None
    deadline: Duration | None = None
    priority: Annotated[int, Field(ge=-10, le=10)] | Literal["low", "normal", "high"] | None = None
    key: Name | None = Field(default=None, description="Submitting again with this key gives the same job.")
    no_memory: bool | None = None


class RetryRequest(Order):
    from_task: Name | None = None
    feedback: Text | None = None
    max_tokens: Tokens | None = None
    max_cost: Dollars | None = None
    batch_max_cost: Dollars | None = None
    deadline: Duration | None = None


class Decision(Order):
    about: str | None = Field(
        default=None, description="The `text` of the first of `waiting_for`. Refused if that has changed."
    )


class Approval(Decision):
    plan: GivenPlan | None = None


class Answer(Decision):
    text: Text


class Opinion(Order):
    rating: Rating


class Prose(Order):
    text: Text


class Workers(Order):
    count: int = Field(ge=0, le=MAX_PROCESSES)
