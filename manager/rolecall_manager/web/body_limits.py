"""A request's body is read whole and checked here, so that routes meet only bounded, well-formed JSON."""

import codecs
from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rolecall_manager.web.failures import refusal

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 32
"""Well below what the manager can parse once a plan is nested in a stored job."""


class JsonBodies:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] not in ("POST", "PUT"):
            return await self._app(scope, receive, send)
        try:
            body = await _read(Request(scope, receive))
            _check(body)
        except HTTPException as error:
            return await refusal(error)(scope, receive, send)
        except ClientDisconnect:
            return None
        # `curl -d` calls its JSON a form.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)


async def _read(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is larger than the limit of {MAX_BYTES >> 20} MB.")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BYTES:
            raise too_large
    return bytes(body).removeprefix(codecs.BOM_UTF8)


def _check(body: bytes) -> None:
    """Python's own parser would let through NaN and lone surrogates, which cannot be stored."""
    try:
        value = from_json(body, allow_inf_nan=False) if body else None
    except ValueError as error:
        raise HTTPException(400, f"The body is not valid JSON in UTF-8: {error}.") from None
    for name, inner in value.items() if isinstance(value, dict) else [("The body", value)]:
        level = [inner]
        for _ in range(MAX_DEPTH):
            level = [child for each in level for child in _children(each)]
        if level:
            raise HTTPException(422, f"{name}: is nested more than {MAX_DEPTH} deep.")


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
