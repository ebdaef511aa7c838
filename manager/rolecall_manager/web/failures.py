"""Every failure is answered alike: a status, and one sentence or two in `detail`."""

from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from rolecall.errors import InputError, RedisAway, RolecallError, UnknownJob, Unreachable
from rolecall.protocol.data import MAX_PROBLEMS_SHOWN, Data, reason_in
from rolecall.text import clip, printable_json, well_formed

LONGEST_DETAIL = 4000
_BRANCHES = ("constrained-", "literal[")
"""How pydantic names the members of a union."""


class PrintableJson(JSONResponse):
    """JSON with its control characters escaped, since curl prints it to a terminal."""

    def render(self, content: Any) -> bytes:
        return printable_json(content, separators=(",", ":")).encode()


class Failure(Data):
    detail: str


class NotAllowed(InputError):
    """The request is sound, but the operator has not allowed what it names."""


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request is refused, and nothing was changed."},
    503: {"model": Failure, "description": "Redis, Chroma or a manager does not answer. Try again."},
}
# What is left is a job whose files or journal cannot be read.
_STATUSES = {UnknownJob: 404, NotAllowed: 403, InputError: 422, Unreachable: 503, RolecallError: 409}


def refusal(error: Exception) -> JSONResponse:
    headers: Mapping[str, str] | None = None
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        status, detail = 422, "; ".join(map(_problem, error.errors()[:MAX_PROBLEMS_SHOWN])) + "."
    else:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        detail, headers = str(error), {"retry-after": "1"} if status == 503 else None
    return PrintableJson({"detail": clip(well_formed(detail), LONGEST_DETAIL)}, status, headers)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RedisAway) and request.app.state.shared.client.cluster.is_embedded:
        error = Unreachable(f"{error} If the cluster was stopped, `rolecall up` starts it.")
    return refusal(error)


HANDLERS: dict[Any, Any] = dict.fromkeys((HTTPException, RequestValidationError, RolecallError), _answer)


def _problem(error: Mapping[str, Any]) -> str:
    """Names the field, and leaves out its value, which may be large or a secret."""
    steps = (str(step) for step in error["loc"][1:])
    place = ".".join(step for step in steps if not step.startswith(_BRANCHES)) or "The body"
    return f"{place}: {reason_in(error)}"
