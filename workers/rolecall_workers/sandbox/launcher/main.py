"""Starts the command, watches it, and leaves nothing of it behind.

Standard input brings the request, then stays open as a lifeline: when it closes, the worker wants the
command ended or has died. (PDEATHSIG would fire when the worker's thread ends, not its process.)
Standard output is the command's. Standard error takes the report, "ended STATUS REASON".
"""

import marshal
import os
import resource
import select
import signal
import sys
import time

from . import kernel
from .landlock import Landlock
from .syscall_broker import SyscallBroker
from .tree import ProcessTree

_LIFELINE = 0
_WATCH_SECONDS = 0.05
_KILLED = 128 + signal.SIGKILL


class LaunchRequest:
    """This says what to run. `inputs` gives the first program bytes to read on each of these descriptors."""

    arguments: list[str]
    env: dict[str, str]
    inputs: dict[int, bytes]
    landlock: tuple[str, list[str], bool] | None
    worker: int
    seconds: float
    memory_bytes: int
    processes: int
    file_bytes: int


def main() -> None:
    request = LaunchRequest()
    vars(request).update(marshal.load(sys.stdin.buffer))
    signals = _signal_pipe()
    kernel.adopt_orphans()
    landlock = Landlock(*request.landlock) if request.landlock else None
    tree = ProcessTree(os.fork() or _become_command(request, landlock))
    try:
        reason = _watch(request, tree, signals, landlock.broker(request.file_bytes) if landlock else None)
    finally:
        tree.end()
    os.write(2, f"ended {tree.status if reason == 'itself' else _KILLED} {reason}".encode())
    os._exit(0)


def _signal_pipe() -> int:
    """Returns a pipe that carries the number of each signal that arrives."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    return reader


def _become_command(request: LaunchRequest, landlock: Landlock | None) -> int:
    """Confines this process and replaces it with the command. It never returns."""
    error_report = os.dup(2)  # this closes on exec, so the command cannot write a report
    try:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(1, 2)
        for descriptor, content in request.inputs.items():
            reader, writer = os.pipe()
            os.write(writer, content)
            os.dup2(reader, descriptor)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        _lower(resource.RLIMIT_FSIZE, request.file_bytes)
        _lower(resource.RLIMIT_CORE, 0)
        kernel.die_with_parent()
        kernel.volunteer_for_oom_killer()
        if landlock:
            landlock.enter()
        os.execve(request.arguments[0], request.arguments, request.env)
    except BaseException as error:
        os.write(error_report, f"{error}\n".encode(errors="replace"))
    os._exit(126)


def _lower(limit: int, value: int) -> None:
    ceiling = resource.getrlimit(limit)[1]
    if ceiling != resource.RLIM_INFINITY:
        value = min(value, ceiling)
    resource.setrlimit(limit, (value, value))


def _watch(request: LaunchRequest, tree: ProcessTree, signals: int, broker: SyscallBroker | None) -> str:
    """Waits for a reason to end the tree.

    Memory and processes are sampled: RLIMIT_AS breaks Node, Java and Go, which reserve far more than
    they use, and RLIMIT_NPROC counts all of a user's processes and does not bind root.
    """
    deadline = time.monotonic() + request.seconds
    next_look = time.monotonic() + _WATCH_SECONDS
    streams = [_LIFELINE, signals] + ([broker.listener] if broker else [])
    while True:
        ready = select.select(streams, [], [], max(0, next_look - time.monotonic()))[0]
        if _LIFELINE in ready:
            return "asked"
        if signals in ready:
            if set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                return "asked"
            tree.reap()
            if tree.status is not None:
                return "itself"
        if broker and broker.listener in ready:
            broker.answer()
        if time.monotonic() < next_look:
            continue
        if os.getppid() != request.worker:  # a fork of the worker may still hold the lifeline
            return "asked"
        if time.monotonic() >= deadline:
            return "time"
        members = tree.members()
        if len(members) > request.processes:
            return "processes"
        if tree.uses_more_than(request.memory_bytes, members):
            return "memory"
        next_look = time.monotonic() + _WATCH_SECONDS
