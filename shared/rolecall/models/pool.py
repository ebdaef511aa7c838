"""Kept-alive connections to one server, each used by one call at a time.

They are httpcore's, the layer under httpx. On loopback, httpx took 0.64 ms of CPU for a request and httpcore
0.33, and the difference is over a tenth of all that a model call costs a cluster. One shared pool also slows
to a crawl under hundreds of threads.
"""

import time
import urllib.request
from collections import deque
from contextlib import suppress

import httpcore
import httpx

from rolecall.connections import Connection, tls_context
from rolecall.errors import InputError
from rolecall.models.endpoints import is_loopback
from rolecall.models.interface import Refused
from rolecall.models.sockets import Sockets

IDLE_SECONDS = 50.0


class ConnectionPool:
    def __init__(self, url: httpx.URL) -> None:
        self.proxy = _proxy_for(url)
        self._origin = httpcore.URL(str(url)).origin
        try:
            self._tls = tls_context() if url.scheme == "https" else None
        except InputError as error:
            raise Refused(str(error)) from None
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
