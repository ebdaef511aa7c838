"""Fetches a URL from a checked address, under limits of size, time and redirects.

A name is resolved once and the connection goes to that answer, so no second answer can lead elsewhere.
A proxy would resolve the name again, so none is used.
"""

import socket
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from email.message import Message

import httpcore
import httpx

from rolecall.connections import Connection, tls_context
from rolecall.documents.addresses import check_addresses
from rolecall.documents.formats.reader import MAX_BYTES, Unreadable, too_large
from rolecall.errors import Interrupted
from rolecall.models.interface import Stop
from rolecall.text import one_line, printable

MAX_REDIRECTS = 5
CONNECT_SECONDS = 10

_REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {"user-agent": "rolecall", "accept": "*/*", "accept-encoding": "gzip"}
_BROKEN = (httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError, zlib.error, OSError)


@dataclass(frozen=True)
class Fetched:
    url: str
    """This is the URL at which the redirects ended."""
    body: bytes
    media_type: str
    charset: str | None


def resolve(host: str, port: int) -> list[str]:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(place[0]) for *_, place in found))


@dataclass(frozen=True)
class Fetcher:
    allowed: Collection[str] = ()
    """These hosts may have a private address."""
    seconds: float = 60
    max_bytes: int = MAX_BYTES
    """The limit holds both for the body as it is sent and once it is unpacked."""
    resolver: Callable[[str, int], Sequence[str]] = resolve
    stop: Stop = field(default_factory=Stop)

    def get(self, address: str, headers: Mapping[str, str] | None = None) -> Fetched:
        """Fetches the page or raises Unreadable. `headers` may hold a key, so only its origin gets them."""
        first = url = web_address(address)
        deadline = time.monotonic() + self.seconds
        for _ in range(MAX_REDIRECTS + 1):
            own = headers if (url.scheme, url.netloc) == (first.scheme, first.netloc) else None
            answer = self._from_any_address(url, _HEADERS | dict(own or {}), deadline)
            if isinstance(answer, Fetched):
                return answer
            url = web_address(answer, url)
        raise Unreadable(f"it redirects more than {MAX_REDIRECTS} times")

    def _from_any_address(self, url: httpx.URL, headers: dict[str, str], deadline: float) -> Fetched | str:
        host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
        try:
            addresses = self.resolver(host, port)
        except (OSError, UnicodeError):
            raise Unreadable(f"the host {host} was not found") from None
        check_addresses(host, port, addresses, self.allowed)
        reason = "no address"
        for address in addresses:
            try:
                origin = httpcore.Origin(url.raw_scheme, address.encode(), port)
                return self._within_time(origin, url, headers, deadline)
            except _BROKEN as error:
                reason = one_line(printable(str(error)), 200).rstrip(".") or type(error).__name__
                if not isinstance(error, httpcore.ConnectError | httpcore.ConnectTimeout):
                    break
        raise Unreadable(f"it could not be fetched from {host} ({reason})")

    def _within_time(
        self, origin: httpcore.Origin, url: httpx.URL, headers: dict[str, str], deadline: float
    ) -> Fetched | str:
        """Makes one request. A timer aborts it, as a timeout per read would let a server drip for ever."""
        connection = Connection(
            httpcore.HTTPConnection(origin, tls_context() if url.scheme == "https" else None)
        )
        left = self._time_left(deadline)
        request = httpcore.Request(
            b"GET",
            httpcore.URL(scheme=origin.scheme, host=origin.host, port=origin.port, target=url.raw_path),
            headers=[("host", url.netloc.decode()), *headers.items()],
            extensions=connection.extensions()
            | {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": min(left, CONNECT_SECONDS)}},
        )
        timer = threading.Timer(left, connection.abort)
        timer.daemon = True
        timer.start()
        try:
            with self.stop.aborting(connection.abort):
                return self._read(url, connection.http.handle_request(request))
        finally:
            timer.cancel()
            connection.http.close()
            self._time_left(deadline)  # a body that the timer cut off can look complete

    def _time_left(self, deadline: float) -> float:
        if self.stop.is_set():
            raise Interrupted
        if (left := deadline - time.monotonic()) <= 0:
            raise Unreadable(f"it did not arrive within {self.seconds:g} s")
        return left

    def _read(self, url: httpx.URL, response: httpcore.Response) -> Fetched | str:
        """Returns the page, or the address that it redirects to."""
        headers = httpx.Headers(response.headers)
        if response.status in _REDIRECTS and "location" in headers:
            return headers["location"]
        if not 200 <= response.status < 300:
            phrase = httpx.codes.get_reason_phrase(response.status)
            raise Unreadable(f"the server answered {response.status} {phrase}".strip())
        if int(headers.get("content-length", 0)) > self.max_bytes:
            raise too_large(self.max_bytes)
        body = self._unpacked(self._capped(response.iter_stream()), headers.get("content-encoding", ""))
        kind = Message()
        kind["content-type"] = headers.get("content-type", "")
        media_type = kind.get_content_type() if "content-type" in headers else ""
        return Fetched(str(url), body, media_type, kind.get_content_charset())

    def _capped(self, chunks: Iterable[bytes]) -> bytes:
        body = bytearray()
        for chunk in chunks:
            body += chunk
            if len(body) > self.max_bytes:
                raise too_large(self.max_bytes)
        return bytes(body)

    def _unpacked(self, body: bytes, encoding: str) -> bytes:
        if encoding.lower() in ("", "identity"):
            return body
        if encoding.lower() not in ("gzip", "x-gzip", "deflate"):
            raise Unreadable("the server packed it in a way that was not asked for")
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
        body = self._capped([unpacker.decompress(body, self.max_bytes + 1)])
        if not unpacker.eof:
            raise Unreadable("it arrived incomplete")
        return body


def web_address(text: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(text.strip()) if base else httpx.URL(text.strip())
    except (httpx.InvalidURL, ValueError):
        raise Unreadable("its address is not a valid URL") from None
    if url.scheme not in ("http", "https") or not url.raw_host or not 0 <= (url.port or 0) < 2**16:
        raise Unreadable("only http:// and https:// addresses are fetched")
    if url.userinfo:
        raise Unreadable("an address with a user name or password is not fetched")
    return url
