"""Every name resolves to loopback and every port is a test's own, so a broken guard reaches nothing else."""

import gzip
import json
import socket
import ssl
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme

from rolecall.config.tables import WebSearchSettings
from rolecall.documents import fetching, read_documents
from rolecall.documents.addresses import check_addresses, is_public
from rolecall.documents.fetching import Fetcher, web_address
from rolecall.documents.formats import Unreadable
from rolecall.errors import Feedback, InputError, Interrupted
from rolecall.models.interface import Stop
from rolecall_workers.research.engines import Engine, SearchResult
from support.sample_documents import ARTICLE, pdf
from support.web_server import WebServer, moved, page


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    asked, real = [], socket.getaddrinfo

    def loopback(host, port, *_, **__):
        asked.append(host)
        return real("127.0.0.1", port, type=socket.SOCK_STREAM)

    monkeypatch.setattr(socket, "getaddrinfo", loopback)
    return asked


@pytest.fixture
def site():
    with WebServer() as server:
        server.routes["/"] = page("Hello.", "text/plain")
        yield server


def at(site, host, path="/"):
    return f"http://{host}:{site.server_port}{path}"


def get(site, route, **limits):
    site.routes["/it"] = route
    return Fetcher(["127.0.0.1"], **limits).get(f"{site.url}/it")


def test_private_and_link_local_addresses_are_told_from_public_ones():
    private = """127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 192.0.0.9
        255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1
        64:ff9b::a00:1 2002:a00:1::"""
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))


def test_one_private_address_is_enough_to_refuse_a_host_that_is_not_allowed():
    mixed = ["93.184.216.34", "10.0.0.1"]
    for allowed in ([], ["wiki.test:8080"], ["test"], ["other.wiki.test"]):
        with pytest.raises(Unreadable, match="fetch_allow"):
            check_addresses("wiki.test", 80, mixed, allowed)
    for allowed in (["Wiki.Test"], ["wiki.test:80"]):
        check_addresses("wiki.test.", 80, mixed, allowed)


@pytest.mark.parametrize("host", ["127.0.0.1", "wiki.test", "2130706433"])
def test_a_private_host_gets_no_request(site, host):
    with pytest.raises(Unreadable, match="private"):
        Fetcher().get(at(site, host))
    assert not site.requests


def test_a_redirect_is_checked_like_the_first_address(site):
    with pytest.raises(Unreadable, match=r"inner\.test has a private"):
        get(site, moved(at(site, "inner.test")))
    assert [path for path, _ in site.requests] == ["/it"]


def test_the_connection_goes_to_the_address_that_was_checked(site, lookups):
    assert Fetcher(["wiki.test"]).get(at(site, "wiki.test")).body == b"Hello."
    assert lookups == ["wiki.test", "127.0.0.1"]
    assert site.requests[0][1]["host"] == f"wiki.test:{site.server_port}"


def test_a_certificate_is_checked_against_the_name(monkeypatch):
    authority, serving = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("wiki.test").configure_cert(serving)
    authority.configure_trust(trusting := ssl.create_default_context())
    monkeypatch.setattr(fetching, "tls_context", lambda: trusting)
    with WebServer(serving) as site:
        site.routes["/"] = page("Hello.")
        fetcher = Fetcher(["wiki.test", "other.test"])
        assert fetcher.get(f"https://wiki.test:{site.server_port}").body == b"Hello."
        with pytest.raises(Unreadable, match="CERTIFICATE_VERIFY_FAILED"):
            fetcher.get(f"https://other.test:{site.server_port}")


@pytest.mark.parametrize(
    "url", ["file:///a", "ftp://a.test", "a.test", "http://", "http://u:p@a.test", "http://a:b"]
)
def test_only_plain_web_addresses_are_taken(url):
    with pytest.raises(Unreadable):
        web_address(url)


def test_a_key_does_not_follow_a_redirect_to_another_host(site):
    site.routes["/it"] = moved(at(site, "other.test"))
    Fetcher(["127.0.0.1", "other.test"]).get(f"{site.url}/it", {"x-key": "1"})
    assert ["x-key" in headers for _, headers in site.requests] == [True, False]


@pytest.mark.parametrize(
    ("route", "reason"),
    [
        (moved("/it"), "redirects more than 5 times"),
        ((404, {}, b"Gone"), "answered 404 Not Found"),
        (page(b"", content_length="99999999"), "larger than the limit of 1 MB"),
        (page(iter(lambda: bytes(2**16), None)), "larger than the limit of 1 MB"),
        (page(gzip.compress(bytes(2**21)), content_encoding="gzip"), "larger than the limit of 1 MB"),
        (page(gzip.compress(b"Hello.")[:-9], content_encoding="gzip"), "incomplete"),
        (page(b"Hello.", content_encoding="gzip"), "could not be fetched"),
        (page(b"Hel", content_length="6"), "could not be fetched"),
    ],
)
def test_a_reply_that_is_endless_or_broken_is_refused(site, route, reason):
    with pytest.raises(Unreadable, match=reason):
        get(site, route, max_bytes=2**20)


def test_a_packed_reply_is_unpacked(site):
    assert get(site, page(gzip.compress(b"Hello."), content_encoding="gzip")).body == b"Hello."


def test_a_server_that_drips_is_given_up(site):
    def drip():
        while not site.closing.wait(0.02):
            yield b"a"

    with pytest.raises(Unreadable, match=r"within 0\.3 s"):
        get(site, page(drip()), seconds=0.3)


def test_stopping_breaks_off_a_read(site):
    stop = Stop()

    def stall():
        yield b"a"
        stop.set()
        site.closing.wait()

    with pytest.raises(Interrupted):
        get(site, page(stall()), stop=stop, seconds=3600)


def test_a_url_that_the_user_named_may_be_private_but_may_not_lead_to_another_such_host(site):
    site.routes |= {
        "/old": moved("/new"),
        "/new": page(ARTICLE),
        "/file": page(pdf("One."), "application/octet-stream"),
        "/away": moved(at(site, "inner.test")),
    }
    article, file, away = read_documents([site.url + path for path in ("/old", "/file", "/away")])
    assert (article.name, article.date, file.pages) == (f"{site.url}/old", "2024-03-05", ("One.",))
    assert "inner.test has a private" in away.reason


def test_a_password_in_a_documents_url_is_refused_and_not_repeated(site):
    with pytest.raises(InputError) as raised:
        read_documents([at(site, "me:hunter2@127.0.0.1")])
    assert "hunter2" not in str(raised.value)


def test_brave_is_asked_with_its_key_and_a_query_that_it_accepts(site, monkeypatch):
    monkeypatch.setenv("SEARCH_KEY", "brave-key")
    row = {
        "url": "https://a.test/",
        "title": "A &amp; B",
        "description": "Tides.",
        "page_age": "2024-03-05T08:00:00",
    }
    site.routes["/web"] = page(json.dumps({"type": "search", "web": {"results": [row]}}), "application/json")
    engine = Engine(WebSearchSettings(provider="brave", url=f"{site.url}/web", api_key_env="SEARCH_KEY"))

    assert engine.search("潮&汐 " * 60, Stop()) == [
        SearchResult("https://a.test/", "A & B", "Tides.", "2024-03-05")
    ]
    path, headers = site.requests[0]
    assert parse_qs(urlsplit(path).query)["q"][0].split() == ["潮&汐"] * 50
    assert headers["x-subscription-token"] == "brave-key"
    site.routes["/web"] = page('{"type": "search"}', "application/json")
    assert engine.search("nothing", Stop()) == []


@pytest.mark.parametrize(
    ("route", "advice"),
    [
        ((403, {}, b""), r"search\.formats"),
        (page("<html>"), "did not answer"),
        (page("[]"), "did not answer"),
    ],
)
def test_a_search_that_fails_says_why(site, route, advice):
    site.routes["/search"] = route
    with pytest.raises(Feedback, match=advice):
        Engine(WebSearchSettings(provider="searxng", url=site.url)).search("tides", Stop())


@pytest.mark.parametrize(
    ("provider", "advice"), [("brave", "BRAVE_API_KEY"), ("searxng", r"web_search\.url")]
)
def test_a_search_service_that_is_half_configured_is_refused(monkeypatch, provider, advice):
    monkeypatch.delenv("BRAVE_API_KEY", raising=False)
    with pytest.raises(InputError, match=advice):
        Engine(WebSearchSettings(provider=provider))
