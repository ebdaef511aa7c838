"""Traces, at an OTLP/HTTP receiver that reads them with OpenTelemetry's own protobuf definitions."""

from hashlib import sha256

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from rolecall import InputError
from rolecall.config import load_settings
from rolecall.services import Services
from rolecall_manager.service.notifications import channels_of
from rolecall_manager.service.notifications.channel import Notice
from rolecall_manager.service.notifications.sender import try_once
from support.cluster import eventually
from support.model_server import call, http_error, say
from support.scripts import FIXED, finish, project, revise, script, task, write

PRIVATE = "CONFIDENTIAL"


@pytest.fixture
def channel(cluster, receiver):
    """For the shared cluster's jobs, though that cluster itself sends no traces."""
    services = Services(
        load_settings(environment=cluster.environment | {"ROLECALL_TRACES_URL": receiver.url})
    )
    yield channels_of(services)[0]
    services.close()


def spans_in(*posts):
    requests = [ExportTraceServiceRequest.FromString(post.body) for post in posts]
    return [span for request in requests for span in request.resource_spans[0].scope_spans[0].spans]


def facts(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def tree_of(spans):
    """Gives each span's children by its id, having checked that they make one tree."""
    ids = {span.span_id for span in spans}
    assert (len(ids), len({span.trace_id for span in spans})) == (len(spans), 1)
    assert [span.parent_span_id for span in spans if span.parent_span_id not in ids] == [b""]
    assert all(
        len(span.span_id) == 8 and span.start_time_unix_nano <= span.end_time_unix_nano for span in spans
    )
    return {name: [span for span in spans if span.parent_span_id == name] for name in (b"", *ids)}


@pytest.mark.slow
def test_a_job_is_one_trace_across_its_processes_and_holds_no_content(new_cluster, model, receiver, tmp_path):
    model.respond = script(
        plan=[finish(PRIVATE, tasks=[task("fix", "developer"), task("review", "reviewer", "fix")])],
        fix=[say(PRIVATE) + call("read_file", path=PRIVATE), write("calc.py", FIXED), finish(PRIVATE)],
        review=[revise(PRIVATE)],
    )
    receiver.respond = lambda _: (503 if len(receiver.posts) == 1 else 200, {})
    cluster = new_cluster(
        f'traces_url = "{receiver.url}"\n[models."openai:scripted"]\nprice = {{ input = 10, output = 30 }}',
        ROLECALL_TRACES_HEADERS="Authorization=Bearer%20abc==, x-team=ops",
    )
    with cluster.client() as client:
        result = client.submit(
            f"Fix add. {PRIVATE}", repo=project(tmp_path), mode="plan", no_memory=True
        ).wait(timeout=120)
        eventually(lambda: len(receiver.posts) == 2)
    refused, post = receiver.posts
    assert (post.body, post.path, post.headers["authorization"]) == (
        refused.body,
        "/v1/traces",
        "Bearer abc==",
    )
    assert PRIVATE.encode() not in post.body
    spans = spans_in(post)
    children = tree_of(spans)
    [root] = children[b""]
    assert root.trace_id.hex() == sha256(result.id.encode()).hexdigest()[:32]
    assert (root.name, facts(root)["rolecall.verified"]) == ("invoke_workflow plan", True)
    attempts = {
        (facts(each)["rolecall.task"], facts(each)["rolecall.round"]): each for each in children[root.span_id]
    }
    assert attempts.keys() >= {
        ("_baseline", 1),
        ("plan", 1),
        ("fix", 1),
        ("fix", 2),
        ("review", 2),
        ("answer", 1),
    }
    assert (attempts["fix", 1].name, attempts["_baseline", 1].name) == (
        "invoke_agent developer",
        "task tester",
    )
    assert facts(attempts["review", 1])["rolecall.verdict"] == "revise"
    assert [
        (each.name, each.status.code == Status.STATUS_CODE_ERROR)
        for each in children[attempts["fix", 1].span_id]
    ] == [
        ("chat scripted", False),
        ("execute_tool read_file", True),
        ("chat scripted", False),
        ("execute_tool write_file", False),
        ("chat scripted", False),
    ]
    for parent in spans:
        for child in children[parent.span_id]:
            assert parent.start_time_unix_nano <= child.start_time_unix_nano
            assert child.end_time_unix_nano <= parent.end_time_unix_nano
    calls = [facts(span) for span in spans if span.kind == Span.SPAN_KIND_CLIENT]
    assert (len(calls), {each["gen_ai.provider.name"] for each in calls}) == (
        result.usage.model_calls,
        {"openai"},
    )
    assert sum(each["gen_ai.usage.input_tokens"] for each in calls) == result.usage.input_tokens
    assert sum(each["rolecall.cost_usd"] for each in calls) == pytest.approx(result.usage.cost_usd)


def test_a_retry_adds_to_the_same_trace(model, client, channel, receiver):
    model.respond = script(main=[call("ask_user", question="Which?"), http_error(401, PRIVATE)])
    job = client.submit("Ask.", mode="react", no_memory=True)
    eventually(lambda: job.status().waiting_for)
    job.answer(PRIVATE)
    endings = [job.wait(timeout=60).ended]
    job.retry()
    endings.append(job.wait(timeout=60).ended)
    for ended in endings:
        channel.send(Notice(job=job.id, time=ended))
    assert not any(PRIVATE.encode() in post.body for post in receiver.posts)
    children = tree_of(spans_in(*receiver.posts))
    [root] = children[b""]
    assert facts(root)["error.type"] == "job_failed"
    assert [event.name for event in root.events] == ["rolecall.pause", "rolecall.decide"]
    *attempts, retry = children[root.span_id]
    assert [facts(each)["rolecall.outcome"] for each in attempts] == ["waiting", "failed"]
    assert (facts(retry)["rolecall.state"], len(children[retry.span_id])) == ("succeeded", 1)


@pytest.mark.slow
def test_a_lost_worker_shows_as_an_attempt_of_its_own(new_cluster, model, receiver):
    cluster = new_cluster(ROLECALL_TRACES_URL=f"{receiver.url}/otlp/traces", ROLECALL_LEASE_SECONDS="1")
    model.respond = script(
        main=[call("list_files"), lambda _: cluster.process("rolecall_workers researcher").kill() or finish()]
    )
    cluster.run("run", "Look.", "--role", "researcher", "--no-memory")
    [post] = eventually(lambda: receiver.posts)
    children = tree_of(spans_in(post))
    attempts = children[children[b""][0].span_id]
    assert [(facts(each).get("error.type"), len(children[each.span_id])) for each in attempts] == [
        ("worker_lost", 2),
        (None, 1),
    ]
    assert post.path == "/otlp/traces"


def test_a_trace_is_given_up_where_another_try_cannot_help(run, channel, receiver):
    assert try_once(channel, Notice(job="pruned", time=0).encode().encode()).again is None
    assert receiver.posts == []
    receiver.respond = lambda _: (400, {})
    job, result = run(mode="react")
    assert try_once(channel, Notice(job=job.id, time=result.ended).encode().encode()).again is None
    assert len(receiver.posts) == 1


def test_opentelemetrys_own_variables_turn_nothing_on(cluster, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
    environment = cluster.environment | {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    assert channels_of(Services(load_settings(environment=environment))) == []


@pytest.mark.parametrize("headers", ["hush", "a b=hush", "a=hush%0Ab:c", "a=hush密"])
def test_bad_headers_are_refused_and_not_repeated(cluster, receiver, monkeypatch, headers):
    monkeypatch.setenv("ROLECALL_TRACES_HEADERS", headers)
    services = Services(
        load_settings(environment=cluster.environment | {"ROLECALL_TRACES_URL": receiver.url})
    )
    with pytest.raises(InputError, match="ROLECALL_TRACES_HEADERS is not valid") as refusal:
        channels_of(services)
    services.close()
    assert "hush" not in str(refusal.value)
