"""Finds, measures and ends the processes that descend from this one."""

# pathlib is slow to import.
# ruff: noqa: PTH123, PTH208
import os
import signal
import sys
import time

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_KILL_TIMEOUT_SECONDS = (
    10  # A process stuck in the kernel, as on a lost network disk, dies only when it returns.
)


class ProcessTree:
    def __init__(self, first: int) -> None:
        self.status: int | None = None
        self._first = first
        self._outsiders: set[int] = set()

    def reap(self) -> bool:
        """Collects the children that have ended, and says whether any are left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self._first and self.status is None:
                code = os.waitstatus_to_exitcode(status)
                self.status = code if code >= 0 else 128 - code

    def members(self) -> dict[int, int]:
        """Returns the resident bytes of each process in the tree, by its id."""
        table = self._table()
        children: dict[int, list[int]] = {}
        for pid, (parent, _) in table.items():
            children.setdefault(parent, []).append(pid)
        found = children.pop(os.getpid(), [])
        for pid in found:
            found += children.pop(pid, [])
        return {pid: table[pid][1] for pid in found}

    def uses_more_than(self, limit: int, members: dict[int, int]) -> bool:
        """Says whether the tree is over the limit. Resident sizes overcount, so they are a first check."""
        if sum(members.values()) <= limit:
            return False
        return sum(_own_bytes(pid, resident) for pid, resident in members.items()) > limit

    def end(self) -> None:
        if sys.platform != "linux":  # orphans go to init there, and only their session shows them
            _kill(list(self.members()))
            end_session(os.getpid())
        self._outsiders.clear()  # one may have ended and passed its id to a member
        give_up = time.monotonic() + _KILL_TIMEOUT_SECONDS
        while self.reap() and time.monotonic() < give_up:
            members = list(self.members())
            # A signal to a group also reaches a child that is being forked. No outsider can join these.
            _kill([-group for group in _groups(members) - {os.getpgrp()}] + members)
            time.sleep(0.001)

    def _table(self) -> dict[int, tuple[int, int]]:
        """Returns the parent and resident bytes of every process that may be in the tree."""
        if sys.platform != "linux":
            return _table_from_ps()
        pids = _pids()
        self._outsiders &= pids
        table = {pid: row for pid in sorted(pids - self._outsiders) if (row := _row(pid))}
        for pid, (parent, _) in table.items():
            if pid != os.getpid() and (parent in (0, os.getppid()) or parent in self._outsiders):
                self._outsiders.add(pid)
        return table


def descends_from_here(pid: int) -> bool:
    while row := _row(pid):
        pid = row[0]
        if pid == os.getpid():
            return True
    return False


def in_group(group: int) -> list[int]:
    return [pid for pid in _pids() if _groups([pid]) == {group}]


def end_session(leader: int) -> None:
    """Kills a session's other processes. Its leader must not have been reaped, or the id may be another's."""
    killed = {leader}
    while True:
        pids = _pids() if sys.platform == "linux" else set(_table_from_ps())
        left = [pid for pid in pids - killed if _session(pid) == leader]
        if not left:
            return
        _kill(left)
        killed.update(left)


def _session(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _groups(pids: list[int]) -> set[int]:
    groups = set()
    for pid in pids:
        try:
            groups.add(os.getpgid(pid))
        except OSError:
            continue
    return {group for group in groups if group > 1}


def _kill(pids: list[int]) -> None:
    for pid in pids:
        try:
            os.kill(pid, signal.SIGKILL)
        except OSError:
            continue


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read(4096)
    except OSError:
        return b""


def _row(pid: int) -> tuple[int, int] | None:
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    return (int(fields[1]), int(fields[21]) * _PAGE_BYTES) if fields else None


def _own_bytes(pid: int, resident: int) -> int:
    """Returns the process's proportional share of the memory that no file on disk backs."""
    lines = _read(pid, "smaps_rollup").splitlines()
    shares = [int(line.split()[1]) for line in lines if line.startswith((b"Pss_Anon:", b"Pss_Shmem:"))]
    if shares:
        return sum(shares) * 1024
    return resident if sys.platform != "linux" else (_row(pid) or (0, 0))[1]


def _table_from_ps() -> dict[int, tuple[int, int]]:
    import subprocess  # it is slow to import, and Linux has no need of it

    with subprocess.Popen(["/bin/ps", "-A", "-o", "pid=,ppid=,rss="], stdout=subprocess.PIPE) as ps:
        rows = [map(int, line.split()) for line in ps.communicate()[0].splitlines()]
    return {pid: (parent, size * 1024) for pid, parent, size in rows if pid != ps.pid}
