"""A job's log as server-sent events. A stream holds no thread and no connection to Redis while it waits."""

import json
import time
from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from fastapi import APIRouter, Header, HTTPException, Query, Response
from fastapi.responses import StreamingResponse

from rolecall import Event, Unreachable
from rolecall_manager.web.state import App, AppState

MAX_STREAMS = 500
SHORTEST_PAUSE, LONGEST_PAUSE = 0.05, 1
KEEP_ALIVE_SECONDS = 15

_PLACE = r"^[0-9]{1,18}(-[0-9]{1,18})?$"

routes = APIRouter(tags=["jobs"])


@routes.get(
    "/v1/jobs/{job_id}/events",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}, 204: {"description": "There are no more."}},
)
def events(
    job_id: str,
    app: App,
    after: Annotated[str, Query(pattern=_PLACE, description="The id of the last event seen.")] = "0",
    last_event_id: Annotated[str | None, Header(pattern=_PLACE, description="Outranks `after`.")] = None,
    follow: Annotated[bool, Query(description="Go on until the job ends.")] = True,
) -> Response:
    """Each event's data is a line of `rolecall logs --json`."""
    after = last_event_id or after
    if app.client.record(job_id).ended and not app.client.poll(job_id, after)[1]:
        return Response(status_code=204)  # the one answer after which an EventSource does not reconnect
    if app.open_streams >= MAX_STREAMS:
        raise HTTPException(429, f"{MAX_STREAMS} event streams are open, which is the limit.")
    return StreamingResponse(
        _stream(app, job_id, after, follow),
        media_type="text/event-stream",
        headers={"x-accel-buffering": "no"},
    )


async def _stream(app: AppState, job_id: str, after: str, follow: bool) -> AsyncIterator[str]:
    def read() -> tuple[bool, list[Event]]:
        try:
            is_open, page = app.client.poll(job_id, after)
            return follow and is_open, page
        except Unreachable:
            return True, []

    pause, last_sent = SHORTEST_PAUSE, time.monotonic()
    app.open_streams += 1
    try:
        while not app.is_stopping():
            goes_on, page = await anyio.to_thread.run_sync(read, limiter=app.stream_readers)
            if page:
                yield "".join(map(_frame, page))
                after, pause, last_sent = page[-1].id, SHORTEST_PAUSE, time.monotonic()
                continue
            if not goes_on:
                return
            if time.monotonic() - last_sent > KEEP_ALIVE_SECONDS:
                yield ": still here\n\n"
                last_sent = time.monotonic()
            await anyio.sleep(pause)
            pause = min(pause * 1.2, LONGEST_PAUSE)
    finally:
        app.open_streams -= 1


def _frame(event: Event) -> str:
    """In ASCII, since many clients also end a line at Unicode's own separators."""
    return f"id: {event.id}\ndata: {json.dumps(event.model_dump(mode='json'))}\n\n"
