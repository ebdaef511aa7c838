"""Sends a signed request when a job ends or begins to wait, as Standard Webhooks specifies."""

import base64
import hmac
import json
import os
import time
from contextlib import suppress
from datetime import UTC, datetime

from rolecall.client.views import awaited_by
from rolecall.config import WEBHOOK_SECRET
from rolecall.errors import InputError
from rolecall.protocol.jobs import ENDED, JobRecord
from rolecall.text import one_line, printable
from rolecall_manager.service.notifications.channel import HttpEndpoint, Notice, address

SHORTEST_SECRET = 24
TEXT_CHARACTERS = 500
GONE = 410


class Webhook:
    kind = "webhook"

    def __init__(self, url: str) -> None:
        self._secret = _secret()
        self._endpoint = HttpEndpoint(address(url, "webhook_url"), final_statuses=frozenset({GONE}))

    def notice_of(self, before: JobRecord, after: JobRecord, now: float) -> Notice | None:
        awaited, told = awaited_by(after), awaited_by(before)
        if after.state not in ENDED and all(each in told for each in awaited):
            return None
        data = {
            "id": after.id,
            "key": after.spec.key,
            "batch": after.spec.batch,
            "state": after.state,
            "goal": _shown(after.spec.goal),
            "verified": after.verified,
            "changed_files": after.files is not None,
            "error": after.error and _shown(after.error),
            "waiting_for": [
                {"kind": each.kind, "task": each.task, "text": _shown(each.text)} for each in awaited
            ],
        }
        when = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds")
        body = json.dumps({"type": f"job.{after.state}", "timestamp": when, "data": data})
        return Notice(job=after.id, time=now, body=body)

    def send(self, notice: Notice) -> None:
        now = str(int(time.time()))
        signature = hmac.digest(self._secret, f"{notice.id}.{now}.{notice.body}".encode(), "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": notice.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        self._endpoint.post(notice.body.encode(), headers)


def _shown(text: str) -> str:
    return printable(one_line(text, TEXT_CHARACTERS))


def _secret() -> bytes:
    written = os.environ.get(WEBHOOK_SECRET, "").strip().removeprefix("whsec_")
    with suppress(ValueError):
        secret = base64.b64decode(written + "=" * (-len(written) % 4), validate=True)
        if len(secret) >= SHORTEST_SECRET:
            return secret
    raise InputError(
        f"A webhook needs {WEBHOOK_SECRET}: {SHORTEST_SECRET} or more random bytes in base64."
        " Make one with `echo whsec_$(openssl rand -base64 32)`."
    )
