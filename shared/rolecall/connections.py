"""An HTTP connection on which another thread can break off a read, and the TLS settings of all clients."""

import socket
import ssl
import time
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
        self.last_used = 0.0  # until its first call has ended
        self._socket: socket.socket | None = None
        self._aborted = False

    def is_spent(self) -> bool:
        if not isinstance(self.http, httpcore.HTTPConnection):
            return False  # a proxy's pool replaces its own
        # Asking costs a system call, and a call on a connection that has just been closed is made again.
        return self.http.is_closed() or (time.monotonic() > self.last_used + 1 and self.http.has_expired())

    def extensions(self) -> dict[str, Any]:
        """Returns a request's extensions. Tracing costs time, so it is on only if a socket may be opened."""
        settled = self._socket and isinstance(self.http, httpcore.HTTPConnection)
        return {} if settled else {"trace": self._trace}

    def _trace(self, step: str, details: Mapping[str, Any]) -> None:
        if step.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self._aborted:
                self.abort()

    def abort(self) -> None:
        self._aborted = True
        if self._socket:
            with suppress(OSError):
                # The plain socket's method: a TLS socket's own would drop state that the reader is using.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


@cache
def tls_context() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise InputError(f"Cannot load the trusted certificates: {error}. Check SSL_CERT_FILE.") from None
