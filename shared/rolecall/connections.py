"""An HTTP connection on which another thread can break off a read, and the TLS settings of all clients."""

import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import httpcore
import httpx

from rolecall.errors import InputError


class Connection:
    """Keeps hold of the socket of an httpcore connection, in order to shut it down."""

    def __init__(self, http: httpcore.HTTPConnection | httpcore.ConnectionPool) -> None:
        self.http = http
        self._socket: socket.socket | None = None
        self._aborted = False

    def extensions(self) -> dict[str, Any]:
        """Returns what a request needs in order to tell of its socket."""
        return {"trace": self._trace}

    def _trace(self, step: str, details: Mapping[str, Any]) -> None:
        if step.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self._aborted:
                self.abort()

    def abort(self) -> None:
        self._aborted = True
        shut_down(self._socket)


def shut_down(opened: socket.socket | None) -> None:
    if opened:
        with suppress(OSError):
            # The plain socket's method: a TLS socket's own would drop state that the reader is using.
            socket.socket.shutdown(opened, socket.SHUT_RDWR)


@cache
def tls_context() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise InputError(f"Cannot load the trusted certificates: {error}. Check SSL_CERT_FILE.") from None
