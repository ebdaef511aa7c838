"""A kept-alive connection straight to a model's server. httpcore opens it, and llhttp parses the replies.

httpcore's own parser is written in Python. It would take a quarter of a worker's time with short replies, and
a streamed reply would pass through it once for each token.
"""

import socket
import ssl
import time
from functools import partial

import httpcore

from rolecall.connections import shut_down
from rolecall.models.response_reader import Headers, ResponseReader

CONNECT_SECONDS = 10.0
READ_BYTES = 2**16


class DirectConnection:
    """It raises httpcore's errors, as a connection through a proxy does."""

    def __init__(self, origin: httpcore.Origin, tls: ssl.SSLContext | None, stall: float) -> None:
        self.last_used = 0.0  # until its first call has ended
        self._origin, self._tls, self._stall = origin, tls, stall
        self._stream: httpcore.NetworkStream | None = None
        self._socket: socket.socket | None = None
        self._is_aborted = False
        self._reader: ResponseReader | None = None

    def post(self, url: httpcore.URL, headers: Headers, content: bytes) -> httpcore.Response:
        head = b"\r\n".join([b"POST %b HTTP/1.1" % url.target, *map(b": ".join, headers)])
        if not head.count(b"\r") == head.count(b"\n") == len(headers):
            raise httpcore.LocalProtocolError("a header holds a line break")
        opened = self._socket or self._connect()
        reader = self._reader = ResponseReader(partial(_receive, opened))
        try:
            opened.sendall(b"%b\r\n\r\n%b" % (head, content))
        except TimeoutError as error:
            raise httpcore.WriteTimeout(error) from None
        except OSError:
            pass  # a server may refuse a request before it has read it all, and still say why
        return reader.response()

    def is_spent(self) -> bool:
        if not (self._stream and self._reader and self._reader.keeps_alive):
            return True
        # Asking costs a system call, and a call on a connection that has just been closed is made again.
        return time.monotonic() > self.last_used + 1 and self._stream.get_extra_info("is_readable")

    def abort(self) -> None:
        self._is_aborted = True
        shut_down(self._socket)

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def _connect(self) -> socket.socket:
        host = self._origin.host.decode()
        self._stream = httpcore.SyncBackend().connect_tcp(host, self._origin.port, CONNECT_SECONDS)
        if self._tls:
            self._stream = self._stream.start_tls(self._tls, host, CONNECT_SECONDS)
        opened: socket.socket = self._stream.get_extra_info("socket")
        opened.settimeout(self._stall)
        self._socket = opened
        if self._is_aborted:
            self.abort()
        return opened


def _receive(opened: socket.socket) -> bytes:
    try:
        return opened.recv(READ_BYTES)
    except TimeoutError as error:
        raise httpcore.ReadTimeout(error) from None
    except OSError as error:
        raise httpcore.ReadError(error) from None
