"""Reserves loopback ports for servers, which take seconds to start and may be restarted."""

import random
import socket
from contextlib import ExitStack, suppress

from rolecall.errors import Unreachable

PORTS = range(20_000, 32_000)
"""The system does not hand these ports out, so only another cluster is likely to ask for one."""


class ReservedPorts(ExitStack):
    """Holds TCP ports against every other cluster on the host, until it is closed or its process ends.

    A reservation is the UDP port of the same number. That leaves the TCP port to the server, and unlike a
    lock file it needs no folder that all users can write to.
    """

    def reserve(self, preferred: int | None = None) -> int:
        choices = random.sample(PORTS, min(len(PORTS), 1000))
        for port in [preferred, *choices] if preferred else choices:
            with suppress(OSError, OverflowError), ExitStack() as held:
                held.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
                socket.create_server(("127.0.0.1", port)).close()
                self.push(held.pop_all())
                return port
        raise Unreachable(
            f"No free port was found on 127.0.0.1 from {PORTS[0]} to {PORTS[-1]}."
            " Stop some of the programs that listen there."
        )
