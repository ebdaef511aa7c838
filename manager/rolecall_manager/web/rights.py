"""What a token may do. A request that is not named here needs the right to administer."""

import re

from starlette.exceptions import HTTPException

from rolecall.client.admin import AdminClient
from rolecall.protocol.tokens import Right, Token

_READING = re.compile(r"(GET|HEAD) .*|POST /dashboard/markdown", re.DOTALL)
_SUBMITTING = re.compile(r"POST /v1/(jobs|land)")
_STEERING = re.compile(r"POST /v1/jobs/([^/]+)/(cancel|tell|retry|approve|reject|answer|rate|pr|refresh)")
_VERBS: dict[Right, str] = {"submit": "submit", "admin": "administer"}


def check_rights(token: Token, method: str, path: str, client: AdminClient) -> None:
    request = f"{method} {path}"
    steered = _STEERING.fullmatch(request)
    needed: Right = "admin"
    if _READING.fullmatch(request):
        needed = "read"
    elif steered or _SUBMITTING.fullmatch(request):
        needed = "submit"
    if not token.may(needed):
        raise HTTPException(
            403, f"That needs the right to {_VERBS[needed]}, which the token {token.name} lacks."
        )
    if steered and not token.may("admin") and client.record(steered[1]).spec.sender != token.name:
        raise HTTPException(403, f"The token {token.name} can steer only the jobs that were sent with it.")
