"""A job's log and its stream as server-sent events. They hold no thread or connection of their own."""

import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse

from rolecall import Chunk, Event, Unreachable
from rolecall_manager.web.state import App, AppState

MAX_STREAMS = 500
KEEP_ALIVE_SECONDS = 10

_PLACE = r"^[0-9]{1,18}(-[0-9]{1,18})?$"

Pages = AsyncGenerator[Sequence[Event | Chunk]]

routes = APIRouter(tags=["jobs"])


@routes.get(
    "/v1/jobs/{job_id}/events",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}, 204: {"description": "There are no more."}},
)
def events(
    job_id: str,
    app: App,
    request: Request,
    after: Annotated[str, Query(pattern=_PLACE, description="The id of the last event seen.")] = "0",
    last_event_id: Annotated[str | None, Header(pattern=_PLACE, description="Outranks `after`.")] = None,
    follow: Annotated[bool, Query(description="Go on until the job ends.")] = True,
) -> Response:
    """Each event's data is a line of `rolecall logs --json`."""
    after = last_event_id or after
    if app.client.record(job_id).ended and not app.client.has_events(job_id, after):
        return Response(status_code=204)  # the one answer after which an EventSource does not reconnect
    return _response(app, request, app.client.async_log(job_id, follow, after))


@routes.get(
    "/v1/jobs/{job_id}/stream",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}},
)
def stream(job_id: str, app: App, request: Request) -> Response:
    """Each event's data is a line of `rolecall stream --json`. It always begins at the job's start."""
    app.client.record(job_id)
    return _response(app, request, app.client.async_stream(job_id))


def _response(app: AppState, request: Request, pages: Pages) -> Response:
    if app.open_streams >= MAX_STREAMS:
        raise HTTPException(429, f"{MAX_STREAMS} event streams are open, which is the limit.")
    return StreamingResponse(
        _frames(app, request, pages), media_type="text/event-stream", headers={"x-accel-buffering": "no"}
    )


async def _frames(app: AppState, request: Request, pages: Pages) -> AsyncIterator[str]:
    last_sent = time.monotonic()
    app.open_streams += 1
    try:
        with suppress(Unreachable):  # the client connects again
            async with aclosing(pages):
                async for page in pages:
                    if app.is_stopping():
                        return
                    if page or time.monotonic() - last_sent > KEEP_ALIVE_SECONDS:
                        if not await request.state.identify():  # the token has been revoked
                            return
                        yield "".join(map(_frame, page)) or ": still here\n\n"
                        last_sent = time.monotonic()
    finally:
        app.open_streams -= 1


def _frame(item: Event | Chunk) -> str:
    """In ASCII, since many clients also end a line at Unicode's own separators."""
    place = f"id: {item.id}\n" if isinstance(item, Event) else ""
    return f"{place}data: {json.dumps(item.model_dump(mode='json'))}\n\n"
