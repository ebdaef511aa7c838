"""Kept-alive connections to one server, each used by one call at a time.

One pool that all calls share, such as httpx's, slows to a crawl under hundreds of threads.
"""

import ssl
import time
import urllib.request
from collections import deque
from contextlib import suppress

import httpcore
import httpx

from rolecall.connections import Connection, tls_context
from rolecall.errors import InputError
from rolecall.models.direct import CONNECT_SECONDS, DirectConnection
from rolecall.models.endpoints import is_loopback
from rolecall.models.interface import Refused
from rolecall.models.response_reader import Headers

IDLE_SECONDS = 50.0


class ProxiedConnection(Connection):
    def __init__(self, proxy: httpcore.Proxy, tls: ssl.SSLContext | None, stall: float) -> None:
        super().__init__(httpcore.ConnectionPool(tls, proxy, keepalive_expiry=IDLE_SECONDS))
        self.last_used = 0.0  # until its first call has ended
        self._timeouts = {"connect": CONNECT_SECONDS, "read": stall, "write": stall}

    def post(self, url: httpcore.URL, headers: Headers, content: bytes) -> httpcore.Response:
        extensions = {"timeout": self._timeouts, **self.extensions()}
        request = httpcore.Request(b"POST", url, headers=headers, content=content, extensions=extensions)
        return self.http.handle_request(request)

    def is_spent(self) -> bool:
        return False  # httpcore's pool replaces its own

    def close(self) -> None:
        self.http.close()


ModelConnection = DirectConnection | ProxiedConnection


class ConnectionPool:
    def __init__(self, url: httpx.URL, stall: float) -> None:
        self.proxy, self._stall = _proxy_for(url), stall
        self._origin = httpcore.URL(str(url)).origin
        try:
            self._tls = tls_context() if url.scheme == "https" else None
        except InputError as error:
            raise Refused(str(error)) from None
        self._idle: deque[ModelConnection] = deque()

    def take(self) -> ModelConnection:
        unused_since = time.monotonic() - IDLE_SECONDS
        with suppress(IndexError):
            while (connection := self._idle.pop()).last_used < unused_since or connection.is_spent():
                connection.close()
            return connection
        return self.fresh()

    def fresh(self) -> ModelConnection:
        if self.proxy:
            return ProxiedConnection(self.proxy, self._tls, self._stall)
        return DirectConnection(self._origin, self._tls, self._stall)

    def put_back(self, connection: ModelConnection) -> None:
        now = connection.last_used = time.monotonic()
        self._idle.append(connection)
        with suppress(IndexError):
            while self._idle[0].last_used < now - IDLE_SECONDS:
                self._idle.popleft().close()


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
