"""Sends a forge's requests. Nothing here waits or resends: the caller decides when to try again."""

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from rolecall.connections import tls_context
from rolecall.forges.cache import Cache
from rolecall.forges.failures import OUTAGE_SECONDS, RateLimited, Rejected, Subject, failure, reason_in
from rolecall.forges.interface import ForgeAway, ForgeRefused
from rolecall.keys import HIDDEN_KEY, is_secret
from rolecall.text import one_line

T = TypeVar("T")
Query = Mapping[str, str | int]

PAGE_SIZE = 100
MAX_PAGES = 50
MAX_REDIRECTS = 3
MAX_REPLY_BYTES = 32 * 2**20
MAX_REPLY_SECONDS = 60

_NEW_REQUEST_STATUSES = (301, 302, 303)
_SAME_REQUEST_STATUSES = (307, 308)
_GRAPHQL_STATUSES = {
    "RATE_LIMITED": 429,
    "RATE_LIMIT": 429,
    "FORBIDDEN": 403,
    "INSUFFICIENT_SCOPES": 403,
    "NOT_FOUND": 404,
    "SERVICE_UNAVAILABLE": 503,
}


@dataclass(frozen=True)
class _GraphQLError:
    type: str = ""


@dataclass(frozen=True)
class _Outcome:
    data: object = None
    errors: tuple[_GraphQLError, ...] = ()


@dataclass(frozen=True)
class _Reply:
    status: int
    headers: httpx.Headers
    body: bytes
    next_query: bytes | None
    """The query of the link to the next page. The link's host and path are never used."""
    is_whole: bool


# These belong to the process, since a forge is opened anew for each use. Each key has the token's hash.
_replies: Cache[_Reply] = Cache(capacity=32 * 2**20)
_limited_until: Cache[float] = Cache(capacity=1000)


@cache
def _client() -> httpx.Client:
    return httpx.Client(verify=tls_context(), timeout=httpx.Timeout(30, connect=10))


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Api:
    """A `path` is below `root`, unless it is a whole URL. A `shape` is the type that a reply must have."""

    def __init__(self, subject: Subject, root: str, token: str, headers: Mapping[str, str]) -> None:
        self.subject, self._root, self._token = subject, root, token
        self._headers = {"Accept": "application/json", **headers}
        self.identity = (root, hashlib.sha256(token.encode()).hexdigest())

    def get(self, path: str, shape: type[T], query: Query | None = None, missing: str = "") -> T:
        return self._parse(self._get(self._url(path, query), missing), shape)

    def find(self, path: str, shape: type[T], query: Query | None = None) -> T | None:
        """Does as `get`, but returns None if there is no such thing."""
        try:
            return self.get(path, shape, query)
        except Rejected as error:
            if error.status == 404:
                return None
            raise

    def send(self, method: str, path: str, shape: type[T], body: object = None, missing: str = "") -> T:
        return self._parse(self._request(method, self._url(path), missing, body=body), shape)

    def graphql(self, url: str, query: str, variables: Mapping[str, object], shape: type[T]) -> T:
        """Returns a reply's data. GraphQL reports its errors with the status of a success."""
        reply = self._request("POST", self._url(url), "", body={"query": query, "variables": variables})
        outcome = self._parse(reply, _Outcome)
        if outcome.errors:
            raise self.error(_GRAPHQL_STATUSES.get(outcome.errors[0].type, 422), reply.headers, reply.body)
        return self._converted(outcome.data, shape)

    def pages(
        self, path: str, shape: type[T], query: Query | None = None, missing: str = "", key: str = ""
    ) -> Iterator[T]:
        """Yields the items of a list whose pages are linked. `key` names the list in an object."""
        url = self._url(path, {**(query or {}), "per_page": PAGE_SIZE})
        for _ in range(MAX_PAGES):
            reply = self._get(url, missing)
            items = self._items(reply, shape, key)
            if reply.next_query is None and len(items) >= PAGE_SIZE:
                # A full last page keeps its ETag when another page comes after it.
                _replies.drop((self.identity, url))
            yield from items
            if reply.next_query is None:
                return
            url = url.copy_with(query=reply.next_query)
        raise self._too_many(path)

    def numbered_pages(
        self, path: str, shape: type[T], query: Query | None = None, missing: str = "", key: str = ""
    ) -> Iterator[T]:
        """Yields items up to an empty page. Some of Gitea's lists have no links, and short pages midway."""
        for page in range(1, MAX_PAGES + 1):
            url = self._url(path, {**(query or {}), "limit": PAGE_SIZE, "page": page})
            if not (items := self._items(self._get(url, missing), shape, key)):
                return
            yield from items
        raise self._too_many(path)

    def download(self, path: str) -> tuple[bytes, bool]:
        """Returns a file that may lie on another host, as far as the limit, and whether that is all of it."""
        reply = self._request("GET", self._url(path), "such file", is_download=True)
        if reply.headers.get("content-type", "").startswith("text/html"):  # It is a page to sign in on.
            raise self.subject.unreadable()
        return self._without_token(reply.body), reply.is_whole

    def _url(self, path: str, query: Query | None = None) -> httpx.URL:
        return httpx.URL(self._root + path if path.startswith("/") else path, params=query)

    def _get(self, url: httpx.URL, missing: str) -> _Reply:
        known = _replies.get(key := (self.identity, url))
        reply = self._request("GET", url, missing, etag=known.headers["etag"] if known else None)
        if known and reply.status == 304:
            return known
        if reply.headers.get("etag", "").isascii() and "etag" in reply.headers:
            _replies.put(key, reply, size=len(reply.body) + 4096)
        return reply

    def _request(
        self,
        method: str,
        url: httpx.URL,
        missing: str,
        body: object = None,
        etag: str | None = None,
        is_download: bool = False,
    ) -> _Reply:
        if (wait := (_limited_until.get(self.identity) or 0) - time.monotonic()) > 0:
            raise self.subject.rate_limited(wait)
        home = url
        own = self._headers | {"Authorization": f"Bearer {self._token}"}
        own |= {"If-None-Match": etag} if etag else {}
        for _ in range(MAX_REDIRECTS + 1):
            headers = {"User-Agent": "rolecall", "Accept-Encoding": "gzip"}
            headers |= own if _same_origin(url, home) else {}
            # A request that the client has not built carries none of the client's cookies.
            reply = self._exchange(httpx.Request(method, url, headers=headers, json=body))
            if not (target := _redirect(method, url, reply)):
                break
            if not (_same_origin(target, home) or (is_download and target.scheme in ("https", home.scheme))):
                break
            url = target
        if not (reply.is_whole or is_download):
            raise ForgeRefused(
                f"A reply about {self.subject.url} is over {MAX_REPLY_BYTES // 2**20} MB, which is more than"
                " Rolecall reads. Delete the largest comments, or open a new issue."
            )
        if 200 <= reply.status < 300 or (etag and reply.status == 304):
            return reply
        raise self.error(reply.status, reply.headers, reply.body, missing)

    def error(self, status: int, headers: Mapping[str, str], body: bytes, missing: str = "") -> Exception:
        """Returns the error for a reply, and holds further requests back if it is a rate limit."""
        reason = reason_in(self._without_token(body)[:20_000].decode(errors="replace"))
        error = failure(self.subject, status, headers, reason, missing)
        if isinstance(error, RateLimited):
            _limited_until.put(self.identity, time.monotonic() + error.retry_after)
        return error

    def _exchange(self, request: httpx.Request) -> _Reply:
        deadline, body = time.monotonic() + MAX_REPLY_SECONDS, bytearray()
        try:
            response = _client().send(request, stream=True)
            try:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        break
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("the reply is too slow")
            finally:
                response.close()
            link = response.links.get("next", {}).get("url")
            next_query = httpx.URL(link).query if link else None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = one_line(str(error).replace(self._token, HIDDEN_KEY), 200) or type(error).__name__
            raise ForgeAway(
                f"Cannot reach {self.subject.forge.url} ({reason}). Check its address, or try again later.",
                OUTAGE_SECONDS,
            ) from None
        is_whole = len(body) <= MAX_REPLY_BYTES
        return _Reply(response.status_code, response.headers, bytes(body), next_query, is_whole)

    def _parse(self, reply: _Reply, shape: type[T]) -> T:
        try:
            parsed: T = _adapter(shape).validate_json(self._without_token(reply.body) or b"null")
        except ValidationError:
            raise self.subject.unreadable() from None
        return parsed

    def _items(self, reply: _Reply, shape: Any, key: str) -> list[Any]:
        """Gitea writes an empty list as null."""
        items = self._parse(reply, dict).get(key) if key else self._parse(reply, object)
        return self._converted([] if items is None else items, list[shape])

    def _converted(self, value: object, shape: type[T]) -> T:
        try:
            converted: T = _adapter(shape).validate_python(value)
        except ValidationError:
            raise self.subject.unreadable() from None
        return converted

    def _without_token(self, body: bytes) -> bytes:
        return body.replace(self._token.encode(), HIDDEN_KEY.encode()) if is_secret(self._token) else body

    def _too_many(self, path: str) -> ForgeRefused:
        return ForgeRefused(
            f"{self.subject.url} has over {MAX_PAGES} pages of {path.rpartition('/')[2]}, which is more than"
            " Rolecall reads. Label fewer issues at a time, or move a long discussion to a new issue."
        )


def _same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def _redirect(method: str, url: httpx.URL, reply: _Reply) -> httpx.URL | None:
    """Returns where to send the request instead. A change goes on only if the server says it was not made."""
    statuses = _SAME_REQUEST_STATUSES + (_NEW_REQUEST_STATUSES if method == "GET" else ())
    location = reply.headers.get("location")
    return url.join(location) if location and reply.status in statuses else None
