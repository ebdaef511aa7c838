"""The client for asyncio. It runs the blocking client's methods on a thread, and waits without one."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import aclosing
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from rolecall.authoring.role import Role
from rolecall.client import Client
from rolecall.client.following import async_pages
from rolecall.client.job import Job
from rolecall.client.memory import Notebook
from rolecall.client.readers import LogReader, Reader, ResultReader
from rolecall.client.session import wait_timeout
from rolecall.client.streams import StreamReader
from rolecall.client.watches import Watches
from rolecall.protocol.messages import Event
from rolecall.protocol.streams import Chunk
from rolecall.protocol.views import Result

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")


def _awaitable(
    method: Callable[Concatenate[Any, P], T], convert: Callable[[T], U]
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, U]]:
    @wraps(method)
    async def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> U:
        return await asyncio.to_thread(lambda: convert(method(self._blocking, *arguments, **options)))

    return call


def _in_thread(
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    return _awaitable(method, lambda result: result)


def _as_async(job: Job) -> "AsyncJob":
    return AsyncJob(job)


def _all_as_async(jobs: list[Job]) -> list["AsyncJob"]:
    return list(map(AsyncJob, jobs))


def _listed(lines: Iterable[str]) -> list[str]:
    return list(lines)


async def _each(reader: Reader[T]) -> AsyncIterator[T]:
    async with aclosing(async_pages(reader)) as pages:
        async for page in pages:
            for item in page:
                yield item


async def _results(jobs: Sequence["AsyncJob"], timeout: float | None) -> list[Result]:
    async def result_of(job: Job) -> Result:
        return next(iter([result async for result in _each(ResultReader(job._session, job.id))]))

    if not (waiters := [asyncio.ensure_future(result_of(job._blocking)) for job in jobs]):
        return []
    try:
        await asyncio.wait(waiters, timeout=timeout, return_when=asyncio.FIRST_EXCEPTION)
        results = [waiter.result() if waiter.done() else None for waiter in waiters]
    finally:
        for waiter in waiters:
            waiter.cancel()
    # The time may have been too short even to look.
    found = [result or await job.status() for job, result in zip(jobs, results, strict=True)]
    if still_open := [result.id for result in found if result.ended is None]:
        raise wait_timeout(still_open, timeout or 0)
    return found


class AsyncJob:
    """It has the methods of `Job`. Cancelling a task that awaits it leaves the job running."""

    def __init__(self, job: Job) -> None:
        self.id = job.id
        self._blocking = job

    def __repr__(self) -> str:
        return f"AsyncJob({self.id!r})"

    async def wait(self, timeout: float | None = None) -> Result:
        return (await _results([self], timeout))[0]

    def events(self, follow: bool = False, after: str = "0") -> AsyncIterator[Event]:
        return _each(LogReader(self._blocking._session, self.id, follow, after))

    def stream(self) -> AsyncIterator[Chunk]:
        return _each(StreamReader(self._blocking._session, self.id))

    status = _in_thread(Job.status)
    diff = _in_thread(Job.diff)
    diff_text = _in_thread(Job.diff_text)
    report = _in_thread(Job.report)
    report_file = _in_thread(Job.report_file)
    save = _in_thread(Job.save)
    apply = _in_thread(Job.apply)
    pr = _in_thread(Job.pr)
    refresh = _awaitable(Job.refresh, _as_async)
    cancel = _in_thread(Job.cancel)
    tell = _in_thread(Job.tell)
    retry = _in_thread(Job.retry)
    approve = _in_thread(Job.approve)
    reject = _in_thread(Job.reject)
    answer = _in_thread(Job.answer)
    rate = _in_thread(Job.rate)


class AsyncNotebook:
    def __init__(self, notebook: Notebook) -> None:
        self._blocking = notebook

    add = _in_thread(Notebook.add)
    add_from = _in_thread(Notebook.add_from)
    search = _in_thread(Notebook.search)
    entries = _in_thread(Notebook.entries)
    forget = _in_thread(Notebook.forget)
    export = _awaitable(Notebook.export, _listed)
    restore = _in_thread(Notebook.restore)


class AsyncWatches:
    def __init__(self, watches: Watches) -> None:
        self._blocking = watches

    add = _in_thread(Watches.add)
    all = _in_thread(Watches.all)
    remove = _in_thread(Watches.remove)


class AsyncClient:
    """It has the methods of `Client`, to be awaited."""

    def __init__(self, config: str | Path | None = None, *, roles: Iterable[Role] = ()) -> None:
        self._blocking = Client(config, roles=roles)
        self.memory = AsyncNotebook(self._blocking.memory)
        self.watches = AsyncWatches(self._blocking.watches)

    submit = _awaitable(Client.submit, _as_async)
    submit_batch = _awaitable(Client.submit_batch, _all_as_async)
    job = _awaitable(Client.job, _as_async)
    jobs = _in_thread(Client.jobs)
    queues = _in_thread(Client.queues)
    measures = _in_thread(Client.measures)
    close = _in_thread(Client.close)

    async def land(
        self,
        jobs: Iterable[AsyncJob | str] = (),
        *,
        batch: str | None = None,
        repo: str | Path | None = None,
        green: bool = False,
    ) -> AsyncJob:
        ids = jobs if isinstance(jobs, str) else [job if isinstance(job, str) else job.id for job in jobs]
        return AsyncJob(
            await asyncio.to_thread(self._blocking.land, ids, batch=batch, repo=repo, green=green)
        )

    async def wait(self, jobs: Sequence[AsyncJob], timeout: float | None = None) -> list[Result]:
        return await _results(jobs, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
