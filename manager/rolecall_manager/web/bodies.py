"""The bodies of requests."""

from typing import Any

from pydantic import ConfigDict, Field, create_model

from rolecall.client.cluster import MAX_PROCESSES
from rolecall.client.options import (
    TESTING_OPTIONS,
    Dollars,
    Duration,
    InlinePlan,
    Name,
    Text,
    Tokens,
    request_types,
)
from rolecall.protocol.data import Data
from rolecall.protocol.jobs import Rating
from rolecall.protocol.statements import MAX_KEY_CHARACTERS, MAX_TELL_CHARACTERS


class Body(Data):
    model_config = ConfigDict(defer_build=False)  # deferred, it would warn at its first request

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None}


_options: dict[str, Any] = {name: (annotation, None) for name, annotation in request_types().items()}
NewJob = create_model(
    "NewJob",
    __base__=Body,
    goal=(Text, Field(default="", description="It may be left out if there is an `issue`.")),
    **_options,
)


class _Retry(Body):
    from_task: Name | None = None
    feedback: Text | None = None
    max_tokens: Tokens | None = None
    max_cost: Dollars | None = None
    batch_max_cost: Dollars | None = None
    deadline: Duration | None = None


_testing: dict[str, Any] = {name: _options[name] for name in TESTING_OPTIONS}
RetryRequest = create_model("RetryRequest", __base__=_Retry, **_testing)


class TellRequest(Body):
    text: str = Field(min_length=1, max_length=MAX_TELL_CHARACTERS)
    key: str | None = Field(
        default=None, max_length=MAX_KEY_CHARACTERS, description="Telling again with this key does nothing."
    )


class Decision(Body):
    about: str | None = Field(
        default=None, description="The `text` of the first of `waiting_for`. Refused if that has changed."
    )


class Approval(Decision):
    plan: InlinePlan | None = None


class Answer(Decision):
    text: Text


class RatingRequest(Body):
    rating: Rating


class MarkdownRequest(Body):
    text: Text


class ScaleRequest(Body):
    count: int = Field(ge=0, le=MAX_PROCESSES)
