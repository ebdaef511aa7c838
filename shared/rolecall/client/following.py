"""Drives a reader until its job has ended. It reads when it is notified, and outlasts outages of Redis."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import wait
from functools import partial

from rolecall.client.readers import Reader, T
from rolecall.client.session import OUTAGE_SECONDS
from rolecall.errors import Unreachable

RECHECK_SECONDS = 30


def pages(reader: Reader[T], tick: float = RECHECK_SECONDS) -> Iterator[list[T]]:
    """Yields what is new, and an empty page after `tick` seconds without news."""
    session, has_team = reader.session, False
    _ = session.services.store  # a Redis that is away from the start is an error
    with session.services.notifier.subscribe(reader.topics, [reader.job]) as news:
        while True:
            yield session.through_outages(partial(reader.read, news.take()))
            if reader.is_done:
                return
            if not reader.is_behind:
                has_team = has_team or session.through_outages(session.keep_team)
                wait([news.arrived], tick)


async def async_pages(
    reader: Reader[T], tick: float = RECHECK_SECONDS, starts_team: bool = True
) -> AsyncGenerator[list[T]]:
    """Does what `pages` does. The notifier's thread makes the reads, so a waiter needs none of its own."""
    session, notifier = reader.session, reader.session.services.notifier
    has_team, away_since, read_at = not starts_team, None, float("-inf")
    arrived, woken = None, None
    with notifier.subscribe(reader.topics, [reader.job]) as news:
        while True:
            messages, page = news.take(), []
            try:
                if messages or reader.is_behind or away_since or time.monotonic() > read_at + RECHECK_SECONDS:
                    page = await asyncio.wrap_future(notifier.call(partial(reader.read, messages)))
                    away_since, read_at = None, time.monotonic()
                if not (has_team or reader.is_done):
                    has_team = await asyncio.wrap_future(notifier.call(session.keep_team))
            except Unreachable:
                away_since = away_since or time.monotonic()
                if time.monotonic() > away_since + OUTAGE_SECONDS:
                    raise
                if starts_team:
                    await asyncio.wrap_future(notifier.call(session.revive, needs_redis=False))
            yield page
            if reader.is_done:
                return
            if away_since or not reader.is_behind:
                if not woken or arrived is not news.arrived:
                    arrived, woken = news.arrived, asyncio.wrap_future(news.arrived)
                await asyncio.wait([woken], timeout=min(tick, 1) if away_since else tick)
