"""Makes the Linux calls that the standard library lacks."""

# pathlib is slow to import.
# ruff: noqa: PTH123
import ctypes
import os
import signal
import struct
import sys

AT_FDCWD = -100
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | bytearray | None) -> int:
    """Calls a C function and returns its result, or raises OSError. It may write to a bytearray."""
    converted = [
        ctypes.c_long(value) if isinstance(value, int) else _pointer(value) if value else None
        for value in arguments
    ]
    result: int = getattr(_libc, function)(*converted)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _pointer(value: bytes | bytearray) -> object:
    return value if isinstance(value, bytes) else (ctypes.c_char * len(value)).from_buffer(value)


def address(buffer: bytearray) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def adopt_orphans() -> None:
    """Makes this process the parent of orphans, so that a daemon stays in the tree."""
    if sys.platform == "linux":
        call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    if sys.platform == "linux":
        call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def drop_privileges() -> None:
    """Drops all capabilities. Neither being root nor a setuid program brings one back."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", bytearray(struct.pack("Ii", _CAPABILITY_VERSION_3, 0)), bytes(24))


def volunteer_for_oom_killer() -> None:
    """Has the kernel kill the command, not the worker, if memory runs out between two samples."""
    try:
        with open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
            file.write(b"1000")
    except OSError:
        return
