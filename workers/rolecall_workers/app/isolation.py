"""A task that has lost two workers runs in a process of its own.

If it is what killed them, it now kills only that process, and fails with the reason. If it was only
their neighbour, it is now out of harm's way.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial

from rolecall.embedded import module_command
from rolecall.errors import Interrupted, JobFailed
from rolecall.processes import run_process
from rolecall.protocol.messages import Assign
from rolecall.protocol.task_results import AnyResult
from rolecall.runtime.attempt import Attempt
from rolecall.runtime.runner import TaskRunner
from rolecall.services import Services
from rolecall.store.connection import patiently
from rolecall_workers.roles import load_role
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks import run_task

SUSPECT_AFTER = 2
MOST_AT_ONCE = 8

_places = threading.Semaphore(MOST_AT_ONCE)


def run_task_safely(role: Role, services: Services, attempt: Attempt) -> AnyResult:
    if attempt.crashes < SUSPECT_AFTER:
        return run_task(role, services, attempt)
    while not _places.acquire(timeout=0.5):
        attempt.check_in()
    try:
        status = _run_apart(attempt)
    finally:
        _places.release()
    attempt.check_in()
    ending = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
    # Where the process has reported, the lease is over and this reaches nobody.
    raise JobFailed(
        f"Task {attempt.message.task} keeps killing its worker. Run on its own, its process {ending}."
        " Look at the role's own tools."
    )


def _run_apart(attempt: Attempt) -> int:
    """Has a new process take over under the same token, and returns its exit status."""
    with subprocess.Popen(module_command(__name__), stdin=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(f"{attempt.lease.token} {attempt.message.encode()}\n".encode())
            process.stdin.flush()
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(0.2)
                attempt.check_in()
        except Interrupted:
            process.terminate()
            process.wait()
            raise


def _work_alone(services: Services) -> None:
    token, _, raw = sys.stdin.buffer.readline().decode().partition(" ")
    message = Assign.model_validate_json(raw)
    # The pipe closes when the worker has gone.
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    patiently(lambda: services.store)  # an exit now would be blamed on the task
    role, runner = (
        load_role(message.receiver, services.settings),
        TaskRunner(services, message.receiver, slots=0),
    )
    runner.join()
    runner.perform(message, partial(run_task, role, services), token)
    os._exit(0)


if __name__ == "__main__":
    run_process(_work_alone)
