import json
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from rolecall import connections
from rolecall.errors import Interrupted
from rolecall.models.interface import ModelError, Outage, Refused, Stop, UserMessage
from support.model_server import ModelServer, Raw, call, document, event, hang_up, say

WORD = event({"choices": [{"delta": {"content": "word"}}]})
DONE = event("[DONE]")


def test_calls_share_one_connection_even_across_threads(either, server):
    for _ in range(3):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(either.ask).result()
    assert len({request.port for request in server.requests}) == 1


def test_many_threads_call_at_once_and_each_gets_its_own_reply(either, server):
    everyone = threading.Barrier(150)
    server.respond = lambda request: (everyone.wait(30), say(request.last))[1]
    with ThreadPoolExecutor(150) as pool:
        texts = list(pool.map(lambda n: either.ask(turns=(UserMessage(str(n)),)).text, range(300)))
    assert texts == [str(n) for n in range(300)]


def test_a_connection_that_the_server_closed_is_replaced(openai):
    assert openai.ask(Raw([WORD, DONE], headers={"connection": "close"})).text == "word"
    assert openai.ask(say("again")).text == "again"


def test_a_kept_connection_that_closes_as_it_is_used_is_replaced_once(openai, server):
    openai.ask()
    assert openai.ask(hang_up(), say("again")).text == "again"
    with pytest.raises(Outage):
        openai.ask(hang_up())
    assert len(server.requests) == 5


@pytest.mark.parametrize("reused", [False, True])
@pytest.mark.parametrize("mid_stream", [False, True])
def test_stop_breaks_off_a_blocked_read(openai, server, reused, mid_stream):
    if reused:
        openai.ask()
    blocked, stop = threading.Event(), Stop()

    def block():
        blocked.set()
        server.closing.wait()

    def chunks():
        yield WORD
        block()

    server.respond = lambda _: Raw(chunks()) if mid_stream else block() or hang_up()
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(openai.ask, stop=stop)
        assert blocked.wait(30)
        stop.set()
        assert isinstance(asking.exception(30), Interrupted)
    assert openai.ask(say("next")).text == "next"


def test_nothing_is_sent_once_stopped(either, server):
    stop = Stop()
    stop.set()
    with pytest.raises(Interrupted):
        either.ask(stop=stop)
    assert not server.requests


@pytest.mark.parametrize("heartbeat", [b"", b": processing\n\n", event({"type": "ping"})])
def test_a_stalled_stream_is_an_outage_however_it_keeps_alive(talk_to, server, heartbeat):
    def chunks():
        yield WORD
        while not server.closing.wait(0.02):
            yield heartbeat

    with pytest.raises(Outage, match="raise stall_seconds"):
        talk_to("openai:m", stall_seconds=0.2).ask(Raw(chunks()))


@pytest.mark.parametrize(
    "chunks", [[None], [], [WORD], [WORD, None], [WORD, b"data: {bro\n\n", DONE], [b'{"cho']]
)
def test_a_reply_with_a_part_missing_is_an_outage(either, chunks):
    with pytest.raises(Outage):
        either.ask(Raw(chunks))


def test_a_whole_reply_is_kept_when_the_connection_then_breaks(openai):
    assert openai.ask(Raw([WORD, DONE, None])).text == "word"
    assert openai.ask(say("next")).text == "next"


def test_a_server_that_is_down_is_an_outage_that_names_it(talk_to):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(Outage, match=f"Cannot connect to openai:m at {host}"):
            talk_to("openai:m", url=f"http://{host}/v1").ask()


def test_an_endless_reply_is_refused_at_the_limit(openai):
    with pytest.raises(ModelError, match="limit of 64 MB"):
        openai.ask(Raw(iter(lambda: b"x" * 2**20, None)))


def test_events_are_read_however_they_are_split_and_spelled(openai):
    text = "你好\u2028😀"
    chunk = json.dumps({"choices": [{"delta": {"content": text}}]}, ensure_ascii=False)
    spread = json.dumps({"choices": [{"delta": {"content": "!"}}]}, indent=1).replace("\n", "\r\ndata: ")
    raw = f": hello\r\n\r\ndata:{chunk}\r\ndata: {spread}\r\n\r\ndata: [DONE]".encode()
    assert openai.ask(Raw([bytes([byte]) for byte in raw])).text == text + "!"


def test_a_server_that_does_not_stream_is_understood(openai, anthropic):
    function = {"name": "read_file", "arguments": '{"path": "a"}'}
    message = {"content": "Reading.", "tool_calls": [{"id": "a", "function": function}]}
    blocks = [
        {"type": "text", "text": "Reading."},
        {"type": "tool_use", "name": "read_file", "input": {"path": "a"}},
    ]
    for reply in (
        openai.ask(document({"choices": [{"message": message}]})),
        anthropic.ask(document({"type": "message", "content": blocks})),
    ):
        assert (reply.text, reply.calls[0].arguments) == ("Reading.", {"path": "a"})


def test_text_that_is_not_ascii_is_unescaped_in_the_body_and_encoded_in_headers(either, server):
    either.step(call("write_file", path="说明.md", content="你好"))
    either.ask(headers={"X-Rolecall-Task": "写 a\r\nb/summary", "X-Rolecall-Job": "j-1"})
    request = server.requests[-1]
    assert "说明.md" in request.raw.decode()
    assert b"\\u" not in request.raw
    assert request.headers["x-rolecall-task"] == "%E5%86%99%20a%0D%0Ab/summary"
    assert request.headers["x-rolecall-job"] == "j-1"


def test_a_key_with_a_line_break_adds_no_header(talk_to, server, monkeypatch):
    monkeypatch.setattr(type(talk_to("openai:m")), "key", "sk-test-0123456789\r\nx-planted: 1")
    with pytest.raises(ModelError, match="a header holds a line break"):
        talk_to("openai:m").ask()
    assert not server.requests


def test_the_key_goes_in_each_protocols_own_header(openai, anthropic, server):
    openai.ask(), anthropic.ask()
    assert server.requests[0].headers["authorization"] == f"Bearer {openai.key}"
    assert server.requests[1].headers["x-api-key"] == anthropic.key


@pytest.fixture
def secure(tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    connections.tls_context.cache_clear()
    with ModelServer(tls=tls) as server:
        yield server
    connections.tls_context.cache_clear()


def test_an_unknown_certificate_is_refused_before_the_key_is_sent(talk_to, secure):
    with pytest.raises(Refused, match="SSL_CERT_FILE"):
        talk_to("openai:m", url=secure.url).ask()
    assert not secure.requests


def test_a_secure_connection_is_kept_alive_and_can_be_stopped(talk_to, secure, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    model, stop = talk_to("openai:m", url=secure.url), Stop()
    assert model.ask().text == "Done."
    secure.respond = lambda _: (stop.set(), secure.closing.wait(), hang_up())[-1]
    with pytest.raises(Interrupted):
        model.ask(stop=stop)
    assert secure.requests[0].port == secure.requests[1].port


@pytest.fixture
def proxy(monkeypatch):
    with ModelServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1").replace("//", "//me:pw@"))
        monkeypatch.setenv("no_proxy", "nothing.test")
        yield proxy


def test_the_proxy_carries_other_hosts_and_never_loopback(talk_to, server, proxy):
    talk_to("openai:m").ask()
    remote = talk_to("openai:m", url="http://model.test/v1")
    remote.ask(), remote.ask()
    assert len(server.requests) == 1
    assert [request.path for request in proxy.requests] == ["http://model.test/v1/chat/completions"] * 2
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic bWU6cHc="
    assert proxy.requests[0].port == proxy.requests[1].port


def test_a_proxy_of_another_kind_is_refused_with_advice(talk_to, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", "socks5://proxy.test")
    with pytest.raises(Refused, match="NO_PROXY"):
        talk_to("openai:m", url="http://model.test/v1")
