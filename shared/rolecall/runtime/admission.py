"""Has a task wait for its host's cores, memory and disk, in turn with the tasks of all workers there.

To rule out a deadlock, a task asks in one order: for a name, for the disk, and then for cores. What it has
been given goes back with its lease, so a dead or frozen worker holds nobody up.
"""

import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rolecall.config import cache_folder
from rolecall.disk import AMPLE_BYTES, room_on, size_text
from rolecall.errors import Interrupted, JobFailed
from rolecall.files.cache import trim
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.host import IdleMeter, host_id, is_short_of_memory, usable_cores
from rolecall.services import Services

ADMITTED = -1
IDLE_CORE = 0.8
"""With this much of a core idle, the runs under way are mostly waiting, and another may join them."""
BUSY_CORE = 0.3
MAX_FULL_DISKS = 10


@dataclass
class Turn:
    was_crowded: bool = False
    """After the turn, this is true if other runs went on beside it and left the host no time to spare."""


class Admission:
    def __init__(self, attempt: Attempt, services: Services) -> None:
        self._attempt, self._services, self._settings = attempt, services, services.settings
        self._turn: Turn | None = None

    @contextmanager
    def cores(self, alone: bool = False) -> Iterator[Turn]:
        """Waits for a core, or for all of them. A task that has its turn already just goes on."""
        if self._turn:
            yield self._turn
            return
        turn = Turn()
        try:
            self._wait_for_cores(alone)
            self._turn, meter = turn, IdleMeter()
            yield turn
        finally:
            self._turn, had_company = None, self._leave()
        turn.was_crowded = had_company and meter.idle_cores() < BUSY_CORE

    @contextmanager
    def reserved(self, name: str) -> Iterator[None]:
        """Waits while another task on this host has reserved the name."""
        lease, name = self._attempt.lease, f"{host_id()}-{name}"
        began = time.monotonic()
        while not lease.ask_host("reserve", name=name):
            self._attempt.sleep(min(0.02 + (time.monotonic() - began) / 20, 0.5))
        try:
            yield
        finally:
            with suppress(Interrupted):
                lease.ask_host("reserve", name=name, frees=True)

    def wait_for_disk(self, needed: int, is_met_otherwise: Callable[[], bool] = lambda: False) -> None:
        """Makes room in the cache, or waits for it. A task that has cores only makes room."""
        cache, began = cache_folder(), time.monotonic()
        try:
            while room_on(cache) < needed and not is_met_otherwise():
                trim(cache, self._settings.cache_size, lambda: room_on(cache) < needed)
                if self._turn or room_on(cache) >= needed:
                    return
                self._check_patience(cache, needed, began)
                self._ask(lacking="disk")
                self._attempt.sleep(min(0.1 + (time.monotonic() - began) / 20, 2))
        finally:
            if not self._turn and time.monotonic() > began + 0.1:
                self._leave()

    def full_disks(self) -> int:
        """Returns how often the task has been handed back for a full disk."""
        job = self._attempt.message.job
        return int(self._services.store.blobs.find_attachment(job, self._count_of_full_disks()) or 0)

    def outlast_a_full_disk(self) -> None:
        """Counts the disk's filling against the task, and returns once it may be tried again."""
        attempt, cache, host = self._attempt, cache_folder(), socket.gethostname()
        if (times := self.full_disks() + 1) > MAX_FULL_DISKS:
            raise JobFailed(
                f"The disk of {cache} on {host} has filled {times} times during task"
                f" {attempt.message.task}. Free some space, and retry the job."
            )
        attempt.attach(self._count_of_full_disks(), b"%d" % times)
        attempt.note("adapt", reason=f"The disk on {host} is full, so the task waits for room.")
        attempt.checkpoint()
        attempt.sleep(times)  # other tasks may be about to make room
        trim(cache, self._settings.cache_size, lambda: room_on(cache) < AMPLE_BYTES)
        self.wait_for_disk(0)

    def _count_of_full_disks(self) -> str:
        message = self._attempt.message
        return f"full-{message.task}-{self._services.store.jobs.begun(message.job)}"

    def _check_patience(self, cache: Path, needed: int, began: float) -> None:
        if time.monotonic() > began + self._settings.outage_seconds:
            raise JobFailed(
                f"The disk of {cache} on {socket.gethostname()} has stayed full: it lacks"
                f" {size_text(needed - room_on(cache))}. Free some space, and retry the job."
            )

    def _wait_for_cores(self, alone: bool) -> None:
        capacity = self._settings.parallel_runs or usable_cores()

        def ask(has_idle_core: bool = False) -> int:
            lacking = "memory" if is_short_of_memory() else None
            cores = capacity + 1 if alone else 1
            return self._ask(cores=cores, capacity=capacity, has_idle_core=has_idle_core, lacking=lacking)

        if (place := ask()) == ADMITTED:
            return
        with self._services.notifier.subscribe(["admit"], [self._attempt.lease.attempt]) as news:
            meter = IdleMeter()
            while place != ADMITTED:
                wait([news.arrived], 2 if place else 0.5)
                news.take()
                self._attempt.check_in()
                is_measured = meter.seconds > 0.4 and not self._settings.parallel_runs
                place = ask(is_measured and meter.idle_cores() > IDLE_CORE)
                meter = IdleMeter() if is_measured else meter

    def _ask(self, **wanted: object) -> int:
        return self._attempt.lease.ask_host("admit", host=host_id(), hostname=socket.gethostname(), **wanted)

    def _leave(self) -> bool:
        with suppress(Interrupted):  # the lease has ended, and with it the turn
            return bool(self._attempt.lease.ask_host("leave_host"))
        return False
