"""A watch's caps on a day's jobs and on their cost. Work that meets one waits for the next day (UTC)."""

from datetime import UTC, datetime

from rolecall.errors import InputError
from rolecall.protocol.watches import Watch
from rolecall.store import Store
from rolecall.text import counted

COST_SHARE_TO_START = 0.9
"""A job that started with less than the rest would most likely run out of money."""


class DailyCaps:
    def __init__(self, store: Store, watch: Watch) -> None:
        self._watches, self._watch = store.watches, watch
        self.batch = f"{watch.name}-{datetime.fromtimestamp(store.connection.now(), UTC):%Y-%m-%d}"
        """Today's jobs are this batch, whose budget is the cap on cost."""

    def check(self, key: str) -> None:
        """Raises an error if the job with this key may not start today."""
        watch, started = self._watch, self._watches.started(self.batch)
        if key in started:
            return
        if len(started) >= watch.daily_jobs:
            cap = counted(watch.daily_jobs, "job")
        elif watch.daily_cost and self._watches.cost_of(self.batch) >= COST_SHARE_TO_START * watch.daily_cost:
            cap = f"${watch.daily_cost:g}"
        else:
            return
        raise InputError(f"It waits for tomorrow, as the cap of {cap} a day is reached.")

    def count(self, key: str) -> None:
        """Counts the job once, however often it is asked."""
        self.check(key)
        self._watches.add_started(self.batch, key)
