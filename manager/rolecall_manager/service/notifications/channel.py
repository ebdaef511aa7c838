"""Defines a notification channel, and the HTTP request that every channel makes."""

import secrets
from collections.abc import Mapping
from typing import Literal, Protocol

import httpx
from pydantic import Field

from rolecall.errors import InputError, RolecallError
from rolecall.models.endpoints import is_loopback
from rolecall.protocol.data import Data
from rolecall.protocol.jobs import JobRecord

TIMEOUT_SECONDS = 15


class Notice(Data):
    version: Literal[1] = 1
    id: str = Field(default_factory=lambda: f"msg_{secrets.token_hex(12)}")
    job: str
    time: float
    body: str = ""
    tries: int = 0


class DeliveryError(RolecallError):
    def __init__(self, reason: str, *, is_final: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.is_final = is_final
        self.retry_after = retry_after


class Channel(Protocol):
    kind: str

    def notice_of(self, before: JobRecord, after: JobRecord, now: float) -> Notice | None:
        """Returns the notice for a job's change, if any. It runs on the manager's loop, so it does no I/O."""

    def send(self, notice: Notice) -> None:
        """Sends the notice, or raises DeliveryError. It may be called again for one that has arrived."""


def address(url: str, setting: str) -> httpx.URL:
    try:
        return httpx.URL(url)
    except (httpx.InvalidURL, ValueError):
        raise InputError(f"The host in {setting} is not valid.") from None


class HttpEndpoint:
    """This posts to one URL. The URL may hold a secret, so errors name only the host."""

    def __init__(self, url: httpx.URL, final_statuses: frozenset[int]) -> None:
        self._url = url
        self._final_statuses = final_statuses
        try:
            self._http = httpx.Client(
                headers={"user-agent": "rolecall"},
                timeout=TIMEOUT_SECONDS,
                verify=httpx.create_ssl_context(),
                trust_env=not is_loopback(url.host),  # a proxy's loopback is not ours
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL):
            raise InputError(
                f"Nothing can be sent to {url.host}. Check SSL_CERT_FILE, and that any proxy is an HTTP one."
            ) from None

    def post(self, body: bytes, headers: Mapping[str, str]) -> None:
        try:
            with self._http.stream("POST", self._url, content=body, headers=headers) as response:
                pass  # only the status matters, and a body could be endless
        except httpx.HTTPError as error:
            raise DeliveryError(f"{self._url.host} did not answer ({type(error).__name__}).") from None
        if not response.is_success:
            wait = response.headers.get("retry-after", "")
            raise DeliveryError(
                f"{self._url.host} answered with status {response.status_code}.",
                is_final=response.status_code in self._final_statuses,
                retry_after=float(wait) if wait.isdecimal() else 0,
            )
