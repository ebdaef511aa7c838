"""Builds system call filters from lists of rules. The first rule that matches decides."""

import errno
import os
import struct

from . import kernel, syscalls

Test = tuple[int, int, int]  # (argument, mask, value): passes if argument & mask == value
Rule = tuple[str, int, tuple[Test, ...]]

_ALLOW, _ASK_BROKER, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32

_UNIX, _INET, _INET6, _NETLINK, _VSOCK = 1, 2, 10, 16, 40
_SOCKET_TYPE, _STREAM, _SEQPACKET = 0xF, 1, 5
_SET_OWNER_FCNTLS = (8, 15)  # F_SETOWN, F_SETOWN_EX
_SET_OWNER_IOCTLS = (0x8901, 0x8902)  # FIOSETOWN, SIOCSPGRP
# FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION and FS_IOC_ENABLE_VERITY need no write access.
_ATTRIBUTE_IOCTLS = (0x40086602, 0x401C5820, 0x40087602, 0x40806685)
_KEYRINGS = "add_key request_key keyctl"
_SHARED_IPC = (
    "shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink"
)
_XATTRS = "setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat"
_SCHEDULING = "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler"


def beside_bubblewrap() -> bytes:
    """Returns a filter for what no namespace separates, and for io_uring, which could open a socket."""
    rules = _rule(f"{_KEYRINGS} io_uring_setup", _FAIL | errno.ENOSYS)
    return _compiled(rules + _rule("socket", _FAIL | errno.EACCES, _equals(0, _VSOCK)))


def beside_landlock(*, network: bool, has_unix_sockets: bool, has_truncate: bool, has_signals: bool) -> bytes:
    """Returns a filter for what Landlock leaves open. Each `has_` names something that Landlock governs."""
    rules = _rule(f"{_KEYRINGS} {_SHARED_IPC} io_uring_setup open_tree open_tree_attr", _FAIL | errno.ENOSYS)
    rules += _sockets(network, has_unix_sockets) + _metadata() + _shared_memory() + _other_processes()
    return _compiled(([] if has_truncate else _truncation()) + ([] if has_signals else _signals()) + rules)


def install(program: bytes) -> int:
    """Filters this process. Returns the listener on which the broker hears of calls."""
    code = bytearray(program)
    described = struct.pack("HP", len(code) // 8, kernel.address(code))
    number = syscalls.of_machine()[1]["seccomp"]
    try:
        return kernel.call("syscall", number, _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, described)
    except OSError:  # Before Linux 5.19, a signal may interrupt a call that the broker has begun.
        return kernel.call("syscall", number, _SET_FILTER, _NEW_LISTENER, described)


def _sockets(network: bool, has_unix_sockets: bool) -> list[Rule]:
    """Returns the rules for sockets. The network allows no Unix ones, which can reach Docker or SSH."""
    families = ([_INET, _INET6, _NETLINK] if network else []) + ([_UNIX] if has_unix_sockets else [])
    rules = [rule for family in families for rule in _rule("socket socketpair", _ALLOW, _equals(0, family))]
    for kind in (_STREAM, _SEQPACKET):  # One end of a datagram pair can still send to any address.
        rules += _rule("socketpair", _ALLOW, _equals(0, _UNIX), (1, _SOCKET_TYPE, kind))
    return rules + _rule("socket socketpair", _FAIL | errno.EACCES)


def _metadata() -> list[Rule]:
    rules = _rule("chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat", _ASK_BROKER)
    rules += _rule("utime utimes futimesat utimensat", _ASK_BROKER)
    rules += _rule(f"{_XATTRS} file_setattr", _FAIL | errno.ENOTSUP)
    for request in _ATTRIBUTE_IOCTLS:
        rules += _rule("ioctl", _FAIL | errno.ENOTSUP, _equals(1, request))
    return rules


def _shared_memory() -> list[Rule]:
    """Sends the calls of sem_open and shm_open to the broker, with as few others as a filter can."""
    by_path = _equals(0, kernel.AT_FDCWD)
    rules = _rule("link unlink", _ASK_BROKER) + _rule("linkat unlinkat", _ASK_BROKER, by_path)
    for flag in (os.O_EXCL, os.O_NOFOLLOW):
        rules += _rule("open", _ASK_BROKER, (1, flag | os.O_DIRECTORY, flag))
        rules += _rule("openat", _ASK_BROKER, by_path, (2, flag | os.O_DIRECTORY, flag))
    return rules


def _other_processes() -> list[Rule]:
    rules = _rule(_SCHEDULING, _ALLOW, _equals(0, 0))
    return rules + _rule(f"{_SCHEDULING} setpriority ioprio_set", _ASK_BROKER)


def _signals() -> list[Rule]:
    rules = _rule("kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", _ASK_BROKER)
    rules += _rule("pidfd_send_signal", _FAIL | errno.ENOSYS)
    for name, requests in (("fcntl", _SET_OWNER_FCNTLS), ("ioctl", _SET_OWNER_IOCTLS)):  # they aim SIGIO
        for request in requests:
            rules += _rule(name, _FAIL | errno.EPERM, _equals(1, request))
    return rules


def _truncation() -> list[Rule]:
    """Returns the rules against truncation. Linux obeys O_TRUNC even on a file opened only to read."""
    rules = _rule("truncate", _ASK_BROKER) + _rule("openat2", _FAIL | errno.ENOSYS)
    for name, flags in (("open", 1), ("openat", 2)):
        for mode in (os.O_RDONLY, os.O_ACCMODE):
            rules += _rule(name, _FAIL | errno.EACCES, (flags, os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC))
    return rules


def _rule(names: str, action: int, *tests: Test) -> list[Rule]:
    return [(name, action, tests) for name in names.split()]


def _equals(argument: int, value: int) -> Test:
    """Tests the argument's low 32 bits, which are all that the kernel reads of an int."""
    return argument, 0xFFFFFFFF, value & 0xFFFFFFFF


def _compiled(rules: list[Rule]) -> bytes:
    """Compiles to classic BPF. Calls of another architecture, or newer than the table, get ENOSYS."""
    architecture, numbers = syscalls.of_machine()
    absent = (_RETURN, 0, 0, _FAIL | errno.ENOSYS)
    code = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), absent]
    code += [(_LOAD, 0, 0, _NUMBER), (_IF_ABOVE, 0, 1, syscalls.NEWEST), absent]
    for name, action, tests in rules:
        if (number := numbers[name]) is None:
            continue
        block = [(_RETURN, 0, 0, action)]
        for argument, mask, value in tests:
            load = (_LOAD, 0, 0, _ARGUMENTS + 8 * argument)
            block = [load, (_AND, 0, 0, mask), (_IF_EQUAL, 0, len(block), value), *block]
        code += [(_LOAD, 0, 0, _NUMBER), (_IF_EQUAL, 0, len(block), number), *block]
    return b"".join(struct.pack("HBBI", *step) for step in [*code, (_RETURN, 0, 0, _ALLOW)])
