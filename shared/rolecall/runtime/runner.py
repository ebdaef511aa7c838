"""Runs a process's tasks: claims each one, renews its lease with a heartbeat, and reports how it ended."""

import gc
import logging
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from rolecall.disk import is_full
from rolecall.errors import (
    Conflict,
    DiskFull,
    Interrupted,
    JobFailed,
    RedisAway,
    ReplanNeeded,
    RolecallError,
    Unreachable,
)
from rolecall.processes.logs import about, working_on
from rolecall.protocol.messages import Ask, Assign, Delegate, Fail, Failure, FailureKind, Report
from rolecall.protocol.roles import RoleCard
from rolecall.protocol.task_results import AnyResult
from rolecall.protocol.views import Member
from rolecall.runtime.admission import Admission
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.context import WaitingForSubtasks, WaitingForUser
from rolecall.services import Services
from rolecall.text import clip, well_formed

Work = Callable[[Attempt], AnyResult]

BEATS_PER_LEASE = 10
LAST_SECONDS = 2
MAX_CRASHES = 10

_KINDS: dict[type, FailureKind] = {Conflict: "conflict", ReplanNeeded: "replan", JobFailed: "fatal"}

log = logging.getLogger(__name__)


class TaskRunner:
    def __init__(self, services: Services, role: str, slots: int, card: RoleCard | None = None) -> None:
        self.leaving = threading.Event()
        self._services = services
        self._name = secrets.token_hex(8)
        self._member = Member(host=socket.gethostname(), pid=os.getpid(), role=role, slots=slots, card=card)
        self._attempts: set[Attempt] = set()
        self._hurried_at: float | None = None

    def join(self) -> None:
        """Joins the cluster. From here SIGTERM ends the process after the next step, and SIGINT at once."""
        signal.signal(signal.SIGTERM, lambda *_: self._leave(at_once=self.leaving.is_set()))
        signal.signal(signal.SIGINT, lambda *_: self._leave(at_once=True))
        # What exists by now stays, so the collector need not look at it again and again.
        gc.freeze()
        gc.set_threshold(10_000)
        self._try_to_beat()
        threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True).start()

    def perform(self, message: Assign, work: Work, token: str | None = None) -> None:
        """Does the work if the attempt can be claimed. With a `token`, takes over the lease that has it."""
        attempt = Attempt(self._services.store, message, self.leaving, token)
        self._attempts.add(attempt)
        try:
            with suppress(Interrupted, Unreachable), about(message.job, message.task, message.receiver):
                if attempt.claim(self._services.settings.lease_seconds):
                    self._run_and_report(attempt, work)
        finally:
            self._attempts.remove(attempt)

    def _run_and_report(self, attempt: Attempt, work: Work) -> None:
        outcome: Report | Fail | Ask | Delegate
        try:
            if attempt.crashes >= MAX_CRASHES:
                raise JobFailed(
                    f"Task {attempt.message.task} has lost {MAX_CRASHES} workers, so it is given up."
                )
            with working_on(attempt.message):
                outcome = Report.replying(attempt.message, self._outlasting_a_full_disk(attempt, work)).but(
                    heard=attempt.heard
                )
            attempt.lease.pending.count("finished")
        except (Interrupted, RedisAway):
            attempt.lease.hand_back()
            return
        except WaitingForUser as waiting:
            outcome = Ask.replying(attempt.message, waiting.question)
        except WaitingForSubtasks as waiting:
            outcome = Delegate.replying(attempt.message, waiting.delegation)
        except (Exception, SystemExit) as error:
            outcome = Fail.replying(attempt.message, self._failure(attempt, error))
            attempt.lease.pending.count("failed")
        attempt.lease.report(outcome.encode())

    def _outlasting_a_full_disk(self, attempt: Attempt, work: Work) -> AnyResult:
        """If the disk fills, the task waits for room and is handed back, to go on from its journal."""
        try:
            return work(attempt)
        except (DiskFull, OSError) as error:
            if not is_full(error):
                raise
        Admission(attempt, self._services).outlast_a_full_disk()
        raise Interrupted

    def _failure(self, attempt: Attempt, error: BaseException) -> Failure:
        text = str(error)
        if not isinstance(error, RolecallError):
            log.error("Task %s broke", attempt.message.attempt, exc_info=error)
            text = f"Rolecall met an unexpected {type(error).__name__}: {error}"
        return Failure(
            error=clip(well_formed(self._services.redact(text)), 8000),
            kind=_KINDS.get(type(error), "task"),
            lesson=attempt.lesson,
        )

    def _leave(self, at_once: bool) -> None:
        self.leaving.set()
        if at_once and self._hurried_at is None:
            self._hurried_at = time.monotonic()

    def _keep_beating(self) -> None:
        interval = self._services.settings.lease_seconds / BEATS_PER_LEASE
        while not self.leaving.wait(interval):
            self._try_to_beat()
        while True:
            if self._hurried_at:
                for attempt in self._attempts.copy():
                    attempt.stop.set()
            self._try_to_beat()
            if not self._attempts or (
                self._hurried_at and time.monotonic() > self._hurried_at + LAST_SECONDS
            ):
                break
            time.sleep(0.1)
        logging.shutdown()
        os._exit(0)  # Celery's own shutdown would wait for its next poll, and has nothing left to save

    def _try_to_beat(self) -> None:
        try:
            self._beat()
        except Unreachable as error:
            log.warning("%s", error)
        except Exception:
            log.exception("The heartbeat failed")

    def _beat(self) -> None:
        held = {attempt.lease.token: attempt for attempt in self._attempts.copy() if attempt.is_claimed}
        lost = self._services.store.queues.heartbeat(
            self._name,
            self._member if self._member.slots and not self.leaving.is_set() else None,
            {token: attempt.lease.attempt for token, attempt in held.items()},
            self._services.settings.lease_seconds,
        )
        for token in lost:
            held[token].stop.set()
