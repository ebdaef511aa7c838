"""The manager process: it feeds messages to the scheduler, stores what comes out, and publishes it."""

import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rolecall.broker import Publisher, celery_app
from rolecall.processes.warm_up import warm_up
from rolecall.protocol.messages import Abort, Assign, Reason, is_format_1
from rolecall.protocol.roles import MANAGER
from rolecall.protocol.task_results import AnyResult
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.context import TaskContext
from rolecall.runtime.runner import TaskRunner
from rolecall.services import Services
from rolecall_manager.scheduler.assignments import assign
from rolecall_manager.service.error_logging import logged
from rolecall_manager.service.housekeeping import (
    keep_moving_to_storage,
    keep_pruning_and_sampling,
    keep_redis_able_to_restart,
    keep_writing_memories,
)
from rolecall_manager.service.job_updater import JobUpdater
from rolecall_manager.service.notifications import channels_of
from rolecall_manager.service.notifications.sender import keep_sending
from rolecall_manager.service.schedules import keep_firing
from rolecall_manager.service.watching import keep_watching
from rolecall_manager.tasks import run_task

SLOTS = 32
SWEEPS_PER_LEASE = 10

log = logging.getLogger(__name__)


class Manager:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self._channels = channels_of(services)
        self._updater = JobUpdater(services.store, self._channels)
        self._publisher = Publisher(celery_app(services.store.connection))
        self._runner = TaskRunner(services, MANAGER, SLOTS)
        # Planning and answering are model calls, so they are made off the loop.
        self._pool = ThreadPoolExecutor(SLOTS, "call")
        self._own_tasks: set[object] = set()
        self._lease = services.settings.lease_seconds
        self._next_sweep = 0.0

    def run(self) -> None:
        warm_up(__name__)
        self._runner.join()
        housekeeping = (
            keep_writing_memories,
            keep_pruning_and_sampling,
            keep_moving_to_storage,
            keep_redis_able_to_restart,
        )
        for loop in (*housekeeping, keep_firing, keep_watching):
            threading.Thread(target=loop, args=(self._services,), daemon=True).start()
        for channel in self._channels:
            threading.Thread(target=keep_sending, args=(self._services, channel), daemon=True).start()
        log.info("The manager is ready.")
        while not self._runner.leaving.is_set():
            with logged("The manager waits"):
                self._turn()
                continue
            time.sleep(0.5)
        threading.Event().wait()  # the runner ends the process

    def _turn(self) -> None:
        self._updater.apply(self._store.inbox.receive(wait=min(1, self._lease / SWEEPS_PER_LEASE)))
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + self._lease / SWEEPS_PER_LEASE
            self._sweep()
        while self._release():
            pass

    def _sweep(self) -> None:
        while abandoned := self._store.inbox.abandoned(older_than=self._lease / 4):
            self._updater.apply(abandoned)
        self._updater.forget_ended()
        for job_id in self._store.queues.sweep(self._lease):
            reason = "The job is out of budget: its deadline has passed. Retry it with a later --deadline."
            self._store.inbox.send(Abort(job=job_id, payload=Reason(reason=reason)))

    def _release(self) -> bool:
        """Sends out what there are free slots for, and returns True if there may be more.

        The sweep finds a message that is lost on the way.
        """
        released, more = self._store.queues.release(own_slots=SLOTS - len(self._own_tasks))
        messages = [self._in_todays_format(json.loads(raw)) for raw in released]
        for message in (message for message in messages if message["receiver"] == MANAGER):
            self._own_tasks.add(slot := object())
            self._pool.submit(self._run_own_task, Assign.model_validate(message), slot)
        if to_workers := [(each["receiver"], each) for each in messages if each["receiver"] != MANAGER]:
            self._publisher.publish(to_workers)
        return more

    def _in_todays_format(self, message: dict[str, Any]) -> dict[str, Any]:
        if not is_format_1(message):
            return message
        job = self._store.jobs.get(message["job"]).job
        return assign(job, job.tasks[message["task"]]).model_dump(mode="json", exclude_none=True)

    def _run_own_task(self, message: Assign, slot: object) -> None:
        def work(attempt: Attempt) -> AnyResult:
            try:
                return run_task(TaskContext(attempt, self._services))
            finally:
                self._own_tasks.discard(slot)  # before the report, which is what prompts the next release

        self._runner.perform(message, work)
        self._own_tasks.discard(slot)
