"""The manager process: it feeds messages to the scheduler, stores what comes out, and publishes it."""

import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from rolecall.broker import Publisher, celery_app
from rolecall.processes.warm_up import warm_up
from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.messages import Abort, Assign, Reason
from rolecall.protocol.plans import AFTER, ANSWER, CURATE, PLAN
from rolecall.protocol.roles import MANAGER
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.runner import TaskRunner
from rolecall.services import Services
from rolecall_manager.scheduler.memories import keep_writing_memories
from rolecall_manager.service.error_logging import logged
from rolecall_manager.service.housekeeping import keep_house
from rolecall_manager.service.job_updater import JobUpdater
from rolecall_manager.service.notifications import channels_of
from rolecall_manager.service.notifications.sender import keep_sending
from rolecall_manager.service.schedules import keep_firing
from rolecall_manager.tasks import plan
from rolecall_manager.tasks.continuation import take_up
from rolecall_manager.tasks.curation import curate

SLOTS = 32
SWEEPS_PER_LEASE = 10

_OWN_TASKS = {AFTER: take_up, PLAN: plan.plan, ANSWER: plan.answer, CURATE: curate}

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
        for chore in (keep_writing_memories, keep_firing, keep_house):
            threading.Thread(target=chore, args=(self._services,), daemon=True).start()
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
        """Whether there may be more. A message lost on the way is found by the sweep."""
        released, more = self._store.queues.release(own_slots=SLOTS - len(self._own_tasks))
        for raw in (raw for role, raw in released if role == MANAGER):
            self._own_tasks.add(slot := object())
            self._pool.submit(self._do_own_task, Assign.model_validate_json(raw), slot)
        if to_workers := [(role, json.loads(raw)) for role, raw in released if role != MANAGER]:
            self._publisher.publish(to_workers)
        return more

    def _do_own_task(self, message: Assign, slot: object) -> None:
        def work(attempt: Attempt) -> Deliverable:
            try:
                return _OWN_TASKS[message.payload.task.id](attempt)
            finally:
                self._own_tasks.discard(slot)  # before the report, which is what prompts the next release

        self._runner.perform(message, work)
        self._own_tasks.discard(slot)
