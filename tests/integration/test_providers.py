"""Whole jobs against servers that enforce the rules of today's providers."""

import json
import os
import sys
import threading
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from support.cluster import Cluster, eventually
from support.model_server import call, cut_off, deltas, http_error, refusal, say
from support.scripts import FIXED, asked, chain, default, finish, must_finish, project, script, shell, write
from support.strict_provider import USE_RESPONSES, StrictProvider

MODELS = ("anthropic:claude-opus-5-5", "openai:gpt-6-sol", "ollama:qwen3")
SETTINGS = """
lease_seconds = 2
[roles.developer]
max_steps = 12
[roles.walker]
prompt = "Walk."
tools = ["run_command"]
max_steps = 41
[roles.caller]
prompt = "Call."
output = { properties = { tags = { type = "array" } } }
[roles.clerk]
prompt = "Keep the tracker."
tools = ["mcp:tracker"]
[models."anthropic:claude-opus-5-5"]
summarise_after = 20000
[models."openai:gpt-6-sol"]
summarise_after = 20000
api = "responses"
[models."openai:long"]
api = "responses"
[models."anthropic:wary"]
fallback = "openai:gpt-6-sol"
[models."openai:capped"]
max_output_tokens = 500
summarise_after = 3000
[models."openai:mistaken"]
effort = "minimal"
"""
MCP_SERVER = [sys.executable, str(Path(__file__).parents[1] / "support/mcp_union_server.py")]
SETTINGS += f"[mcp_servers.tracker]\ncommand = {json.dumps(MCP_SERVER)}\n"


@pytest.fixture(scope="module")
def shared_cluster(model_server, tmp_path_factory):
    root = model_server.url.removesuffix("/v1")
    folder = tmp_path_factory.mktemp("providers")
    with Cluster(folder, model_server.url, SETTINGS, ANTHROPIC_BASE_URL=root, OLLAMA_HOST=root) as cluster:
        cluster.run("up", "--detach")
        yield cluster


@pytest.fixture
def cluster(shared_cluster, model):
    return shared_cluster


def adaptations(job):
    return [event.payload["reason"] for event in job.events() if event.action == "adapt"]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_long_outputs_a_summary_a_wrap_up_and_a_killed_worker_break_no_rule(
    cluster, client, model, tmp_path, name
):
    held, released = threading.Event(), threading.Event()

    def hold(request):
        held.set()
        released.wait(60)
        return http_error(500, "Nobody is listening.")

    long_outputs = [shell(f"echo {number}; seq 30000") for number in range(11)]
    steps = [write("calc.py", FIXED), *long_outputs[:8], hold, *long_outputs[8:], shell("echo too late")]
    model.respond = provider = StrictProvider(script(plan=[finish(tasks=chain())], fix=steps))
    job = client.submit("Fix add.", repo=project(tmp_path), mode="team", model=name, no_memory=True)
    eventually(held.is_set)
    [worker] = client.queues().roles["developer"].workers
    os.kill(worker.pid, 9)
    released.set()
    result = job.wait(120)

    assert (result.state, result.verified, provider.refusals, adaptations(job)) == ("succeeded", True, [], [])
    requests = asked(model, "fix")
    assert asked(model, "fix/summary") and must_finish(requests[-1]) and len(requests) == 15
    assert requests[9].raw == requests[10].raw, "the new worker sends just what the dead one had"
    assert len({str(request.body["tools"]) for request in requests}) == 1
    assert b"Let me think." in requests[-1].raw


@pytest.mark.parametrize(
    "name", ["anthropic:long", "openai:long", "openai:anthropic/claude", "openai:m", "ollama:m"]
)
def test_each_request_of_a_long_job_repeats_the_one_before(run, model, name):
    steps = [
        shell(f"echo {number}; seq {4000 if number == 5 else 200}").but(thinking="Hm.")
        for number in range(40)
    ]
    model.respond = script(main=steps)
    run(role="walker", model=name)
    bodies = [request.raw for request in asked(model, "main")]
    repeated = sum(len(os.path.commonprefix(pair)) for pair in pairwise(bodies))  # noqa: RUF071
    assert len(bodies) == 41
    assert repeated / sum(map(len, bodies)) >= 0.9


def test_an_adaptation_is_said_once_in_the_log_of_each_job_that_it_touches(run, model):
    plan = {"tasks": [{"id": name, "role": "caller", "instruction": "Go."} for name in "abc"]}
    model.respond = provider = StrictProvider(default)
    for _ in range(2):
        job, result = run(plan=plan, model="openai:behind-a-gateway")
        assert result.state == "succeeded"
        assert Counter(adaptations(job)) == {
            "openai:behind-a-gateway refuses this on chat completions, so the Responses API is used.": 1,
            "The schema of finish is shown in a form that every provider takes.": 1,
        }
    assert set(provider.refusals) == {USE_RESPONSES}


@pytest.mark.parametrize("name", MODELS)
def test_an_mcp_tool_with_a_union_or_a_bare_array_breaks_no_request_of_its_role(run, model, name):
    steps = [call("find", title="the crash"), call("label", labels=["bug", 1])]
    model.respond = provider = StrictProvider(script(main=steps))
    job, result = run(role="clerk", model=name)
    assert (result.state, provider.refusals) == ("succeeded", [])
    assert [request.last for request in asked(model, "main")[1:]] == ["Found the crash.", "Added 2 labels."]
    assert sorted(adaptations(job)) == [
        f"The schema of {tool} is shown in a form that every provider takes." for tool in ("find", "label")
    ]


def test_a_server_without_tools_is_named_in_the_log(run, model):
    model.respond = lambda request: (
        http_error(400, "m does not support tools") if request.tools else say('{"answer": "Yes."}')
    )
    job, result = run(mode="react", model="ollama:toolless")
    assert result.answer == "Yes."
    assert adaptations(job) == [
        "ollama:toolless makes no native tool calls, so its actions are asked for as JSON in text."
    ]


def test_a_refusal_goes_to_the_fallback_and_its_reason_is_kept(run, model):
    model.respond = lambda request: (
        refusal("It could do harm.") if request.protocol == "anthropic" else finish("Helped.")
    )
    job, result = run(mode="react", model="anthropic:wary")
    assert (result.answer, result.usage.model_calls) == ("Helped.", 2)
    assert "cyber: It could do harm." in adaptations(job)[0]
    _, result = run(mode="react", model="anthropic:alone")
    assert "cyber: It could do harm." in result.error and "fallback" in result.error


def test_a_reply_that_needs_more_room_gets_it(run, model):
    model.respond = lambda request: (
        finish() if request.reply_limit > 50_000 else cut_off(say("").but(thinking="Hm"))
    )
    job, result = run(mode="react", model="anthropic:claude-opus-5-5")
    assert (result.state, [request.reply_limit for request in model.requests]) == (
        "succeeded",
        [32_000, 128_000],
    )
    assert "raised to 128,000 tokens" in adaptations(job)[0]


def test_the_users_cap_holds_for_every_call_and_is_named_when_it_is_too_low(run, model):
    model.respond = lambda request: cut_off(say("Half"))
    _, result = run(mode="react", model="openai:capped")
    assert "max_output_tokens" in result.error
    assert {request.reply_limit for request in model.requests} == {500}


@pytest.mark.parametrize("summary", [cut_off(say("").but(thinking="Hm")), cut_off(say("Half a")), say("")])
def test_a_summary_that_is_not_whole_never_erases_the_history(run, model, summary):
    steps = [shell(f"echo step-$(({number})); seq 800") for number in range(3)]
    model.respond = script(**{"main": steps, "main/summary": [summary] * 9})
    job, result = run(role="developer", model="openai:capped")
    assert (result.state, len(asked(model, "main/summary"))) == ("succeeded", 2)
    assert "step-0" in model.requests[-1].text and "Half a" not in model.requests[-1].text
    assert "no whole summary" in adaptations(job)[0]


def test_a_wrong_effort_ends_the_job_at_once_with_the_providers_reason(run, model):
    model.respond = lambda request: http_error(
        400, "Unsupported value: 'reasoning_effort' does not support 'minimal'."
    )
    _, result = run(mode="react", model="openai:mistaken")
    assert (len(model.requests), "does not support 'minimal'" in result.error) == (1, True)


def test_the_cached_share_of_the_input_is_reported(run, model):
    usage = {"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 800}}
    model.respond = lambda request: deltas({"content": "Yes."}, usage=usage)
    job, result = run(mode="react")
    assert result.usage.cached_input_tokens == 800
    assert "1,000 tokens in (80% cached)" in job.report()


def test_doctor_makes_a_two_step_tool_call_and_says_what_it_found(cluster, model):
    def respond(request):
        if request.body["model"] == "capped":
            return say("I cannot open doors.")
        return say(f"It is {request.last}.") if request.step else call("door_code", door="front")

    model.respond = provider = StrictProvider(respond)
    found = {
        check["name"]: check["detail"] for check in cluster.json("doctor", ROLECALL_MODEL="ollama:qwen3")
    }
    assert found["model ollama:qwen3"] == (
        "It speaks Ollama's chat API. Its window is 32,768 tokens. Its price is $0 in and $0 out for a"
        " million tokens. It called a tool natively, and used the result."
    )
    assert (
        "Messages API" in found["model anthropic:wary"]
        and "price is unknown" in found["model anthropic:wary"]
    )
    assert "so the Responses API is used" in found["model openai:mistaken"]
    assert "made no tool call" in found["model openai:capped"]
    assert set(provider.refusals) == {USE_RESPONSES}
