"""Answers the system calls that Landlock does not govern and a filter cannot judge.

A command could change a path between the broker's look at it and the kernel's. So the broker never
approves a path: it opens the file, checks what it opened, and makes the change itself. It lets a call
go on only where Landlock still governs it, or where the subject is a number.
"""

# pathlib is slow to import.
# ruff: noqa: PTH110, PTH115, PTH118
import errno
import os
import select
import struct

from . import kernel, syscalls, tree
from .kernel import AT_FDCWD

_RECEIVE, _SEND, _ADD_FD = 0xC0502100, 0xC0182101, 0x40182103  # SECCOMP_IOCTL_NOTIF_*
_NOTIFICATION = struct.Struct("=QIIiIQ6q")
_CONTINUE = 1
_AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = 0x100, 0x1000
_PRIO_PROCESS, _IOPRIO_WHO_PROCESS = 0, 1
_PATH_MAX = 4096


class Caller:
    """This stands for a thread of the command that is blocked in a system call until the broker answers."""

    def __init__(self, request: int, pid: int) -> None:
        self.request = request
        self.pid = pid

    def read(self, address: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        except OSError:
            raise OSError(errno.EFAULT, "") from None
        finally:
            os.close(memory)

    def text(self, address: int) -> bytes:
        text, end, _ = self.read(address, _PATH_MAX).partition(b"\0")
        if not end:
            raise OSError(errno.ENAMETOOLONG, "")
        return text

    def open(self, folder: int, address: int | None, flags: int) -> int:
        """Opens the file that the caller means. With no `address`, that is `folder` itself."""
        folder, own = _int(folder), b"/proc/%d/" % self.pid
        start = own + (b"cwd" if folder == AT_FDCWD else b"fd/%d" % folder)
        path = b"" if address is None else self.text(address)
        if not path:
            if address is not None and not flags & _AT_EMPTY_PATH:
                raise OSError(errno.ENOENT, "")
            return os.open(start, os.O_PATH)
        aliases = {b"/proc/self/": own, b"/proc/thread-self/": own, b"/dev/fd/": own + b"fd/"}
        for alias, meaning in aliases.items():
            if path.startswith(alias):
                path = meaning + path.removeprefix(alias)
        no_follow = os.O_NOFOLLOW if flags & _AT_SYMLINK_NOFOLLOW else 0
        return os.open(os.path.join(start, path), os.O_PATH | no_follow)

    def times(self, address: int, nanoseconds_per_unit: int) -> bytes | None:
        """Reads two times and packs them as timespecs. A unit of 0 means that they are whole seconds."""
        if not address:
            return None
        if nanoseconds_per_unit:
            read, read_part, written, written_part = struct.unpack("4q", self.read(address, 32))
        else:
            (read, written), read_part, written_part = struct.unpack("2q", self.read(address, 16)), 0, 0
        scale = nanoseconds_per_unit
        return struct.pack("4q", read, read_part * scale, written, written_part * scale)


class SyscallBroker:
    def __init__(self, listener: int, root: str, file_bytes: int) -> None:
        self.listener = listener
        self._waiting = select.poll()
        self._waiting.register(listener, select.POLLIN)
        self._root = root
        self._file_bytes = file_bytes
        self._names = {number: name for name, number in syscalls.of_machine()[1].items()}
        self._tmp = os.open(f"{root}/tmp", os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)

    def answer(self) -> None:
        if not any(events & select.POLLIN for _, events in self._waiting.poll(0)):
            return  # The last process has ended, and older kernels would wait for a call for ever.
        notification = bytearray(_NOTIFICATION.size)
        try:
            kernel.call("ioctl", self.listener, _RECEIVE, notification)
        except OSError:
            return  # The caller was interrupted or killed.
        request, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        try:
            result = self._decide(Caller(request, pid), self._names[number], arguments)
            reply = (0, 0, _CONTINUE) if result is None else (result, 0, 0)
        except OSError as error:
            reply = (0, -(error.errno or errno.EPERM), 0)
        except (OverflowError, struct.error):
            reply = (0, -errno.EINVAL, 0)
        try:
            kernel.call("ioctl", self.listener, _SEND, struct.pack("=QqiI", request, *reply))
        except OSError:
            return

    def _decide(self, caller: Caller, name: str, arguments: list[int]) -> int | None:
        """Returns the call's result, or None to let the kernel go on with it."""
        a, b, c, d, e, _ = arguments
        match name:
            case "chmod":
                return self._change(caller.open(AT_FDCWD, a, 0), "chmod", b)
            case "fchmod":
                return self._change(caller.open(a, None, 0), "chmod", b)
            case "fchmodat" | "fchmodat2":
                return self._change(caller.open(a, b, d if name == "fchmodat2" else 0), "chmod", c)
            case "chown" | "lchown":
                flags = _AT_SYMLINK_NOFOLLOW if name == "lchown" else 0
                return self._change(caller.open(AT_FDCWD, a, flags), "chown", b, c)
            case "fchown":
                return self._change(caller.open(a, None, 0), "chown", b, c)
            case "fchownat":
                return self._change(caller.open(a, b, e), "chown", c, d)
            case "utime" | "utimes":
                times = caller.times(b, 1000 if name == "utimes" else 0)
                return self._change(caller.open(AT_FDCWD, a, 0), "utimensat", times, 0)
            case "futimesat" | "utimensat":
                times, flags = (caller.times(c, 1), d) if name == "utimensat" else (caller.times(c, 1000), 0)
                return self._change(caller.open(a, b or None, flags), "utimensat", times, 0)
            case "truncate":
                if b > self._file_bytes:
                    raise OSError(errno.EFBIG, "")
                return self._change(caller.open(AT_FDCWD, a, 0), "truncate", b)
            case "open":
                return self._open_shared(caller, a, b, c)
            case "openat":
                return self._open_shared(caller, b, c, d)
            case "link":
                return self._link_shared(caller, a, b)
            case "linkat":
                return self._link_shared(caller, b, d)
            case "unlink" | "unlinkat":
                shared = _shared_name(caller, a if name == "unlink" else b)
                return kernel.call("unlinkat", self._tmp, shared, 0) if shared else None
            case "setpriority" | "ioprio_set":
                if _int(a) != (_PRIO_PROCESS if name == "setpriority" else _IOPRIO_WHO_PROCESS):
                    raise OSError(errno.EPERM, "")
                _require_own_process(_int(b) or caller.pid)
            case "kill" if _int(a) <= 0:
                _require_own_group(-_int(a) or os.getpgid(caller.pid))
            case _:
                _require_own_process(_int(a))
        return None

    def _change(self, handle: int, function: str, *arguments: int | bytes | None) -> int:
        try:
            path = f"/proc/self/fd/{handle}"
            if not f"{os.readlink(path)}/".startswith(f"{self._root}/"):
                raise OSError(errno.EPERM, "")
            folder = [AT_FDCWD] if function == "utimensat" else []
            return kernel.call(function, *folder, path.encode(), *arguments)
        finally:
            os.close(handle)

    def _open_shared(self, caller: Caller, address: int, flags: int, mode: int) -> int | None:
        if not (name := _shared_name(caller, address)):
            return None
        # Neither a link nor a named pipe that the command left there may mislead or stall the broker.
        file = os.open(name, _int(flags) | os.O_NOFOLLOW | os.O_NONBLOCK, mode & 0o700, dir_fd=self._tmp)
        try:
            add_fd_request = struct.pack("=QIIII", caller.request, 0, file, 0, flags & os.O_CLOEXEC)
            return kernel.call("ioctl", self.listener, _ADD_FD, add_fd_request)
        finally:
            os.close(file)

    def _link_shared(self, caller: Caller, old: int, new: int) -> int | None:
        source, target = _shared_name(caller, old), _shared_name(caller, new)
        return kernel.call("linkat", self._tmp, source, self._tmp, target, 0) if source and target else None


def _shared_name(caller: Caller, address: int) -> bytes | None:
    """Returns the name in the command's own tmp for a path in /dev/shm, which other programs share."""
    try:
        folder, _, name = caller.text(address).rpartition(b"/")
    except (OSError, OverflowError):
        return None
    return b".shm." + name if folder == b"/dev/shm" and name else None


def _require_own_process(pid: int) -> None:
    if not tree.descends_from_here(pid):
        raise OSError(errno.EPERM if os.path.exists(f"/proc/{pid}") else errno.ESRCH, "")


def _require_own_group(group: int) -> None:
    members = tree.in_group(group)
    if group == 1 or not all(map(tree.descends_from_here, members)):  # To kill, -1 means everyone.
        raise OSError(errno.EPERM, "")


def _int(register: int) -> int:
    return (register + 2**31) % 2**32 - 2**31
