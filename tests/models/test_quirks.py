import json

import pytest

from rolecall.models.interface import ModelError, UserMessage
from support.model_server import call, deltas, http_error, say, stream

READ = {"id": "a", "function": {"name": "read_file", "arguments": "{}"}}


def mentions(text):
    return lambda body: text in json.dumps(body)


def assistant_in(body):
    return next(message for message in body["messages"] if message["role"] == "assistant")


@pytest.mark.parametrize(
    ("offends", "complaint"),
    [
        (
            mentions('"max_tokens"'),
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        ),
        (mentions("temperature"), "Unsupported value: 'temperature' does not support 0.2 with this model."),
        (mentions("stream_options"), "Unrecognized request argument supplied: stream_options"),
        (mentions('"stream"'), "Your organization must be verified to stream this model."),
        (mentions("tool_choice"), "deepseek-reasoner does not support this tool_choice"),
        (mentions('"system"'), "System role not supported"),
        (mentions("reasoning_content"), "property 'reasoning_content' is unsupported"),
        (mentions('"call_1"'), "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9."),
        (lambda body: body["messages"][-1]["role"] == "user", "Unexpected role 'user' after role 'tool'"),
        (lambda body: body["max_tokens"] > 2048, "max_tokens is too large: 4096. It supports at most 2048."),
        (lambda body: body["max_tokens"] > 2000, "the valid range of max_tokens is [1, 2000]"),
        (lambda body: "thought_signature" not in str(body), "Function call is missing a thought_signature"),
    ],
)
def test_what_a_server_refuses_is_adapted_once_and_remembered(openai, server, offends, complaint):
    openai.step(call("read_file", path="a").but(thinking="Hm."))
    server.respond = lambda request: http_error(400, complaint) if offends(request.body) else call("finish")
    turns = (*openai.request.turns, UserMessage("Wrap up."))
    for _ in range(2):
        reply = openai.ask(turns=turns, temperature=0.2, must_call=True)
        assert (reply.calls[0].name, len(reply.adaptations)) == ("finish", 1)
    assert len(server.requests) == 4
    assert 2000 <= openai.sent.get("max_tokens", openai.sent.get("max_completion_tokens")) <= 4096
    assert server.requests[-1].tools
    assert "You fix bugs." in server.requests[-1].text
    assert "Wrap up." in server.requests[-1].last


@pytest.mark.parametrize(
    ("offends", "complaint"),
    [
        (mentions("temperature"), "`temperature` is deprecated for this model."),
        (mentions("tool_choice"), "Thinking may not be enabled when tool_choice forces tool use."),
        (mentions("cache_control"), "system.0.cache_control: Extra inputs are not permitted"),
        (lambda body: body["max_tokens"] > 1024, "max_tokens: 4096 > 1024, which is the maximum allowed"),
    ],
)
def test_what_anthropic_refuses_is_adapted_too(talk_to, server, offends, complaint):
    anthropic = talk_to("anthropic:m", guided=True)
    server.respond = lambda request: http_error(400, complaint) if offends(request.body) else call("finish")
    for _ in range(2):
        anthropic.ask(temperature=0.2, must_call=True)
    assert len(server.requests) == 3


def test_a_change_that_did_not_help_is_forgotten(openai, server):
    with pytest.raises(ModelError):
        openai.ask(http_error(400, "No tool may be named temperature"), temperature=0.2)
    assert len(server.requests) == 2
    openai.ask(say("ok"), temperature=0.2)
    assert openai.sent["temperature"] == 0.2


def test_settings_give_the_temperature_and_cap_the_reply(talk_to):
    model = talk_to("openai:m", temperature=0.3, max_output_tokens=100)
    model.ask()
    assert (model.sent["temperature"], model.sent["max_tokens"]) == (0.3, 100)


def test_reasoning_goes_back_unchanged_and_only_to_the_model_that_gave_it(openai, talk_to):
    signature = {"google": {"thought_signature": "c2ln"}}
    block = {"type": "reasoning.text", "index": 0}
    encrypted = {"type": "reasoning.encrypted", "data": "xyz", "id": "a"}
    openai.step(
        deltas(
            {"reasoning_content": " Let me ", "reasoning_details": [block | {"text": "Let me "}]},
            {"reasoning_content": "想\n", "reasoning_details": [block | {"text": "想"}]},
            {"reasoning_details": [block | {"signature": "sig"}, encrypted]},
            {"tool_calls": [READ | {"extra_content": signature}]},
        )
    )
    openai.ask(say("ok"))
    message = assistant_in(openai.sent)
    assert message["reasoning_content"] == " Let me 想\n"
    assert message["reasoning_details"] == [block | {"text": "Let me 想", "signature": "sig"}, encrypted]
    assert message["tool_calls"][0]["extra_content"] == signature
    for name in ("openai:other", "anthropic:m"):
        talk_to(name).ask(turns=openai.request.turns)
        assert not any(word in str(openai.sent) for word in ("Let me", "c2ln", "xyz"))


def test_a_model_that_needs_reasoning_can_continue_anothers_history(openai, anthropic, server):
    anthropic.step(call("read_file", path="a"))
    complaint = http_error(400, "Missing `reasoning_content` field in the assistant message")
    openai.ask(complaint, say("ok"), turns=anthropic.request.turns)
    assert "reasoning_content" in assistant_in(openai.sent)


def test_anthropics_signed_thinking_goes_back_in_its_place(anthropic, talk_to):
    blocks = [
        {"type": "thinking", "thinking": " First. ", "signature": "one"},
        {"type": "text", "text": "Reading."},
        {"type": "redacted_thinking", "data": "two"},
        {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": {"path": "a"}},
    ]
    starts = ({"type": "content_block_start", "index": n, "content_block": b} for n, b in enumerate(blocks))
    anthropic.step(stream(*starts, {"type": "message_stop"}))
    anthropic.ask(say("ok"))
    assert assistant_in(anthropic.sent)["content"] == blocks
    talk_to("anthropic:other").ask(turns=anthropic.request.turns)
    assert assistant_in(anthropic.sent)["content"] == blocks[1::2]


def test_anthropic_is_asked_to_cache_the_prompt_and_the_history(anthropic):
    for _ in range(6):
        anthropic.step(call("read_file", path="a"))
    assert "cache_control" in anthropic.sent["system"][0]
    assert "cache_control" in anthropic.sent["messages"][-1]["content"][-1]
    assert str(anthropic.sent).count("cache_control") <= 4


def test_cached_and_hidden_tokens_are_counted(openai, anthropic):
    usage = {"prompt_tokens": 900, "completion_tokens": 5, "total_tokens": 950}
    usage["prompt_tokens_details"] = {"cached_tokens": 800}
    tokens = openai.ask(deltas({"content": "ok"}, usage=usage)).tokens
    assert (tokens.input, tokens.output, tokens.cache_read, tokens.estimated) == (900, 50, 800, False)
    usage = {"input_tokens": 10, "cache_read_input_tokens": 800, "cache_creation_input_tokens": 90}
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}}
    tokens = anthropic.ask(stream({"type": "message_start", "message": {"usage": usage}}, end)).tokens
    assert (tokens.input, tokens.output, tokens.cache_read, tokens.cache_write) == (900, 7, 800, 90)


@pytest.mark.parametrize("usage", [False, (0, 0), (-1, 10**30)])
def test_missing_usage_is_estimated_and_marked(either, server, usage):
    tokens = either.ask(say("word " * 100).but(usage=usage)).tokens
    assert tokens.estimated
    assert tokens.input >= len(server.requests[0].raw) / 4
    assert tokens.output >= 1
