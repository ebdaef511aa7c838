"""What each provider's API asks of a request, and what the settings add to one."""

import json
import re
from dataclasses import replace

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall.config import Settings, load_settings
from rolecall.config.tables import ModelSettings
from rolecall.errors import InputError
from rolecall.models.interface import (
    Endpoint,
    ModelError,
    Outage,
    Overflow,
    Profile,
    Refused,
    Stop,
    UserMessage,
)
from rolecall.models.prices import price_of
from rolecall.models.probe import probe
from rolecall.models.providers import open_model
from rolecall.models.schemas import portable
from support.model_server import Raw, call, cut_off, document, http_error, refusal, say, stream
from support.strict_provider import USE_RESPONSES, StrictProvider

THOUGHT = call("read_file", path="a").but(thinking="Hm.", signature="sealed")


def test_text_calls_thinking_and_a_cut_off_are_read(any_api):
    reply = any_api.step(say("Lü 汉.").but(thinking="Hm.") + call("read_file", path="a").but(usage=(900, 7)))
    assert (reply.text, reply.thinking, reply.calls[0].arguments) == ("Lü 汉.", "Hm.", {"path": "a"})
    assert (reply.tokens.input, reply.tokens.output, reply.ending, reply.adaptations) == (
        900,
        7,
        "complete",
        (),
    )
    assert any_api.ask(cut_off(say("Half"))).ending == "cut_off"


@pytest.mark.parametrize(
    ("url", "api", "expected"),
    [
        ("https://api.openai.com/v1", None, "Responses"),
        ("https://eu.api.openai.com/v1", None, "Responses"),
        ("https://mine.openai.azure.com/openai/v1", None, "Responses"),
        ("https://mine.openai.azure.com/openai/deployments/d?api-version=1", None, "chat completions"),
        ("https://api.openai.com/v1", "chat", "chat completions"),
        ("https://gateway.test/v1", None, "chat completions"),
        ("https://gateway.test/v1", "responses", "Responses"),
    ],
)
def test_the_api_follows_the_host_unless_it_is_chosen(url, api, expected):
    settings = Settings(models={"openai:m": ModelSettings(api=api)})
    assert expected in open_model("openai:m", settings, Endpoint(url)).profile(Stop()).api


def test_a_server_that_asks_for_the_responses_api_gets_it_with_its_tools(openai, talk_to, server):
    server.respond = provider = StrictProvider(lambda _: call("read_file", path="a"))
    replies = [openai.step() for _ in range(3)]
    assert provider.refusals == [USE_RESPONSES]
    assert (server.requests[-1].path, len(server.requests[-1].tools)) == ("/v1/responses", 4)
    assert all("Responses API is used" in reply.adaptations[0] for reply in replies)
    with pytest.raises(ModelError, match="use /v1/responses"):
        talk_to("openai:m", api="chat").ask()


def test_encrypted_reasoning_goes_back_in_its_place_and_only_to_its_model(responses, talk_to):
    responses.step(say("Reading.") + THOUGHT)
    responses.ask(say("ok"))
    _, reasoning, message, made, _ = responses.sent["input"]
    assert (reasoning["encrypted_content"], message["phase"], made["id"][:3]) == (
        "sealed",
        "commentary",
        "fc_",
    )
    assert (responses.sent["store"], responses.sent["include"]) == (False, ["reasoning.encrypted_content"])
    talk_to("openai:other", api="responses").ask(turns=responses.request.turns)
    assert not any("id" in item for item in responses.sent["input"])
    assert "sealed" not in str(responses.sent)


def test_a_failed_or_unfinished_response_is_an_outage(responses):
    failed = {"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Sorry"}}}
    for events in ([failed], [{"type": "response.created", "response": {"status": "in_progress"}}]):
        with pytest.raises(Outage):
            responses.ask(stream(*events))


def test_a_response_that_used_its_whole_limit_is_cut_off_though_llama_cpp_calls_it_complete(responses):
    assert responses.ask(say("Half").but(usage=(900, 16)), max_tokens=16).ending == "cut_off"
    assert responses.ask(say("Whole.").but(usage=(900, 15)), max_tokens=16).ending == "complete"


def test_a_call_that_was_read_from_the_text_is_not_reported_as_native(openai, server):
    written = say('[{"arguments": {"door": "front"}, "name": "door_code"}]')
    server.respond = lambda request: say(f"It is {request.last}.") if request.step else written
    assert probe(openai.model, "openai:m", Settings()).endswith(
        "It called a tool as JSON in text, and used the result."
        " It writes calls into its text, so they are read from there."
    )


def test_doctor_says_when_a_model_calls_again_in_place_of_answering(openai, server):
    server.respond = lambda _: call("door_code", door="front")
    assert probe(openai.model, "openai:m", Settings()).endswith("use the result (it made another call).")


def test_doctor_notices_dropped_tools_though_the_chat_template_adds_tokens(openai, server):
    def respond(request):
        if "tools" in request.body:  # llama.cpp's counts for SmolLM2, whose template has no place for tools
            has_system = request.body["messages"][0]["role"] == "system"
            return say("I cannot open doors.").but(usage=(32 if has_system else 45, 6))
        if code := re.search(r"\d{4}", request.body["messages"][-1]["content"]):
            return say(f'{{"answer": "It is {code[0]}."}}')
        return say('{"tool": "door_code", "arguments": {"door": "front"}}')

    server.respond = respond
    found = probe(openai.model, "openai:m", Settings())
    assert "It called a tool as JSON in text, and used the result." in found


def test_thinking_that_the_server_no_longer_takes_is_dropped_once_and_for_good(anthropic, server):
    server.respond = provider = StrictProvider(lambda _: call("read_file", path="a"))
    anthropic.step()
    anthropic.request = replace(anthropic.request, system="Another prompt.")
    assert "earlier reasoning" in anthropic.step().adaptations[0]
    anthropic.step()
    anthropic.step()
    assert len(provider.refusals) == 1
    first_blocks = [message["content"][0]["type"] for message in anthropic.sent["messages"][1::2]]
    assert first_blocks == ["tool_use", "thinking", "thinking"]


def test_reasoning_that_cannot_be_decrypted_is_dropped_with_the_ids_that_refer_to_it(responses):
    responses.step(THOUGHT)
    error = {"error": {"message": "It could not be verified.", "code": "invalid_encrypted_content"}}
    assert responses.ask(http_error(400, error), say("ok")).drops_reasoning
    assert not any("id" in item for item in responses.sent["input"])


def test_a_refusal_keeps_its_reason(anthropic, responses, openai):
    assert anthropic.ask(refusal("It could do harm.")).refusal == "cyber: It could do harm."
    assert responses.ask(refusal("I will not.")).refusal == "I will not."
    filtered = openai.ask(
        http_error(400, {"error": {"message": "It was filtered.", "code": "content_filter"}})
    )
    assert (filtered.ending, filtered.refusal) == ("refused", "It was filtered")


def test_claude_behind_a_gateway_is_asked_to_cache_and_other_models_are_not(talk_to, openai):
    claude = talk_to("openai:anthropic/claude-opus-5.5")
    for _ in range(3):
        claude.step(call("read_file", path="a"))
    marked = [message["role"] for message in claude.sent["messages"] if "cache_control" in str(message)]
    assert marked == ["system", "tool"]
    openai.ask()
    assert "cache_control" not in str(openai.sent)


def test_a_step_with_many_calls_keeps_a_mark_where_the_cache_was_written(anthropic):
    anthropic.step(sum((call("read_file", path=str(number)) for number in range(12)), say("")))
    anthropic.ask()
    assert ["cache_control" in str(message) for message in anthropic.sent["messages"]] == [True, False, True]


@pytest.mark.parametrize(
    ("trained", "parameters", "own", "window"),
    [
        (131_072, "", None, 32_768),
        (8192, "", None, 8192),
        (131_072, "stop x\nnum_ctx     65536", None, 65_536),
        (131_072, "num_ctx 2048", 100_000, 100_000),
        (8192, "", 100_000, 8192),
    ],
)
def test_ollama_is_told_its_window_and_not_to_drop_messages(
    talk_to, server, trained, parameters, own, window
):
    details = {"general.architecture": "qwen3", "qwen3.context_length": trained}
    server.shown = {"model_info": details, "parameters": parameters}
    ollama = talk_to("ollama:m", context_window=own)
    ollama.ask()
    assert ollama.sent["options"]["num_ctx"] == ollama.model.profile(Stop()).window == window
    assert (ollama.sent["truncate"], ollama.sent["shift"]) == (False, False)


def test_a_model_that_ollama_lacks_is_refused_and_a_stream_that_breaks_off_is_an_outage(ollama, server):
    shown, server.shown = server.shown, http_error(404, {"error": "model 'm' not found"})
    with pytest.raises(Refused, match="not found"):
        ollama.ask()
    server.shown = shown
    with pytest.raises(Outage) as outage:
        ollama.ask(Raw([b'{"message": {"content": "Half a reply"}, "done": false}\n']))
    assert outage.value.spent.output > 0


def test_ollamas_cloud_models_are_not_free(ollama, server):
    direct = Settings(models={"ollama:m": ModelSettings(base_url="https://ollama.com")})
    for name, settings in (
        ("ollama:glm:cloud", Settings()),
        ("ollama:oss:120b-cloud", Settings()),
        ("ollama:m", direct),
    ):
        assert price_of(name, settings) is None
    assert price_of("ollama:cloud", Settings()).input == 0
    server.shown |= {"remote_host": "https://ollama.com:443"}
    profile = ollama.model.profile(Stop())
    assert (price_of("ollama:m", Settings(), profile.is_cloud), profile.window) == (None, 131_072)


@pytest.mark.parametrize(
    ("name", "api", "effort", "sent"),
    [
        ("anthropic:m", None, "max", {"output_config": {"effort": "max"}}),
        ("openai:m", "responses", "low", {"reasoning": {"effort": "low"}}),
        ("openai:m", "chat", "low", {"reasoning_effort": "low"}),
        ("ollama:m", None, "high", {"think": "high"}),
        ("ollama:m", None, "false", {"think": False}),
    ],
)
def test_effort_is_sent_in_the_providers_own_field(talk_to, name, api, effort, sent):
    model = talk_to(name, api=api, effort=effort)
    model.ask()
    assert sent.items() <= model.sent.items()


def test_extra_headers_and_fields_are_laid_over_ours(talk_to, server):
    extra = {"extra_headers": {"Anthropic-Workspace-Id": "w1", "User-Agent": "mine"}, "effort": "low"}
    talk_to("anthropic:m", extra_body={"output_config": {"more": 1}, "top_k": 5}, **extra).ask()
    [request] = server.requests
    assert (request.headers["anthropic-workspace-id"], request.headers["user-agent"]) == ("w1", "mine")
    assert (request.body["output_config"], request.body["top_k"]) == ({"effort": "low", "more": 1}, 5)


@pytest.mark.parametrize(
    ("setting", "value", "complaint"),
    [
        ("effort", "hihg", "output_config.effort: Input should be 'low', 'medium' or 'high'"),
        ("extra_body", {"top_q": 1}, "top_q: Extra inputs are not permitted"),
        (
            "extra_headers",
            {"X-Team-Token": "Bearer hush-hush-0123"},
            "x-team-token hush-hush-0123 is not valid",
        ),
    ],
)
def test_a_wrong_setting_is_named_with_the_providers_reason(talk_to, server, setting, value, complaint):
    with pytest.raises(Refused, match=f"400: {complaint[:12]}.*Correct `{setting}`") as refused:
        talk_to("anthropic:m", **{setting: value}).ask(http_error(400, complaint))
    assert "hush" not in str(refused.value)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("yaml", 'invalid format: "yaml"; expected "json" or a valid JSON Schema object'),
        ({"type": "nonsense"}, "invalid JSON schema in format"),
    ],
)
def test_a_wrong_body_field_is_no_outage_though_ollama_answers_500(talk_to, value, complaint):
    with pytest.raises(Refused, match=f"500: {complaint}.*Correct `extra_body`"):
        talk_to("ollama:m", extra_body={"format": value}).ask(http_error(500, {"error": complaint}))


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('extra_headers = { "a b" = "hush" }', "header's name"),
        ('extra_headers = { a = "hush\\r\\nb: c" }', "plain ASCII"),
        ('extra_headers = { Content-Length = "1" }', "sets Content-Length itself"),
        ("extra_body = { max_tokens = 9 }", "use max_output_tokens"),
        ("extra_body = { options = { num_ctx = 9 } }", "use context_window"),
        ("extra_body = { when = 2026-01-01 }", "extra_body.when"),
        ('api = "responses"', "only an openai: model"),
    ],
)
def test_a_setting_that_cannot_be_sent_is_refused_when_it_is_read(tmp_path, line, problem):
    (tmp_path / "a.toml").write_text(f'[models."ollama:m"]\n{line}')
    with pytest.raises(InputError, match=problem) as error:
        load_settings(tmp_path / "a.toml", {})
    assert "hush" not in str(error.value)


def test_a_server_error_that_says_not_to_retry_is_no_outage(openai):
    with pytest.raises(ModelError) as error:
        openai.ask(http_error(500, "No.", {"x-should-retry": "false"}))
    assert not isinstance(error.value, Outage)


@pytest.mark.parametrize(
    "complaint",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: {asked}. This model's maximum context"
        " length is 4000 tokens and your request has {size} input tokens ({asked} > 4000 - {size}).",
        "This model's maximum context length is 4000 tokens. However, you requested {total} tokens"
        " ({size} in the messages, {asked} in the completion)."
        " Please reduce the length of the messages or completion.",
        "This model's maximum context length is 4000 tokens. However, you requested {asked} output tokens and"
        " your prompt contains at least 1 input tokens, for a total of at least 4001 tokens.",
        "max_tokens={asked} cannot be greater than max_model_len=max_total_tokens=4000.",
    ],
)
def test_the_reply_is_fitted_to_the_window_that_vllm_names(openai, server, complaint):
    def vllm(request):
        size, asked = len(request.raw) // 4, request.reply_limit
        words = complaint.format(size=size, asked=asked, total=size + asked)
        return http_error(400, words) if size + asked > 4000 else say("ok")

    server.respond = vllm
    assert "window of 4,000 tokens" in openai.ask().adaptations[0]
    openai.ask(turns=(UserMessage("word " * 1500),))
    assert (len(server.requests), openai.model.profile(Stop()).window) == (3, 4000)
    with pytest.raises(Overflow):
        openai.ask(turns=(UserMessage("word " * 4000),))


@pytest.mark.parametrize(
    ("window", "reasons", "limits"),
    [
        (None, False, [8192, 32_768, 128_000]),
        (1_000_000, True, [32_000, 128_000, 128_000]),
        (32_768, True, [8192, 16_384, 16_384]),
    ],
)
def test_the_reply_limit_suits_the_model_and_rises_after_each_cut_off(window, reasons, limits):
    assert [Profile("", window, reasons).reply_limit(cut_offs) for cut_offs in range(3)] == limits


def test_a_model_is_known_to_reason_by_its_name_its_effort_or_its_thinking(talk_to, openai):
    for model in (
        talk_to("anthropic:claude-opus-5-5"),
        talk_to("openai:gpt-6-sol"),
        talk_to("openai:m", effort="low"),
    ):
        assert model.model.profile(Stop()).reasons
    assert not openai.model.profile(Stop()).reasons
    openai.ask(THOUGHT)
    assert openai.model.profile(Stop()).reasons


def test_a_reply_written_over_several_lines_is_one_document(openai):
    body = {"choices": [{"message": {"content": "Whole."}, "finish_reason": "stop"}]}
    assert openai.ask(document(json.dumps(body, indent=2).encode())).text == "Whole."


def test_a_union_at_the_top_of_a_schema_becomes_one_object():
    by_id = {"properties": {"kind": {"const": "id"}, "id": {"type": "integer", "exclusiveMinimum": 0}}}
    by_tags = {
        "properties": {"kind": {"const": "tags"}, "tags": {"type": "array"}},
        "required": ["kind", "tags"],
    }
    schema = {"anyOf": [by_id | {"required": ["kind", "id"]}, {"$ref": "#/$defs/T"}], "$defs": {"T": by_tags}}
    flat = portable(schema)
    assert (flat["type"], flat["required"], "anyOf" in flat) == ("object", ["kind"], False)
    assert flat["properties"] == {
        "kind": {"anyOf": [{"const": "id"}, {"const": "tags"}]},
        "id": {"type": "integer", "minimum": 1},
        "tags": {"type": "array", "items": {}},
    }


leaves = st.sampled_from(
    [{"type": "array"}, {"type": "integer", "exclusiveMinimum": 0}, {"type": "string"}, True]
)
objects = st.fixed_dictionaries(
    {"properties": st.fixed_dictionaries({"a": leaves, "items": leaves})},
    optional={"required": st.lists(st.sampled_from(["a", "items"]), unique=True)},
)
unions = st.recursive(
    objects,
    lambda inner: st.dictionaries(
        st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, min_size=1, max_size=2), max_size=2
    ),
    max_leaves=4,
)


@given(unions, st.dictionaries(st.sampled_from(["a", "items"]), st.sampled_from([0, 1, "x", []])))
def test_a_portable_schema_takes_all_that_the_original_took_and_is_final(schema, arguments):
    flat = portable(schema)
    assert portable(flat) == flat
    if jsonschema.Draft202012Validator(schema).is_valid(arguments):
        jsonschema.Draft202012Validator(flat).validate(arguments)
