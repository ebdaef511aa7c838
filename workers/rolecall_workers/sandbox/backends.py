"""Each back end turns a view and a command into a confinement, which the launcher applies."""

import functools
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rolecall_workers.sandbox.interface import Command
from rolecall_workers.sandbox.launcher import seccomp, syscalls
from rolecall_workers.sandbox.view import View, follow, within

_FILTER_DESCRIPTOR = 99


class Unavailable(Exception):
    """This back end cannot work on this machine. The message says why."""


@dataclass(frozen=True)
class Confinement:
    """This says how to confine a command. `wrapper` goes before the shell, and adds `own_processes` to it."""

    wrapper: tuple[str, ...] = ()
    own_processes: int = 0
    inputs: dict[int, bytes] = field(default_factory=dict)
    landlock: tuple[str, list[str], bool] | None = None


Backend = Callable[[View, Command], Confinement]


def unconfined(view: View, command: Command) -> Confinement:
    return Confinement()


def landlock(view: View, command: Command) -> Confinement:
    readable = [str(path) for path in (*view.around_holes(), *command.readable)]
    return Confinement(landlock=(str(command.root.resolve()), readable, command.network))


def bubblewrap(view: View, command: Command) -> Confinement:
    program = shutil.which("bwrap")
    if not program:
        raise Unavailable("bwrap is not installed")
    root, root_links = follow(command.root)
    in_memory = ["--size", str(command.limits.memory_bytes)] if _can_size_tmpfs(program) else []
    words: list[str | Path] = [program, "--unshare-all", "--die-with-parent", "--new-session"]
    words += ["--cap-drop", "ALL", *(["--share-net"] if command.network else [])]
    words += [*in_memory, "--tmpfs", "/tmp"]
    for path in view.readable:
        words += ["--ro-bind-try", path, path]
    words += ["--proc", "/proc", "--dev", "/dev", *in_memory, "--tmpfs", "/dev/shm"]
    for link, target in {**view.links, **root_links}.items():
        if not within(link, view.readable):
            words += ["--symlink", target, link]
    holes = [path for path in view.holes() if os.access(path, os.F_OK)]
    for path in holes:
        words += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", "/dev/null", path]
    for path in command.readable:
        words += ["--ro-bind", path, path]
    if overlay := command.overlay:
        words += ["--overlay-src", overlay.lower, "--overlay", root, overlay.scratch, root]
    else:
        words += ["--bind", root, root]
    # /proc is read-only too, because root needs no capability to write to /proc/sys.
    for path in [Path("/"), Path("/proc"), Path("/dev"), *filter(Path.is_dir, holes)]:
        words += ["--remount-ro", path]
    inputs = {}
    if os.uname().machine in syscalls.MACHINES:
        inputs[_FILTER_DESCRIPTOR] = seccomp.beside_bubblewrap()
        words += ["--seccomp", str(_FILTER_DESCRIPTOR)]
    return Confinement((*map(str, words), "--"), own_processes=2, inputs=inputs)


@functools.cache
def _can_size_tmpfs(program: str) -> bool:
    return b"--size" in subprocess.run([program, "--help"], capture_output=True, check=False).stdout


_SEATBELT = """\
(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw." "machdep.cpu." "vm." "kern.os" "kern.max" "sysctl.")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.version" "kern.boottime" "kern.usrstack64"))
(allow ipc-posix-sem)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-metadata)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))
"""
_SEATBELT_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow sysctl-read (sysctl-name-prefix "net."))
(allow mach-lookup (global-name "com.apple.trustd" "com.apple.trustd.agent" "com.apple.networkd"
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))
"""


def macos(view: View, command: Command) -> Confinement:
    """Builds a Seatbelt profile, whose last matching rule wins. Paths are parameters, never rule text."""
    rules = [("allow file-read* file-map-executable", path) for path in view.readable]
    rules += [("deny file-read-data file-read-xattr file-map-executable", path) for path in view.hidden]
    rules += [("allow file-read* file-read-data file-read-xattr", path) for path in command.readable]
    own = "file-read* file-read-data file-read-xattr file-map-executable file-write*"
    rules += [(f"allow {own} network-bind network-outbound", command.root.resolve())]
    profile = _SEATBELT + (_SEATBELT_NETWORK if command.network else "")
    words = ["/usr/bin/sandbox-exec"]
    for number, (rule, path) in enumerate(rules):
        profile += f'({rule} (subpath (param "PATH_{number}")))\n'
        words += ["-D", f"PATH_{number}={path}"]
    return Confinement((*words, "-p", profile))
