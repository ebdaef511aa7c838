"""Reads one HTTP response with llhttp's parser, which calls the `on_` methods."""

from collections.abc import Callable, Iterator

import httpcore
import httptools

Headers = list[tuple[bytes, bytes]]

MAX_HEAD_BYTES = 2**17
_FRAMING = (b"content-length", b"transfer-encoding")
"""A body with neither of these ends when the server closes the connection."""


class ResponseReader:
    def __init__(self, receive: Callable[[], bytes]) -> None:
        self.keeps_alive = False
        """This is true once the response has ended, if the connection can take another request."""
        self._receive = receive
        self._status, self._has_ended, self._bytes_without_body = 0, False, 0
        self._headers: Headers = []
        self._body: list[bytes] = []
        self._fault: str | None = None
        self._parser = httptools.HttpResponseParser(self)
        # httpcore takes these too. They are dangers only to a proxy, which passes a message on.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def response(self) -> httpcore.Response:
        """Returns once the head is in. The body is read as it is asked for."""
        while not self._status:
            self._read()
        response = httpcore.Response(self._status, content=self._pieces())
        response.headers = self._headers
        return response

    def on_message_begin(self) -> None:
        if self._has_ended:
            raise ValueError("a second response")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self._status = status
        else:  # the real response follows
            self._headers.clear()

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        self._has_ended = bool(self._status)
        self.keeps_alive = self._has_ended and self._parser.should_keep_alive()

    def _pieces(self) -> Iterator[bytes]:
        while self._body or not self._has_ended:
            if self._body:
                piece, self._body, self._bytes_without_body = b"".join(self._body), [], 0
                yield piece
            else:
                self._read()

    def _read(self) -> None:
        """A fault is raised only at the next read, so that what came before it is still given."""
        if self._fault:
            raise httpcore.RemoteProtocolError(self._fault)
        if self._bytes_without_body > MAX_HEAD_BYTES:
            raise httpcore.RemoteProtocolError("the server sent headers without end")
        if not (received := self._receive()):
            has_length = any(name.lower() in _FRAMING for name, _ in self._headers)
            self._has_ended, self._fault = bool(self._status) and not has_length, "the server hung up"
            return
        self._bytes_without_body += len(received)
        try:
            self._parser.feed_data(received)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.keeps_alive, self._fault = False, f"the server's answer is not valid HTTP ({error})"
