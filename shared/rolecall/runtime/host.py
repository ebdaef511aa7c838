"""What this host has to give: cores and memory, within the limits of a container if there is one."""

import os
import socket
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

MEMORY_NEEDED = 2**30
"""A run begins beside others only if this much memory is free, or a quarter of a small host's."""

_CGROUP = Path("/sys/fs/cgroup")


@cache
def host_id() -> str:
    """Containers have names of their own, but share their kernel's id."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return socket.gethostname()


@cache
def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
        return max(1, min(cores, quota // period))
    return cores


def is_short_of_memory() -> bool:
    memory = psutil.virtual_memory()
    total, free = memory.total, memory.available
    with suppress(OSError, ValueError, KeyError):
        total = min(total, int((_CGROUP / "memory.max").read_text()))
        used = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        free = min(free, total - int(used["anon"]) - int(used["shmem"]))
    return free < min(MEMORY_NEEDED, total / 4)


class IdleMeter:
    """Measures how many cores had nothing to do, on average, since it was made."""

    def __init__(self) -> None:
        self._since, self._idle = time.monotonic(), _idle_seconds()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._since

    def idle_cores(self) -> float:
        """Where this process may use only some of the cores, the idle ones are taken to be the others."""
        others = (os.cpu_count() or 1) - usable_cores()
        return (_idle_seconds() - self._idle) / max(self.seconds, 0.01) - others


def _idle_seconds() -> float:
    times = psutil.cpu_times()
    return times.idle + times.nice  # work of low priority gives way
