"""Who may ask: the token, the name that the server is called by, and the site that a request comes from.

There is no cookie, since a browser would also send it to every other port of this host. The dashboard
keeps the token itself and sends it as any client does, so another site has nothing to borrow.
"""

import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rolecall_manager.web.failures import refusal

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

    def is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self.token.encode())

    def is_signed(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.is_token(given.strip())

    def check(self, request: Request) -> None:
        authority, path = request.headers.get("host", ""), request.scope["path"]
        if host_in(authority) not in (*LOOPBACK, *self.hosts, request.scope["server"][0]):
            raise HTTPException(403, "The Host header is no name of this server's. --allow-host adds one.")
        if request.method in ("GET", "HEAD") and (path in ("/", "/healthz") or path.startswith("/static/")):
            return  # the dashboard's own files, which hold no data
        if self._is_cross_site(request, authority):
            raise HTTPException(403, "The request's Origin is another site.")
        if not self.is_signed(request):
            raise HTTPException(
                401,
                "Send the server's token in the header `Authorization: Bearer TOKEN`.",
                {"www-authenticate": "Bearer"},
            )

    def _is_cross_site(self, request: Request, authority: str) -> bool:
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return True
        if (origin := request.headers.get("origin")) is None:
            return False
        origin = origin.partition("://")[2]
        # Behind a proxy, Host may be the proxy's name for us while Origin is the user's.
        return origin.lower() != authority.lower() and host_in(origin) not in self.hosts


class Guard:
    """Stands before everything else, so that no route can forget it."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["cache-control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        app = self._app
        try:
            self._access.check(Request(scope))
        except HTTPException as error:
            app = refusal(error)
        await app(scope, receive, send_guarded)
