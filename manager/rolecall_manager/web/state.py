"""The state that all routes share."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Annotated

from anyio import Semaphore
from fastapi import Depends, Request

from rolecall.client.admin import AdminClient
from rolecall_manager.web.allowlist import Allowlist

SLOW_REQUESTS = 16


@dataclass
class AppState:
    """Routes share 40 threads. Slow requests get only some, and event streams need none."""

    client: AdminClient
    allowlist: Allowlist
    is_stopping: Callable[[], bool] = lambda: False
    open_streams: int = 0
    slow_requests: Semaphore = field(default_factory=lambda: Semaphore(SLOW_REQUESTS))


async def _state(request: Request) -> AppState:
    state: AppState = request.app.state.shared
    return state


App = Annotated[AppState, Depends(_state)]


async def _wait_for_turn(app: App) -> AsyncIterator[None]:
    async with app.slow_requests:
        yield


SLOW = [Depends(_wait_for_turn, scope="function")]
"""The dependencies of a route that reads a repository, or waits for a manager or for Chroma."""
