"""A Celery worker for one role. Celery brings a message to a thread; the runner does the rest."""

import logging
import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

import celery.worker.consumer  # noqa: F401  (here, so that a fork server has it)
from celery import signals
from celery.worker import state
from pydantic import ValidationError

from rolecall.broker import TASK, Publisher, celery_app, queue_of
from rolecall.errors import Unreachable
from rolecall.files.cache import TRIM_SECONDS, trim_when_due
from rolecall.processes.warm_up import warm_up
from rolecall.protocol.data import problems
from rolecall.protocol.messages import Assign, is_format_1
from rolecall.runtime.runner import TaskRunner
from rolecall.services import Services
from rolecall_workers.app.isolation import run_task_safely
from rolecall_workers.app.transport import guarded_transport
from rolecall_workers.roles import load_role

log = logging.getLogger(__name__)


def serve(name: str, concurrency: int, services: Services) -> None:
    _favour_throughput()
    role, store = load_role(name, services.settings), services.store
    runner = TaskRunner(services, name, concurrency, role.card)
    app = celery_app(store.connection)

    def set_aside(raw: bytes, reason: str) -> None:
        log.warning("Set aside a message on the queue of %s: %s", name, reason)
        store.inbox.set_aside(name, raw, reason)

    def assign(raw: Any) -> None:
        if is_format_1(raw):  # a manager finds it unclaimed, and sends it again in today's format
            return
        try:
            message = Assign.model_validate(raw)
        except ValidationError as error:
            set_aside(repr(raw).encode(), f"It is no assignment: {problems(error)}.")
            return
        if message.receiver != name:
            set_aside(repr(raw).encode(), f"It is for the role {message.receiver}.")
        elif runner.leaving.is_set():
            with suppress(Unreachable):  # a manager finds what was lost
                Publisher(app).publish([(name, raw)])
        else:
            runner.perform(message, partial(run_task_safely, role, services))

    def room() -> int | None:
        return None if runner.leaving.is_set() else concurrency - len(state.reserved_requests)

    app.task(name=TASK, typing=False)(assign)
    app.conf.broker_transport = guarded_transport(
        app.conf.broker_transport, store.connection, set_aside, room
    )
    logging.getLogger("celery.worker.consumer.consumer").addFilter(_without_traceback)
    threading.Thread(target=_keep_trimming, args=(services.settings.cache_size,), daemon=True).start()
    warm_up(__name__)

    def ready(_: Any) -> None:
        runner.join()
        log.info("The %s is ready, with %d slots.", name, concurrency)

    worker = app.WorkController(
        pool_cls="threads",
        concurrency=concurrency,
        queues=[queue_of(name)],
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        ready_callback=ready,
    )
    signals.task_postrun.connect(partial(_wake_consumer, worker.hub), weak=False)
    worker.start()


def _keep_trimming(most_bytes: int) -> None:
    while True:
        trim_when_due(most_bytes)
        time.sleep(TRIM_SECONDS)


def _favour_throughput() -> None:
    """Without this, a thread that wakes pushes aside the one with Python's lock, only to wait for it."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _wake_consumer(hub: Any, **_: Any) -> None:
    """A full worker stops polling, and by itself would notice a free slot only a second later.

    The wake-up is put off a little, since Celery frees the slot after this signal.
    """
    hub.call_soon(hub.call_later, 0.005, lambda: None)


def _without_traceback(record: logging.LogRecord) -> bool:
    """Drops the traceback from the warning about a lost connection, which is routine."""
    if record.levelno == logging.WARNING:
        record.exc_info = None
    return True
