"""A reply's bytes as JSON events, whether the server streamed them or sent one document."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

from rolecall.models.failures import Complaint
from rolecall.models.wire import Json, as_objects, from_json

DONE: Json = {"type": "done"}
HEARTBEAT: Json = {"type": "ping"}


class Broken(Exception):
    """Part of the reply is missing, so none of it can be trusted. The text completes "The reply ..."."""


def events_in(chunks: Iterable[bytes]) -> Iterator[Json]:
    """Goes by the content, since servers mislabel it. Yields HEARTBEAT for mere signs of life."""
    chunks = iter(chunks)
    for chunk in chunks:
        if start := chunk.removeprefix(codecs.BOM_UTF8).lstrip():
            break
        yield HEARTBEAT
    else:
        raise Broken("was empty")
    rest = chain([start], chunks)
    if start.startswith(b"\x1f\x8b"):
        raise Complaint(405, "it compressed the reply, though asked not to")
    if start.startswith(b"<"):
        raise Complaint(405, "it sent a web page")
    if start.startswith((b"{", b"[")):
        yield from _json_lines(_lines(rest))
    else:
        yield from _server_sent(_lines(rest))


def _json_lines(lines: Iterator[bytes]) -> Iterator[Json]:
    """Ollama streams one event a line. A first line that is not whole starts a single document."""
    first = next(lines)
    try:
        events = _parsed(first)
    except Broken:
        events = _parsed(b"\n".join([first, *lines]))
    yield from events
    for line in filter(bytes.strip, lines):
        yield from _parsed(line)


def _server_sent(lines: Iterable[bytes]) -> Iterator[Json]:
    unfinished: list[bytes] = []
    for line in lines:
        field, _, value = line.partition(b":")
        if field == b"error":  # llama.cpp
            yield {"error": value.decode(errors="replace").strip()}
        elif field != b"data" or not (value := value.strip()):
            if unfinished and not line.strip():
                yield from _parsed(b"\n".join(unfinished))
                unfinished.clear()
            elif line and not field:
                yield HEARTBEAT
        elif unfinished:
            unfinished.append(value)
        elif value == b"[DONE]":
            yield DONE
        else:
            # Nearly every event is one line, and some servers leave out the blank line after it.
            try:
                yield from _parsed(value)
            except Broken:
                unfinished.append(value)


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Split as bytes: a chunk may end inside a character, and U+2028 in a model's text ends no line."""
    started: list[bytes] = []
    for chunk in chunks:
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0] = b"".join([*started, whole[0]])
            started.clear()
            yield from whole
        started.append(rest)
    yield b"".join(started)
    yield b""


def _parsed(raw: bytes) -> list[Json]:
    try:
        return as_objects(from_json(raw.decode(errors="replace")))
    except ValueError:
        raise Broken("was not valid JSON") from None
