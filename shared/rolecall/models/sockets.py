"""Gives httpcore sockets that make fewer system calls, since each call may cost a switch of threads."""

import socket
import ssl
from typing import Any

import httpcore


class Sockets(httpcore.SyncBackend):
    def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore.NetworkStream:
        return _Stream(super().connect_tcp(*arguments, **options))


class _Stream(httpcore.NetworkStream):
    """A request's head and body go out together, when its reply is first read."""

    def __init__(self, plain: httpcore.NetworkStream) -> None:
        self._plain = plain
        self._socket: socket.socket = plain.get_extra_info("socket")
        self._unsent: list[bytes] = []

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent.append(buffer)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:
            if self._socket.gettimeout() != timeout:
                self._socket.settimeout(timeout)
            self._send()
            return self._socket.recv(max_bytes)
        except TimeoutError as error:
            raise httpcore.ReadTimeout(error) from None
        except OSError as error:
            raise httpcore.ReadError(error) from None

    def close(self) -> None:
        self._plain.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        return _Stream(self._plain.start_tls(ssl_context, server_hostname, timeout))

    def get_extra_info(self, info: str) -> Any:
        return self._plain.get_extra_info(info)

    def _send(self) -> None:
        unsent, self._unsent = self._unsent, []
        try:
            if unsent:
                self._socket.sendall(b"".join(unsent))
        except TimeoutError:
            raise
        except OSError:
            pass  # a server may refuse a request before it has read it all, and still say why
