"""Checks of a request's body against the official SDKs' types, and of the order of its messages."""

import json
import re
from collections.abc import Iterator

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from ollama import Options
from ollama._types import ChatRequest
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

OPENAI = TypeAdapter(CompletionCreateParamsStreaming)
RESPONSES = TypeAdapter(ResponseCreateParamsStreaming)
ANTHROPIC = TypeAdapter(MessageCreateParamsStreaming)
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def settled(value):
    """The SDKs' lists are Iterables, which pydantic checks only as they are read."""
    if isinstance(value, dict):
        return {key: settled(item) for key, item in value.items()}
    return [settled(item) for item in value] if isinstance(value, list | Iterator) else value


def check_openai(body, exact=True):
    known = settled(OPENAI.validate_python(body))
    assert known == body or not exact, "a field is unknown to the SDK"
    owed, seen = [], set()
    for message in body["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == owed.pop(0)
        else:
            assert not owed
        assert message.get("tool_calls") or isinstance(message["content"], list) or message["content"].strip()
        for made in message.get("tool_calls", []):
            assert "tools" in body
            assert isinstance(json.loads(made["function"]["arguments"], parse_constant=pytest.fail), dict)
            assert NAME.fullmatch(made["function"]["name"])
            assert 0 < len(made["id"]) <= 40
            assert made["id"] not in seen
            seen.add(made["id"])
            owed.append(made["id"])
    assert not owed


def check_anthropic(body):
    assert settled(ANTHROPIC.validate_python(body)) == body
    owed, seen = [], []
    for position, message in enumerate(body["messages"]):
        blocks = message["content"]
        assert message["role"] == ("user", "assistant")[position % 2]
        assert "thinking" not in blocks[-1]["type"]
        assert [block.get("tool_use_id") for block in blocks[: len(owed)]] == owed
        assert sum(block["type"] == "tool_result" for block in blocks) == len(owed)
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        uses = [block for block in blocks if block["type"] == "tool_use"]
        assert all(
            "tools" in body and NAME.fullmatch(use["id"]) and NAME.fullmatch(use["name"]) for use in uses
        )
        owed = [use["id"] for use in uses]
        seen += owed
    assert not owed
    assert len(seen) == len(set(seen))


def check_responses(body):
    assert settled(RESPONSES.validate_python(body)) == body
    items, owed = body["input"], []
    for item, following in zip(items, [*items[1:], {"type": None}], strict=True):
        if item["type"] == "function_call":
            assert "tools" in body and NAME.fullmatch(item["name"])
            assert isinstance(json.loads(item["arguments"]), dict)
            owed.append(item["call_id"])
        elif item["type"] == "function_call_output":
            assert item["call_id"] == owed.pop(0)
        elif item["type"] == "reasoning":
            assert following.get("id"), "reasoning came without the item that followed it"
        elif item["role"] == "user":
            assert not owed
    assert not owed


def check_ollama(body):
    """The Python SDK lacks `truncate`, `shift` and call ids, which are in the server's api/types.go."""
    ChatRequest.model_validate(body)
    assert body.keys() - ChatRequest.model_fields.keys() <= {"truncate", "shift"}
    assert body["options"].keys() <= Options.model_fields.keys()
    made = [call["id"] for message in body["messages"] for call in message.get("tool_calls", ())]
    assert made == [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]


CHECKS = {
    "openai": check_openai,
    "anthropic": check_anthropic,
    "responses": check_responses,
    "ollama": check_ollama,
}
