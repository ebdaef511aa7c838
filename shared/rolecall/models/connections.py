"""Kept-alive connections to one server, each used by one call at a time.

They are httpcore's, the layer under httpx. One httpx pool slows to a crawl under hundreds of
threads, and even a client for each thread takes over twice the processor time for a request.
"""

import socket
import ssl
import time
import urllib.request
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import httpcore
import httpx

from rolecall.models.endpoints import is_loopback
from rolecall.models.interface import Refused
from rolecall.models.sockets import Sockets

IDLE_SECONDS = 50.0


class Connection:
    """Its socket is known, so that another thread can break off a read."""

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
        """For a request. Tracing costs time, and is of use only where the request may open a socket."""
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


class Connections:
    def __init__(self, url: httpx.URL) -> None:
        self.proxy = _proxy_for(url)
        self._origin = httpcore.URL(str(url)).origin
        self._tls = tls_context() if url.scheme == "https" else None
        self._idle: deque[Connection] = deque()

    def take(self) -> Connection:
        with suppress(IndexError):
            while (connection := self._idle.pop()).is_spent():
                connection.http.close()
            return connection
        return self.fresh()

    def fresh(self) -> Connection:
        if self.proxy:
            return Connection(httpcore.ConnectionPool(self._tls, self.proxy, keepalive_expiry=IDLE_SECONDS))
        return Connection(
            httpcore.HTTPConnection(self._origin, self._tls, IDLE_SECONDS, network_backend=Sockets())
        )

    def put_back(self, connection: Connection) -> None:
        now = connection.last_used = time.monotonic()
        self._idle.append(connection)
        with suppress(IndexError):
            while self._idle[0].last_used < now - IDLE_SECONDS:
                self._idle.popleft().http.close()


@cache
def tls_context() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise Refused(f"Cannot load the trusted certificates: {error}. Check SSL_CERT_FILE.") from None


def _proxy_for(url: httpx.URL) -> httpcore.Proxy | None:
    if is_loopback(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxies = urllib.request.getproxies()
    if not (address := proxies.get(url.scheme) or proxies.get("all")):
        return None
    with suppress(ValueError, httpx.InvalidURL):
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
        if proxy.url.scheme in ("http", "https"):
            return httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth)
    raise Refused(
        f"The proxy for {url.host} cannot be used. Give {url.scheme.upper()}_PROXY an http:// or https:// "
        "address, or list the host in NO_PROXY."
    )
