"""Imports the modules that its arguments name once, and then forks a process for each request.

The processes start at once and share its memory. Standard input is a socket, with a JSON list in each
packet: [log, module, arguments...] comes in, and [pid, null] and later [pid, exit status] go out.
"""

import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

from rolecall.processes import end_with_parent
from rolecall.processes.warm_up import warm_up

MAX_REQUEST_BYTES = 2**16


def serve() -> list[str]:
    """Forks for each request. Only the forked process returns, and it returns its request."""
    parent, (woken, waker) = os.getpid(), socket.socketpair()
    with socket.socket(fileno=os.dup(0)) as control, woken, waker:
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            if woken in select.select([control, woken], [], [])[0]:
                woken.recv(4096)
                _report_exits(control)
            elif not (request := control.recv(MAX_REQUEST_BYTES)):
                os._exit(0)
            elif pid := os.fork():
                control.send(json.dumps([pid, None]).encode())
            else:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                end_with_parent(parent)
                return list(json.loads(request))


def run_module(log: str, module: str, *arguments: str) -> None:
    """Runs the module in this process, as `python -m MODULE ARGUMENTS >>LOG 2>&1` would."""
    with open(os.devnull, "rb") as nothing, open(log, "ab") as output:  # noqa: PTH123
        for standard, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), standard)
    sys.argv = [module, *arguments]
    os.environ["SPT_NOENV"] = "1"  # otherwise the title would overwrite what `ps e` shows
    import_module("setproctitle").setproctitle(" ".join(sys.argv))
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _report_exits(control: socket.socket) -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            control.send(json.dumps([ended[0], os.waitstatus_to_exitcode(ended[1])]).encode())


if __name__ == "__main__":
    gc.disable()  # a collection would leave holes in the shared pages, which each process would then fill
    warm_up(*sys.argv[1:])
    gc.freeze()
    gc.enable()
    run_module(*serve())
