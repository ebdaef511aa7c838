"""The whole cluster's figures for Prometheus. All are read from Redis, so any process gives the same."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from rolecall.client.admin import AdminClient
from rolecall.protocol.jobs import ENDED
from rolecall.protocol.roles import MANAGER
from rolecall.protocol.totals import BUCKET_ENDS, Histogram, RoleTotals
from rolecall.protocol.views import Queue

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

_COUNTERS = {
    "finished": ("tasks_finished", "Rounds of a task that gave a result."),
    "failed": ("tasks_failed", "Rounds of a task that ended in an error."),
    "resent": ("tasks_resent", "Tasks taken from a worker that was presumed dead."),
    "calls": ("model_calls", "Model calls that used tokens."),
    "unpriced": ("unpriced_model_calls", "Model calls that are not in the cost, as their price is unknown."),
    "input": ("input_tokens", "Tokens sent to models."),
    "cached": ("cached_input_tokens", "Tokens sent to models that providers read from their caches."),
    "output": ("output_tokens", "Tokens that models wrote."),
    "steps": ("steps", "Steps of the agent loop."),
    "wasted_steps": ("wasted_steps", "Steps that brought nothing new."),
    "tool_calls": ("tool_calls", "Tool calls."),
    "failed_tool_calls": ("failed_tool_calls", "Tool calls that failed."),
    "rework_rounds": ("rework_rounds", "Rounds after a task's first."),
}


def exposition(client: AdminClient) -> bytes:
    return generate_latest(_Collector(client))


class _Collector:
    def __init__(self, client: AdminClient) -> None:
        self._client = client

    def collect(self) -> Iterator[Metric]:
        overview, cluster = self._client.queues(), self._client.cluster
        totals, outcomes = cluster.totals([*overview.roles, MANAGER])
        yield from _levels(overview.roles)
        yield from _totals(totals)
        yield GaugeMetricFamily("rolecall_managers", "Manager processes.", len(overview.managers))
        yield _gauge("jobs", "Stored jobs.", cluster.jobs_by_state(), "state")
        yield _counter("jobs_ended", "Endings of jobs.", {state: outcomes[state] for state in ENDED}, "state")
        yield CounterMetricFamily("rolecall_jobs_verified", "Jobs that ended verified.", outcomes["verified"])
        ratings = {rating: outcomes[rating] for rating in ("good", "bad")}
        yield _gauge("jobs_rated", "Jobs by their latest rating.", ratings, "rating")


def _levels(queues: Mapping[str, Queue]) -> Iterator[Metric]:
    for name, field, meaning in (
        ("tasks_queued", "queued", "Tasks that wait for a worker."),
        ("tasks_running", "running", "Tasks that a worker holds."),
        ("slots", "slots", "Tasks that the workers can run at once."),
        ("oldest_wait_seconds", "oldest_s", "How long the oldest queued task has waited."),
    ):
        yield _gauge(name, meaning, {role: getattr(queue, field) for role, queue in queues.items()})
    waits = GaugeMetricFamily(
        "rolecall_tasks_waiting_on_host",
        "Running tasks that wait for their host.",
        labels=["role", "resource"],
    )
    for role, queue in queues.items():
        for resource in ("cores", "memory", "disk"):
            waits.add_metric([role, resource], queue.waiting_for.get(resource, 0))
    yield waits
    yield _gauge("workers", "Worker processes.", {role: len(queue.workers) for role, queue in queues.items()})


def _totals(totals: Mapping[str, RoleTotals]) -> Iterator[Metric]:
    for counted, (name, meaning) in _COUNTERS.items():
        yield _counter(name, meaning, {role: each.counts[counted] for role, each in totals.items()})
    yield _counter("cost_usd", "What model calls cost.", {role: each.cost for role, each in totals.items()})
    waits = {role: each.waits for role, each in totals.items()}
    yield _histogram("task_wait_seconds", "From a task's being ready to its claim.", waits)
    runs = {role: each.runs for role, each in totals.items()}
    yield _histogram("task_duration_seconds", "From a task's claim to its report.", runs)


def _gauge(name: str, meaning: str, values: Mapping[str, float], label: str = "role") -> Metric:
    return _filled(GaugeMetricFamily(f"rolecall_{name}", meaning, labels=[label]), values)


def _counter(name: str, meaning: str, values: Mapping[str, float], label: str = "role") -> Metric:
    return _filled(CounterMetricFamily(f"rolecall_{name}", meaning, labels=[label]), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family


def _histogram(name: str, meaning: str, durations: Mapping[str, Histogram]) -> Metric:
    family = HistogramMetricFamily(f"rolecall_{name}", meaning, labels=["role"])
    for role, each in durations.items():
        buckets = zip(map(floatToGoString, BUCKET_ENDS), accumulate(each.buckets), strict=True)
        family.add_metric([role], list(buckets), each.seconds)
    return family
