"""Turns a job's events into OpenTelemetry spans, in the GenAI conventions.

Ids are hashes of the log's own, so every manager makes the same spans. No text of a goal, a prompt, a reply,
a tool call or an error goes into one.
"""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.messages import Event

_OUTCOMES = {
    "report": "finished",
    "fail": "failed",
    "ask": "waiting",
    "delegate": "waiting",
    "withdraw": "withdrawn",
    "resend": "lost",
}
_VALUE_FIELDS = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}


def spans_of(job: JobRecord, run: Sequence[Event]) -> list[Span]:
    """Returns the spans of a `run`: the events from the job's submission, or a retry, to the next `end`."""
    first, ending = run[0], run[-1].payload
    is_retry = first.action == "retry"
    root = _span(
        f"invoke_workflow {job.spec.mode}",
        first,
        (first.time if is_retry else min(job.created, first.time), run[-1].time),
        {
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.workflow.name": job.spec.mode,
            "rolecall.batch": job.spec.batch,
            "rolecall.state": ending["state"],
            "rolecall.verified": ending["verified"],
        },
        error="job_failed" if ending["state"] == "failed" else None,
    )
    # The first run's span is the root of the whole trace.
    root.span_id, root.parent_span_id = (root.span_id, _id(job.id)) if is_retry else (_id(job.id), b"")
    root.events.extend(_span_events(run, ("pause", "decide", "cancel", "abort")))
    attempts = _attempts(run)
    return [root, *(span for number, events in attempts for span in _of_attempt(root, number, events))]


def _attempts(run: Sequence[Event]) -> Iterator[tuple[int, list[Event]]]:
    """Yields each attempt's round, and its events from its claim to whatever ended it."""
    rounds: dict[str, int] = {}
    under_way: dict[str, tuple[int, list[Event]]] = {}
    for event in (event for event in run if event.task):
        task = str(event.task)
        if event.action == "assign":
            rounds[task] = event.payload["round"]
        elif event.action == "start":
            if task in under_way:
                yield under_way[task]
            under_way[task] = (rounds.get(task, 1), [event])
        elif task in under_way:
            under_way[task][1].append(event)
            if event.action in _OUTCOMES:
                yield under_way.pop(task)
    yield from under_way.values()


def _of_attempt(root: Span, round_number: int, events: Sequence[Event]) -> list[Span]:
    start, last = events[0], events[-1]
    outcome, role = _OUTCOMES.get(last.action, "handed_back"), start.sender
    is_agent = any(event.action == "reply" for event in events)
    attempt = _span(
        f"invoke_agent {role}" if is_agent else f"task {role}",
        start,
        (start.time, last.time),
        ({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": role} if is_agent else {})
        | {
            "rolecall.role": role,
            "rolecall.task": start.task,
            "rolecall.round": round_number,
            "rolecall.outcome": outcome,
            "rolecall.verdict": last.payload.get("verdict"),
        },
        error={"failed": "task_failed", "lost": "worker_lost"}.get(outcome),
        parent=root,
    )
    attempt.events.extend(_span_events(events, ("recall", "setup", "test", "wait", "adapt")))
    makers = {"reply": _of_reply, "tool": _of_tool}
    return [attempt, *(makers[event.action](attempt, event) for event in events if event.action in makers)]


def _of_reply(attempt: Span, event: Event) -> Span:
    provider, _, name = event.payload.get("model", "").partition(":")
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": name or provider,
        "gen_ai.usage.input_tokens": event.payload["input_tokens"],
        "gen_ai.usage.output_tokens": event.payload["output_tokens"],
        "rolecall.cost_usd": event.payload.get("cost_usd"),
        "rolecall.purpose": event.payload["purpose"],
    }
    span = _span(f"chat {name or provider}", event, _ending_at(event), attributes, parent=attempt)
    span.kind = Span.SPAN_KIND_CLIENT
    return span


def _of_tool(attempt: Span, event: Event) -> Span:
    tool, error = event.payload["tool"], "tool_error" if event.payload["failed"] else None
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
    return _span(f"execute_tool {tool}", event, _ending_at(event), attributes, error, parent=attempt)


def _span(
    name: str,
    event: Event,
    times: tuple[float, float],
    attributes: Mapping[str, Any],
    error: str | None = None,
    parent: Span | None = None,
) -> Span:
    return Span(
        trace_id=sha256(event.job.encode()).digest()[:16],
        span_id=_id(f"{event.job}/{event.id}"),
        parent_span_id=parent.span_id if parent else b"",
        name=name,
        kind=Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=max(_nanoseconds(times[0]), parent.start_time_unix_nano if parent else 0),
        end_time_unix_nano=_nanoseconds(times[1]),
        attributes=key_values({"gen_ai.conversation.id": event.job, **attributes, "error.type": error}),
        status=Status(code=Status.STATUS_CODE_ERROR if error else Status.STATUS_CODE_UNSET),
    )


def key_values(attributes: Mapping[str, Any]) -> list[KeyValue]:
    return [
        KeyValue(key=name, value=AnyValue(**{_VALUE_FIELDS[type(value)]: value}))
        for name, value in attributes.items()
        if value is not None
    ]


def _span_events(events: Sequence[Event], actions: Sequence[str]) -> list[Span.Event]:
    shown = (event for event in events if event.action in actions)
    return [
        Span.Event(name=f"rolecall.{each.action}", time_unix_nano=_nanoseconds(each.time)) for each in shown
    ]


def _ending_at(event: Event) -> tuple[float, float]:
    return event.time - event.payload["seconds"], event.time


def _id(name: str) -> bytes:
    return sha256(name.encode()).digest()[-8:]


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1000) * 10**6
