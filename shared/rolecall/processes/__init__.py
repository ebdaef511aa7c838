"""Starts a process of the cluster: loads its settings, sets up its log, and exits on a fatal error."""

import ctypes
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from rolecall.config import load_settings
from rolecall.disk import naming_a_full_disk
from rolecall.errors import InputError, RolecallError
from rolecall.processes.logs import start_logging
from rolecall.services import Services
from rolecall.store.storage import Storage

OPEN_FILES = 65_536
PR_SET_PDEATHSIG = 1

_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def exit_status(error: RolecallError) -> int:
    return 2 if isinstance(error, InputError) else 3


def end_with_parent(parent: int, death_signal: signal.Signals = signal.SIGKILL) -> None:
    """Asks for `death_signal` when the parent dies. A starting Python can miss all but SIGKILL."""
    if _prctl:
        _prctl(PR_SET_PDEATHSIG, death_signal)
    if os.getppid() != parent:
        os._exit(1)


def _allow_many_connections() -> None:
    """Raises the limit on open files, which is usually 1,024, as each call in flight needs one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def run_process(main: Callable[[Services], None]) -> None:
    # At the default, thousands of threads spend more time taking turns than working.
    sys.setswitchinterval(0.05)
    _allow_many_connections()
    try:
        settings = load_settings()
        start_logging(settings)
        if settings.storage:
            Storage(settings.storage, settings.key_prefix).check_keys()
        with naming_a_full_disk("the cache"):
            main(Services(settings, patient=True))
    except RolecallError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(exit_status(error))
