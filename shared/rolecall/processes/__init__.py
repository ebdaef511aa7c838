"""How a process of the cluster starts: its log, its settings, and its exit on a bad one."""

import ctypes
import os
import resource
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from rolecall.config import load_settings
from rolecall.errors import InputError, RolecallError
from rolecall.processes.logs import start_logging
from rolecall.services import Services

OPEN_FILES = 65_536
PR_SET_PDEATHSIG = 1

_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def exit_status(error: RolecallError) -> int:
    return 2 if isinstance(error, InputError) else 3


def end_with_parent(parent: int, ending: signal.Signals = signal.SIGKILL) -> None:
    """Nobody is left to insist then, and a Python program that is starting can miss a gentler signal."""
    if _prctl:
        _prctl(PR_SET_PDEATHSIG, ending)
    if os.getppid() != parent:
        os._exit(1)


def _allow_many_connections() -> None:
    """Each call in flight has one, and the usual limit is 1,024 open files."""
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
        main(Services(settings, patient=True))
    except RolecallError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(exit_status(error))
