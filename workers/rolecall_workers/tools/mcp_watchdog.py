"""python mcp_watchdog.py WORKER_PID COMMAND...: runs an MCP server, and ends it when the worker ends.

A worker may be killed with no chance to tidy up, and not every server leaves when its input closes.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

POLL_SECONDS = 0.25
GRACE_SECONDS = 2


def keep(worker: int, command: list[str]) -> None:
    with suppress(PermissionError):  # the SDK has made this process a group's leader already
        os.setsid()
    server = subprocess.Popen(command)
    while os.getppid() == worker and server.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            server.wait(POLL_SECONDS)
    # The group holds only this process, the server, and what the server has started.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(os.getpid(), signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        server.wait(GRACE_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    keep(int(sys.argv[1]), sys.argv[2:])
