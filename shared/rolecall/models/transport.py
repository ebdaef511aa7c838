"""Posting to one address and reading the reply's events, under limits of time and size."""

import base64
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from urllib.parse import quote

import httpcore
import httpx

from rolecall.config.tables import ModelSettings
from rolecall.errors import Interrupted
from rolecall.models.events import Broken, events_in
from rolecall.models.failures import Complaint, without_secrets
from rolecall.models.interface import Endpoint, ModelError, Outage, Refused, Stop
from rolecall.models.pool import ConnectionPool
from rolecall.models.wire import Json, from_json
from rolecall.text import one_line, printable

# A stream spends some 250 bytes on each token.
MAX_REPLY_BYTES = 64 * 2**20
MAX_ERROR_BYTES = 2**16
MAX_HEADER_LENGTH = 256

_PLAIN = bytes(range(0x21, 0x7F))
_HUNG_UP = (httpcore.RemoteProtocolError, httpcore.ReadError)
_NETWORK_ERRORS = (
    httpcore.NetworkError,
    httpcore.TimeoutException,
    httpcore.ProtocolError,
    httpcore.ProxyError,
)


class Transport:
    def __init__(
        self, name: str, endpoint: Endpoint, headers: Mapping[str, str], settings: ModelSettings, stall: float
    ) -> None:
        base = httpx.URL(endpoint.base_url)
        self.where = f"{name} at {base.netloc.decode()}"
        self.secrets = (*filter(None, (endpoint.key, base.password)), *settings.secrets())
        self._url_of = cache(lambda path: httpcore.URL(str(base.copy_with(path=path, userinfo=b""))))
        fixed = {
            "host": base.netloc.decode(),
            "user-agent": "rolecall",
            "content-type": "application/json",
            "accept-encoding": "identity",
            **_basic_login(base),
            **headers,
            **{name.lower(): value.strip() for name, value in settings.extra_headers.items()},
        }
        self._headers = [(name.encode(), value.encode()) for name, value in fixed.items()]
        self._stall = stall
        self._connections = ConnectionPool(base, stall)

    @contextmanager
    def post(self, path: str, body: str, headers: Mapping[str, str], stop: Stop) -> Iterator[Iterator[Json]]:
        """Gives the reply's events. Raises a Complaint, a ModelError or Interrupted."""
        if stop.is_set():
            raise Interrupted
        content = body.encode(errors="replace")
        own = [(name.encode(), _header_value(value)) for name, value in headers.items()]
        lines = [*self._headers, (b"content-length", b"%d" % len(content)), *own]
        connection = self._connections.take()

        def send() -> httpcore.Response:
            with stop.aborting(connection.abort):
                return connection.post(self._url_of(path), lines, content)

        try:
            try:
                response = send()
            except _HUNG_UP:
                if not connection.last_used or stop.is_set():
                    raise
                # The server closed a kept connection just as it was used again. llama.cpp often does.
                connection.close()
                connection = self._connections.fresh()
                response = send()
            with stop.aborting(connection.abort):
                yield self._events(response)
        except BaseException as error:
            connection.close()
            if stop.is_set():
                raise Interrupted from None
            if isinstance(error, (*_NETWORK_ERRORS, Broken)):
                raise self._failure(error) from None
            raise
        if stop.is_set():  # its abort may still be on the way, and must not hit another call
            connection.close()
            raise Interrupted
        self._connections.put_back(connection)

    def _events(self, response: httpcore.Response) -> Iterator[Json]:
        if response.status != 200:
            raise _complaint_in(response)
        progressed, ended = time.monotonic(), False
        try:
            for event in events_in(self._chunks(response)):
                kind = event.get("type")
                ended = (
                    ended
                    or kind in ("done", "message_stop", "response.completed")
                    or event.get("done") is True
                )
                if kind != "ping":
                    progressed = time.monotonic()
                    yield event
                elif time.monotonic() - progressed > self._stall:
                    raise httpcore.ReadTimeout
        except _NETWORK_ERRORS:
            if not ended:  # else only the connection is lost, and the reply is paid for
                raise
        response.close()

    def _chunks(self, response: httpcore.Response) -> Iterator[bytes]:
        size = 0
        for chunk in response.iter_stream():
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise ModelError(
                    f"The reply of {self.where} passed the limit of {MAX_REPLY_BYTES >> 20} MB. "
                    "Check that the server honours max_tokens."
                )
            yield chunk

    def _failure(self, error: BaseException) -> ModelError:
        reason = one_line(without_secrets(printable(str(error)), self.secrets), 200).rstrip(".")
        if isinstance(error, Broken):
            return Outage(f"The reply of {self.where} {reason}. It may work again shortly.")
        if "CERTIFICATE_VERIFY_FAILED" in reason or "WRONG_VERSION_NUMBER" in reason:
            return Refused(
                f"Cannot connect securely to {self.where}: {reason}. "
                "Check its base URL, or name your authority's certificate in SSL_CERT_FILE."
            )
        if isinstance(error, httpcore.ConnectError | httpcore.ConnectTimeout | httpcore.ProxyError):
            route = " through the proxy" if self._connections.proxy else ""
            advice = "Check its base URL, and that it is running."
            return Outage(f"Cannot connect to {self.where}{route}: {reason}. {advice}")
        if isinstance(error, httpcore.TimeoutException):
            advice = "If it is just slow, raise stall_seconds."
            return Outage(f"{self.where} sent nothing for {self._stall:g} seconds. {advice}")
        return Outage(f"The connection to {self.where} broke: {reason}. It may work again shortly.")


def _basic_login(url: httpx.URL) -> dict[str, str]:
    login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    return {"authorization": f"Basic {login}"} if url.userinfo else {}


def _header_value(text: str) -> bytes:
    raw = text[:MAX_HEADER_LENGTH].encode(errors="replace")
    return quote(raw, safe=_PLAIN).encode() if raw.strip(_PLAIN) else raw


def _complaint_in(response: httpcore.Response) -> Complaint:
    raw = b""
    with suppress(*_NETWORK_ERRORS):  # the status alone says enough
        for chunk in response.iter_stream():
            raw += chunk
            if len(raw) > MAX_ERROR_BYTES:
                break
    body = raw[:MAX_ERROR_BYTES].decode(errors="replace")
    with suppress(ValueError):
        body = from_json(body)
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers}
    return Complaint(response.status, body, headers)
