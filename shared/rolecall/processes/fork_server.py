"""python -m rolecall.processes.fork_server MODULE...: imports those once, and forks for each order.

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

LONGEST_ORDER = 2**16


def serve() -> list[str]:
    """Returns only in a new process, with its order."""
    parent, (woken, waker) = os.getpid(), socket.socketpair()
    with socket.socket(fileno=os.dup(0)) as line, woken, waker:
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            if woken in select.select([line, woken], [], [])[0]:
                woken.recv(4096)
                _report_endings(line)
            elif not (order := line.recv(LONGEST_ORDER)):
                os._exit(0)
            elif pid := os.fork():
                line.send(json.dumps([pid, None]).encode())
            else:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                end_with_parent(parent)
                return list(json.loads(order))


def become(log: str, module: str, *arguments: str) -> None:
    """As `python -m MODULE ARGUMENTS >>LOG 2>&1`."""
    with open(os.devnull, "rb") as nothing, open(log, "ab") as output:  # noqa: PTH123
        for standard, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), standard)
    sys.argv = [module, *arguments]
    os.environ["SPT_NOENV"] = "1"  # or the title would overwrite what `ps e` shows
    import_module("setproctitle").setproctitle(" ".join(sys.argv))
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _report_endings(line: socket.socket) -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            line.send(json.dumps([ended[0], os.waitstatus_to_exitcode(ended[1])]).encode())


if __name__ == "__main__":
    gc.disable()  # a collection would leave holes in the shared pages, which each process would then fill
    warm_up(*sys.argv[1:])
    gc.freeze()
    gc.enable()
    become(*serve())
