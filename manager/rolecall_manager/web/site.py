"""What every route works with."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Annotated

from anyio import CapacityLimiter, Semaphore
from fastapi import Depends, Request

from rolecall.client.desk import Desk
from rolecall.store import Store
from rolecall_manager.web.admission import Admission

SLOW_REQUESTS = 16
STREAM_READERS = 4


@dataclass
class Site:
    """Routes share 40 threads. Slow requests get only some, and event streams have their own."""

    desk: Desk
    admission: Admission
    is_stopping: Callable[[], bool] = lambda: False
    open_streams: int = 0
    slow_requests: Semaphore = field(default_factory=lambda: Semaphore(SLOW_REQUESTS))
    stream_readers: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(STREAM_READERS))

    @property
    def store(self) -> Store:
        return self.desk.services.store

    @property
    def is_embedded(self) -> bool:
        return not self.desk.settings.redis_url


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


Here = Annotated[Site, Depends(_site)]


async def _wait_for_turn(site: Here) -> AsyncIterator[None]:
    async with site.slow_requests:
        yield


SLOW = [Depends(_wait_for_turn, scope="function")]
"""For a route that reads a repository, or waits for a manager or for Chroma."""
