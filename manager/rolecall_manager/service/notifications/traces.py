"""Sends a job's trace over OTLP/HTTP when the job ends."""

import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from urllib.parse import unquote

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rolecall.config import TRACES_HEADERS
from rolecall.errors import InputError
from rolecall.protocol.jobs import ENDED, JobRecord
from rolecall.protocol.messages import Event
from rolecall.store import Store
from rolecall_manager.service.notifications.channel import DeliveryError, HttpEndpoint, Notice, address
from rolecall_manager.service.notifications.spans import key_values, spans_of

_FINAL_STATUSES = frozenset(range(400, 600)) - {429, 502, 503, 504}
"""OTLP forbids trying again after any of these."""


class Traces:
    kind = "trace"

    def __init__(self, url: str, store: Store) -> None:
        given = address(url, "traces_url")
        whole = given.copy_with(path="/v1/traces") if given.path == "/" else given
        self._endpoint = HttpEndpoint(whole, _FINAL_STATUSES)
        self._headers = _headers() | {"content-type": "application/x-protobuf"}
        self._store = store
        self._resource = key_values({"service.name": "rolecall", "service.version": version("rolecall")})

    def notice_of(self, before: JobRecord, after: JobRecord, now: float) -> Notice | None:
        return Notice(job=after.id, time=now) if after.state in ENDED else None

    def send(self, notice: Notice) -> None:
        stored, run = self._store.jobs.load([notice.job]), self._run_of(notice)
        if not (stored and run):
            raise DeliveryError("The job has been pruned.", is_final=True)
        request = ExportTraceServiceRequest()
        spans = spans_of(stored[notice.job].job, run)
        of_service = request.resource_spans.add(resource={"attributes": self._resource})
        of_service.scope_spans.add(scope={"name": "rolecall"}, spans=spans)
        self._endpoint.post(request.SerializeToString(), self._headers)

    def _run_of(self, notice: Notice) -> list[Event]:
        """Returns the events of the run that the notice is for. A retried job has several runs."""
        run: list[Event] = []
        for event in self._log(notice.job):
            run.append(event)
            if event.action == "end":
                if event.time >= notice.time:
                    return run
                run = []
        return []

    def _log(self, job_id: str) -> Iterator[Event]:
        after = "0"
        while page := self._store.jobs.events(job_id, after):
            yield from page
            after = page[-1].id


def _headers() -> dict[str, str]:
    """Reads the extra headers, which have the format of OTEL_EXPORTER_OTLP_HEADERS."""
    pairs = [each.partition("=") for each in os.environ.get(TRACES_HEADERS, "").split(",") if each.strip()]
    headers = {name.strip().lower(): unquote(value).strip() for name, _, value in pairs}
    if not all(re.fullmatch(r"[a-z0-9_.-]+=[ -~]+", "=".join(header)) for header in headers.items()):
        raise InputError(f"{TRACES_HEADERS} is not valid. Write it as NAME=VALUE,NAME=VALUE, in ASCII.")
    return headers
