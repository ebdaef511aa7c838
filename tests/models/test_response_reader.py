"""HTTP responses as servers frame them, in pieces of any size."""

import httpcore
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall.models.response_reader import ResponseReader

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n"

WHOLE = [
    (SIZED, True),
    (CHUNKED + b"0\r\n\r\n", True),
    (CHUNKED + b"0\r\nTrailer: 1\r\n\r\n", True),
    (CHUNKED.replace(b"2\r\n", b"2 \r\n").replace(b"3\r\n", b"3;x=y\r\n") + b"0\r\n\r\n", True),
    (CHUNKED.replace(OK, OK + b"Content-Length: 9\r\n") + b"0\r\n\r\n", True),
    (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </>\r\n\r\n" + SIZED, True),
    (SIZED.replace(b"\r\n", b"\n"), True),
    (SIZED.replace(b" OK", b""), True),
    (SIZED.replace(OK, OK + b"Folded: a\r\n b\r\nOdd: a\x01b\r\n"), True),
    (SIZED.replace(OK, OK + b"Connection: close\r\n"), False),
    (SIZED.replace(b"1.1", b"1.0"), False),
    (OK + b"\r\nhello", False),
]


def reader_of(*pieces):
    waiting = iter(pieces)
    return ResponseReader(lambda: next(waiting, b""))


@pytest.mark.parametrize(("raw", "keeps_alive"), WHOLE)
@given(size=st.integers(1, 120))
def test_a_response_is_read_however_it_is_framed_and_split(raw, keeps_alive, size):
    reader = reader_of(*(raw[start : start + size] for start in range(0, len(raw), size)))
    response = reader.response()
    assert (response.status, response.read(), reader.keeps_alive) == (200, b"hello", keeps_alive)
    assert b"Link" not in dict(response.headers)


@pytest.mark.parametrize("raw", [SIZED, CHUNKED + b"0\r\n\r\n"])
def test_a_response_that_is_cut_short_anywhere_is_an_error(raw):
    for end in range(len(raw)):
        reader = reader_of(raw[:end])
        with pytest.raises(httpcore.RemoteProtocolError, match="hung up"):
            reader.response().read()
        assert not reader.keeps_alive


@pytest.mark.parametrize("more", [SIZED, b"garbage"])
def test_what_follows_a_response_is_left_out_and_ends_the_connection(more):
    reader = reader_of(SIZED + more)
    assert (reader.response().read(), reader.keeps_alive) == (b"hello", False)


def test_the_body_before_a_fault_is_still_given():
    pieces = reader_of(CHUNKED + b"garbage\r\n").response().iter_stream()
    assert next(pieces) == b"hello"
    with pytest.raises(httpcore.RemoteProtocolError, match="not valid HTTP"):
        next(pieces)


@pytest.mark.parametrize(
    "raw", [b"SSH-2.0\r\n", b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\nPRI"]
)
def test_another_protocol_is_an_error(raw):
    with pytest.raises(httpcore.RemoteProtocolError, match="not valid HTTP"):
        reader_of(raw).response()


@pytest.mark.parametrize(
    ("start", "repeated"),
    [(OK, b"A: b\r\n"), (b"", b"HTTP/1.1 100 Continue\r\n\r\n"), (CHUNKED + b"0\r\n", b"A: b\r\n")],
)
def test_headers_without_end_are_refused(start, repeated):
    with pytest.raises(httpcore.RemoteProtocolError, match="without end"):
        reader_of(start + repeated, *[repeated * 1000] * 100).response().read()


def test_the_spaces_around_a_header_s_value_are_no_part_of_it():
    response = reader_of(SIZED.replace(OK, OK + b"X-Should-Retry:  false \r\n")).response()
    assert dict(response.headers)[b"X-Should-Retry"] == b"false"
