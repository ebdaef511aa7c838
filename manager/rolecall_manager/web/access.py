"""Who may ask: the token, the name that the server is called by, and the site that a request comes from.

There is no cookie, since a browser would also send it to every other port of this host. The dashboard
keeps the token itself and sends it as any client does, so another site has nothing to borrow.
"""

import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rolecall.client.admin import AdminClient
from rolecall.client.senders import sent_by
from rolecall.errors import RolecallError
from rolecall.protocol.tokens import MASTER, Token
from rolecall_manager.web.failures import refusal
from rolecall_manager.web.rights import check_rights

LOOPBACK = ("localhost", "127.0.0.1", "::1")

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::[0-9]{1,5})?", re.ASCII)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


def host_in(authority: str) -> str | None:
    """Returns the name or the address in HOST[:PORT]."""
    found = _AUTHORITY.fullmatch(authority.lower())
    return found and (found[1] or found[2])


@dataclass(frozen=True)
class Access:
    token: str = field(repr=False)
    hosts: Collection[str] = ()
    """The names that the server goes by, besides loopback's and the address that a request arrives at."""

    def check_origin(self, request: Request) -> None:
        authority = request.headers.get("host", "")
        if host_in(authority) not in (*LOOPBACK, *self.hosts, request.scope["server"][0]):
            raise HTTPException(403, "The Host header is no name of this server's. --allow-host adds one.")
        if not _is_public(request) and self._is_cross_site(request, authority):
            raise HTTPException(403, "The request's Origin is another site.")

    async def identify(self, secret: str, client: AdminClient) -> Token | None:
        if hmac.compare_digest(secret.encode(errors="replace"), self.token.encode()):
            return Token(name=MASTER, rights="admin")
        return (
            await run_in_threadpool(lambda: client.tokens.find(secret)) if secret.startswith("rc_") else None
        )

    def _is_cross_site(self, request: Request, authority: str) -> bool:
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return True
        if (origin := request.headers.get("origin")) is None:
            return False
        origin = origin.partition("://")[2]
        # Behind a proxy, Host may be the proxy's name for us while Origin is the user's.
        return origin.lower() != authority.lower() and host_in(origin) not in self.hosts


def bearer_of(request: Request) -> str:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def _is_public(request: Request) -> bool:
    """These are the dashboard's own files, which hold no data."""
    path = request.scope["path"]
    return request.method in ("GET", "HEAD") and (path in ("/", "/healthz") or path.startswith("/static/"))


class Guard:
    """Stands before everything else, so that no route can forget it."""

    def __init__(self, app: ASGIApp, access: Access, client: AdminClient) -> None:
        self._app, self._access, self._client = app, access, client

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["cache-control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        app, request, name = self._app, Request(scope), ""
        try:
            self._access.check_origin(request)
            if not _is_public(request):
                name = (await self._authorised(request)).name
        except (HTTPException, RolecallError) as error:
            app = refusal(error)
        with sent_by(name):
            await app(scope, receive, send_guarded)

    async def _authorised(self, request: Request) -> Token:
        identify = partial(self._access.identify, bearer_of(request), self._client)
        if not (token := await identify()):
            advice = "Send the server's token in the header `Authorization: Bearer TOKEN`."
            reason = "The token is wrong, or has been revoked. " * bool(bearer_of(request))
            raise HTTPException(401, reason + advice, {"www-authenticate": "Bearer"})
        if not token.may("admin"):
            await run_in_threadpool(check_rights, token, request.method, request.scope["path"], self._client)
        request.state.token, request.state.identify = token, identify
        return token
