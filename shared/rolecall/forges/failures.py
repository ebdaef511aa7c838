"""Turns a forge's failing reply into an error that says what to do."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from rolecall.config.tables import ForgeSettings
from rolecall.forges.interface import ForgeAway, ForgeRefused
from rolecall.text import one_line, printable

OUTAGE_SECONDS = 15
RATE_LIMIT_SECONDS = 60
MAX_WAIT_SECONDS = 3600


class Rejected(ForgeRefused):
    """A refusal with its HTTP status and the forge's own words, for the callers that expect one."""

    def __init__(self, message: str, status: int = 0, reason: str = "") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


class RateLimited(ForgeAway):
    """No request may be sent with this token until the time has passed."""


@dataclass(frozen=True)
class Subject:
    """What the errors about one repository speak of."""

    forge: ForgeSettings
    repository: str
    """This is empty for a request about the forge itself."""
    scopes: str

    @property
    def url(self) -> str:
        return f"{self.forge.url}/{self.repository}".rstrip("/")

    def archived(self) -> str:
        return f"{self.url} is archived, so it takes no changes. Unarchive it in its settings."

    def unreadable(self) -> ForgeRefused:
        return ForgeRefused(
            f"{self.forge.url} did not answer as the API of {self.forge.kind} does."
            " Check the forge's `kind` and `url` in the settings."
        )

    def rate_limited(self, seconds: float) -> RateLimited:
        message = f"{self.forge.url} limits the rate of requests. Try again in {math.ceil(seconds)} s."
        return RateLimited(message, seconds)


def reason_in(body: str) -> str:
    """Returns the forge's own explanation. A proxy's page of HTML has none."""
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        return "" if "<" in body else one_line(printable(body), 300)
    fields = ("message", "error_description", "error", "errors") if isinstance(reply, dict) else ()
    return one_line(printable(" ".join(filter(None, (_words(reply.get(name)) for name in fields)))), 300)


def _words(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_words, value))
    if isinstance(value, dict):
        return str(value.get("message") or json.dumps(value, ensure_ascii=False))
    return str(value or "")


def failure(
    subject: Subject, status: int, headers: Mapping[str, str], reason: str, missing: str = ""
) -> ForgeRefused | ForgeAway:
    """Returns the error for a reply. `missing` names what a 404 is about, if not the repository."""
    forge, said = subject.forge, f"{status}: {reason.rstrip('.')}" if reason else str(status)
    is_spent = headers.get("x-ratelimit-remaining") == "0" or "retry-after" in headers
    if status == 429 or (status == 403 and (is_spent or re.search("rate limit|abuse", reason, re.I))):
        return subject.rate_limited(seconds_to_wait(headers, RATE_LIMIT_SECONDS))
    if status >= 500 or status == 408:
        wait = seconds_to_wait(headers, OUTAGE_SECONDS)
        return ForgeAway(f"{forge.url} is out of service ({said}). Try again later.", wait)
    if not subject.repository and status not in (401, 403):
        return subject.unreadable()
    if status == 401:
        message = (
            f"{forge.url} does not accept the token in {forge.token_env}, which may have expired."
            f" Make a new one with {subject.scopes}."
        )
    elif status in (403, 404, 423) and "archived" in reason.lower():
        message = subject.archived()
    elif status == 403:
        message = (
            f"The token in {forge.token_env} may not do this in {subject.url} ({said})."
            f" It needs {subject.scopes}, and its account needs write access."
        )
    elif status in (404, 410):
        what = f"{missing} in {subject.url}" if missing else f"repository {subject.url}"
        message = (
            f"There is no {what}, or the token in {forge.token_env} may not see it."
            " Check the address, and that the token and its account have access."
        )
    elif status < 400:
        message = (
            f"{forge.url} redirects requests for {subject.repository} elsewhere, and the token is not sent"
            " there. Use the present address of the repository, and of the forge in the settings."
        )
    else:
        message = f"{subject.url} refused the request ({said}). Put that right, and try again."
    return Rejected(message, status, reason)


def seconds_to_wait(headers: Mapping[str, str], default: float) -> float:
    """Reads `Retry-After`, or else the end of a spent rate limit, which is by the forge's own clock."""
    now, wait = _moment(headers.get("date", "")), default
    after = headers.get("retry-after", "").strip()
    if after.isdecimal():
        wait = float(after)
    elif now and (moment := _moment(after)):
        wait = moment - now
    else:
        for prefix in ("x-ratelimit", "ratelimit"):
            reset = headers.get(f"{prefix}-reset", "")
            if now and reset.isdecimal() and headers.get(f"{prefix}-remaining") == "0":
                wait = float(reset) - now + 1
    return min(max(wait, 1), MAX_WAIT_SECONDS)


def _moment(http_date: str) -> float | None:
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(http_date).timestamp()
    return None
