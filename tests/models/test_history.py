"""Whatever a model returns, the next request is one that every provider accepts."""

import json
from dataclasses import replace

import msgpack
from anthropic.types import RawMessageStreamEvent
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from rolecall.models.interface import ModelError, Reply, UserMessage
from rolecall.models.prompt_size import estimate_tokens
from support.model_server import Scripted, call, deltas, say, stream
from support.sdk_checks import check_anthropic, check_ollama, check_openai, check_responses


def test_requests_fit_the_official_sdks_types(openai, anthropic, responses, ollama, talk_to):
    for model, check in (
        (openai, check_openai),
        (anthropic, check_anthropic),
        (responses, check_responses),
        (ollama, check_ollama),
        (talk_to("openai:m", actions="schema"), check_openai),
        (talk_to("openai:m", actions="schema", api="responses"), check_responses),
        (talk_to("ollama:m", actions="schema"), check_ollama),
    ):
        model.step(say("Both.") + call("read_file", path="a") + call("fly"))
        model.step(say(""))
        for tools in (model.tools, model.tools[-1:], ()):
            model.ask(call("finish"), tools=tools, must_call=bool(tools))
            check(model.sent)


def test_the_scripted_server_fits_them_too(server):
    import anthropic
    import ollama
    import openai

    server.respond = lambda _: say("Hi.").but(thinking="Hm.") + call("read_file", path="a")
    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    for chunk in openai.OpenAI(base_url=server.url, api_key="k").chat.completions.create(**asked):
        ChatCompletionChunk.model_validate(chunk.to_dict())
    for event in anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), api_key="k").messages.create(
        **asked
    ):
        TypeAdapter(RawMessageStreamEvent).validate_python(event.to_dict())
    for event in openai.OpenAI(base_url=server.url, api_key="k").responses.create(
        model="m", input="Hi", stream=True
    ):
        TypeAdapter(ResponseStreamEvent).validate_python(event.to_dict())
    chunks = list(ollama.Client(server.url.removesuffix("/v1")).chat("m", asked["messages"], stream=True))
    assert chunks[-2].message.tool_calls[0].function.arguments == {"path": "a"}
    assert len(server.requests) == 4


FRAGMENTS = [
    *('{"name": "read_file", "arguments": ', '{"path": "a"}', '{"tool": "finish"', '{"n": NaN}', "9" * 25),
    *("<think>", "</think>", "<tool_call>", "<function=finish>", "<parameter=summary>", "</parameter>"),
    *("</function>", "```", "\n", " ", "{", "}", "[", '"', "\\", "\ud800", "\\ud800", "\x00", "汉", "finish"),
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join)
names = st.sampled_from(["read_file", "finish", "same"]) | texts
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)


def shaped(**fields):
    """An object with some of these fields, any of which may be of the wrong type."""
    return st.fixed_dictionaries({}, optional={name: value | anything for name, value in fields.items()})


scripted = st.builds(
    Scripted,
    text=texts,
    thinking=texts,
    calls=st.lists(st.tuples(names, texts | st.dictionaries(texts, anything, max_size=2), names), max_size=3),
    ending=st.sampled_from(["complete", "cut_off", "refused"]),
)
openai_call = shaped(
    index=st.integers(0, 1), id=names, function=shaped(name=names, arguments=texts), extra_content=texts
)
openai_delta = shaped(
    content=texts,
    reasoning_content=texts,
    reasoning_details=st.lists(shaped(type=st.just("reasoning.text"), text=texts), max_size=2),
    tool_calls=st.lists(openai_call, max_size=2),
)
openai_stream = st.builds(
    lambda parts, usage: deltas(*parts, usage=usage),
    st.lists(openai_delta, max_size=3),
    shaped(prompt_tokens=anything),
)
kinds = st.sampled_from(["text", "tool_use", "thinking", "redacted_thinking"])
anthropic_event = st.fixed_dictionaries(
    {
        "type": st.sampled_from(["content_block_start", "content_block_delta"]),
        "index": st.integers(0, 1) | anything,
        "content_block": shaped(type=kinds, id=names, name=names, input=anything),
        "delta": shaped(text=texts, thinking=texts, partial_json=texts),
    }
)
anthropic_stream = st.lists(anthropic_event, max_size=4).map(
    lambda events: stream(*events, {"type": "message_stop"})
)
replies = (
    st.tuples(st.sampled_from(["openai:m", "anthropic:m", "local", "openai:responses", "ollama:m"]), scripted)
    | st.tuples(st.just("openai:m"), openai_stream)
    | st.tuples(st.just("anthropic:m"), anthropic_stream)
)
PROPERTY = settings(
    max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@PROPERTY
@given(steps=st.lists(st.tuples(replies, st.integers(0, 4), st.booleans()), min_size=1, max_size=3))
def test_whatever_models_return_the_history_stays_valid_for_every_provider(talk_to, server, steps):
    def model(name):
        api = "responses" if name == "openai:responses" else None
        conversation = talk_to(name, actions="auto" if name == "local" else "native", api=api)
        conversation.request = replace(conversation.request, turns=turns)
        return conversation

    turns = (UserMessage("Go."),)
    for (name, sent), withheld, must_call in steps:
        speaker = model(name)
        reply = speaker.step(sent, tools=speaker.tools[withheld:], must_call=must_call)
        reply = reply.but(adaptations=())  # they go to the job's log, and not to the journal
        assert Reply.model_validate(msgpack.unpackb(msgpack.packb(reply.model_dump()))) == reply
        assert Reply.model_validate_json(reply.model_dump_json()) == reply
        turns = speaker.request.turns
    for name, check in (
        ("openai:m", lambda body: check_openai(body, exact=False)),
        ("anthropic:m", check_anthropic),
        ("openai:responses", check_responses),
        ("ollama:m", check_ollama),
    ):
        listener = model(name)
        listener.ask(say("ok"))
        check(listener.sent)
        assert server.requests[-1].step == len(steps)
        assert estimate_tokens(listener.request) >= len(server.requests[-1].raw) / 4


@settings(PROPERTY, max_examples=60)
@given(events=st.lists(shaped(type=texts, choices=anything, error=anything, message=anything), max_size=2))
def test_any_stream_gives_a_reply_or_a_model_error(either, events):
    try:
        assert either.ask(stream(*map(json.dumps, events), "[DONE]")).calls == ()
    except ModelError as error:
        assert str(error).isprintable()
