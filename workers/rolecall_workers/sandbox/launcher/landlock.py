"""Confines files with Landlock, and closes with seccomp what this kernel's Landlock leaves open."""

import os
import socket
import stat
import struct

from . import kernel, seccomp
from .syscall_broker import SyscallBroker

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICE = 1 << 6 | 1 << 11
_REFER, _TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_RIGHTS_BY_VERSION = {1: _REFER - 1, 2: _REFER, 3: _TRUNCATE, 5: _IOCTL_DEV, 9: _RESOLVE_UNIX}
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_SCOPES_VERSION = 6
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


class Landlock:
    """The launcher makes this, and its child enters it. `version` limits it to an older kernel's features."""

    def __init__(self, root: str, readable: list[str], network: bool, version: int | None = None) -> None:
        try:
            version = version or kernel.call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
        except OSError as error:
            raise SystemExit(f"Landlock is not enabled in this kernel ({error.strerror})") from None
        self._handled = sum(rights for since, rights in _RIGHTS_BY_VERSION.items() if since <= version)
        scopes = _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if version >= _SCOPES_VERSION else 0
        attributes = struct.pack("QQQ", self._handled, 0, scopes)
        self._ruleset = kernel.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
        self._allow(root, ~(_MAKE_DEVICE | _IOCTL_DEV))
        for path in [*readable, "/proc"]:
            self._allow(path, _READ)
        for path in _DEVICES:
            self._allow(path, _READ_FILE | _WRITE_FILE | _IOCTL_DEV)
        self._filter = seccomp.beside_landlock(
            network=network,
            has_unix_sockets=bool(self._handled & _RESOLVE_UNIX),
            has_truncate=bool(self._handled & _TRUNCATE),
            has_signals=bool(scopes),
        )
        self._root = root
        self._launcher_end, self._child_end = socket.socketpair()
        kernel.drop_privileges()  # the broker must be able to do no more than the command

    def enter(self) -> None:
        kernel.call("syscall", _RESTRICT_SELF, self._ruleset, 0)
        try:
            listener = seccomp.install(self._filter)
        except OSError as error:
            raise SystemExit(f"seccomp refused a filter with a listener ({error.strerror})") from None
        socket.send_fds(self._child_end, [b"."], [listener])

    def broker(self, file_bytes: int) -> SyscallBroker | None:
        """Waits for the child to enter, and returns its broker, or None if it could not enter."""
        self._child_end.close()
        listeners = socket.recv_fds(self._launcher_end, 1, 1)[1]
        return SyscallBroker(listeners[0], self._root, file_bytes) if listeners else None

    def _allow(self, path: str, rights: int) -> None:
        try:
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return  # It is gone, or was never this user's to read.
        if not stat.S_ISDIR(os.fstat(handle).st_mode):
            rights &= _FOR_FILES
        rule = struct.pack("=Qi", rights & self._handled, handle)
        kernel.call("syscall", _ADD_RULE, self._ruleset, _PATH_BENEATH, rule, 0)
        os.close(handle)
