"""The options of a job. Python, batch files, the command line, HTTP and MCP all take them from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from rolecall.protocol.choices import MAX_CANDIDATES
from rolecall.protocol.job_spec import MAX_CHECKS, MAX_STEPS, Mode
from rolecall.protocol.plans import MAX_TEXT


@dataclass(frozen=True)
class Option:
    help: str
    metavar: str | None = None
    """Stands for the value in the command line's help. A flag has none."""
    json: Any = None
    """The value's type in a request. An option that has none cannot be given over HTTP or MCP."""


def _as_plan(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('give the plan itself, as {"tasks": [...]}, and not a file\'s name')
    return {"tasks": value} if isinstance(value, list) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, Field(max_length=4096)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Names = Annotated[list[Name], Field(max_length=1000), BeforeValidator(_as_list)]
Commands = Annotated[list[Text], Field(max_length=MAX_CHECKS), BeforeValidator(_as_list)]
Steps = Annotated[int, Field(ge=1, le=MAX_STEPS)]
Attempts = Annotated[int, Field(ge=1, le=MAX_CANDIDATES)]
Tokens = Annotated[int, Field(ge=1, le=10**12)]
Dollars = Annotated[float, Field(gt=0, le=10**9)]
Duration = Annotated[float | Name, Field(description="Seconds, or a duration such as 90s, 15m or 1h30m.")]
Priority = Annotated[int, Field(ge=-10, le=10)] | Literal["low", "normal", "high"]
JsonObject = dict[str, Any]
InlinePlan = Annotated[
    dict[str, Any],
    BeforeValidator(_as_plan),
    Field(examples=[{"tasks": [{"id": "study", "role": "researcher", "instruction": "Find the parser."}]}]),
]


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))
class JobOptions(TypedDict, total=False):
    """The options of `Client.submit`. They have the same names on the command line."""

    repo: Annotated[
        str | Path | None, Option("The project: a checkout, a folder or a git URL.", "DIR|URL", Name)
    ]
    issue: Annotated[str | None, Option("Take the goal and the repository from this issue.", "URL", Name)]
    pr: Annotated[bool | None, Option("Deliver the change as a pull request.", json=bool)]
    test: Annotated[str | None, Option("The test command. By default, the project's usual one.", "CMD", Text)]
    check: Annotated[
        Sequence[str] | str | None, Option("Lint, types or a build, which must pass too.", "CMD", Commands)
    ]
    setup: Annotated[
        str | None, Option("Installs the dependencies, with network. `auto` is the usual one.", "CMD", Text)
    ]
    setup_env: Annotated[
        Sequence[str] | None, Option("The worker's variables that the setup may see.", "NAME", Names)
    ]
    test_timeout: Annotated[
        float | str | None, Option("The limit on one run of the tests. 10m by default.", "DURATION", Duration)
    ]
    allow_network: Annotated[bool | None, Option("Give the tests and agents' commands network.", json=bool)]
    allow_installs: Annotated[
        bool | None, Option("Run the setup again, unasked, when agents change dependencies.", json=bool)
    ]
    allow_test_edits: Annotated[
        bool | None, Option("Let agents change your tests and their settings.", json=bool)
    ]
    tolerate_failing: Annotated[bool | None, Option("Accept tests that failed before the change.", json=bool)]
    docs: Annotated[
        Sequence[str | Path] | str | Path | None, Option("Documents for the researcher.", "PATH|URL", Names)
    ]
    mode: Annotated[Mode | None, Option("auto, react, plan, reflect, team or debate.", "MODE", Mode)]
    role: Annotated[str | None, Option("The role that does a react or reflect job.", "ROLE", Name)]
    plan: Annotated[
        str | Path | Mapping[str, Any] | None,
        Option("A plan in JSON or YAML, to run as written.", "FILE", InlinePlan),
    ]
    panel: Annotated[bool | None, Option("Review by three reviewers and an arbiter.", json=bool)]
    approve: Annotated[bool | None, Option("Stop at the plan until it is approved.", json=bool)]
    unattended: Annotated[bool | None, Option("Agents assume, and never ask.", json=bool)]
    after: Annotated[
        str | None,
        Option("Continue from this job and its files.", "JOB", Annotated[Name, Field(min_length=1)]),
    ]
    model: Annotated[
        str | None, Option("openai:NAME, anthropic:NAME, ollama:NAME, local or local:GGUF.", "MODEL", Name)
    ]
    candidates: Annotated[
        int | None,
        Option("The most independent attempts at a change, of which one is chosen.", "N", Attempts),
    ]
    candidate_model: Annotated[
        Sequence[str] | str | None, Option("A further model for some of those attempts.", "MODEL", Names)
    ]
    rounds: Annotated[int | None, Option("How often a gate may send a task back. 2 by default.", "N", int)]
    max_steps: Annotated[int | None, Option("For each agent. By default, its role's own.", "N", Steps)]
    max_tokens: Annotated[int | None, Option("For the whole job. 20,000,000 by default.", "N", Tokens)]
    max_cost: Annotated[float | None, Option("For the whole job, in US dollars.", "USD", Dollars)]
    deadline: Annotated[
        float | str | None, Option("From submission, such as 30m or 2h.", "DURATION", Duration)
    ]
    priority: Annotated[
        int | str | None, Option("From -10 to 10, or low, normal or high. Higher goes first.", "N", Priority)
    ]
    key: Annotated[str | None, Option("Submitting again with this key gives the same job.", "KEY", Name)]
    user: Annotated[
        str | None, Option("Whose job it is: the scope of what it recalls and remembers.", "ID", Name)
    ]
    context: Annotated[
        Mapping[str, Any] | str | None,
        Option("A JSON object for the job's tools. No model sees it.", "JSON", JsonObject),
    ]
    output: Annotated[
        str | Path | Mapping[str, Any] | type[Any] | None,
        Option("A JSON schema for the job's output.", "FILE", JsonObject),
    ]
    no_memory: Annotated[bool | None, Option("Recall nothing and remember nothing.", json=bool)]


_DECLARED = {name: get_args(hint) for name, hint in get_type_hints(JobOptions, include_extras=True).items()}
OPTIONS: dict[str, Option] = {name: option for name, (_, option) in _DECLARED.items()}
PYTHON_TYPES = {name: get_args(union)[:-1] for name, (union, _) in _DECLARED.items()}
"""The types that each option's value may have, apart from None."""
LIST_OPTIONS = [name for name, option in OPTIONS.items() if option.json in (Names, Commands)]


class TestingOptions(TypedDict, total=False):
    """The job options that `Job.retry` can change."""

    test: str | None
    check: Sequence[str] | str | None
    setup: str | None
    setup_env: Sequence[str] | None
    test_timeout: float | str | None
    allow_network: bool | None
    allow_installs: bool | None
    allow_test_edits: bool | None
    tolerate_failing: bool | None


TESTING_OPTIONS = list(TestingOptions.__annotations__)


def request_types() -> dict[str, Any]:
    """Returns the annotation of each option that a JSON request may hold."""
    return {
        name: Annotated[option.json | None, Field(description=option.help)]
        for name, option in OPTIONS.items()
        if option.json
    }
