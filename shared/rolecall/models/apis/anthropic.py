"""Anthropic's Messages API, with prompt caching."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from rolecall.models.apis import CACHED, Constraint, Target
from rolecall.models.calls import DraftCall
from rolecall.models.events import Broken
from rolecall.models.failures import Complaint
from rolecall.models.history import in_original_order, or_nothing, turns_to_send
from rolecall.models.interface import Observation, Reply, Request, Tokens, UserMessage
from rolecall.models.quirks import Quirk
from rolecall.models.replies import Draft
from rolecall.models.wire import Json, as_count, as_object, as_objects, as_text, joined

NAME = "Anthropic's Messages API"
VERSION = "2023-06-01"
CACHE_LOOKBACK = 20
"""From a cache mark, the server looks this many blocks back for what an earlier request wrote."""
_CUT_OFF = ("max_tokens", "model_context_window_exceeded")
_STREAMED_FIELDS = ("text", "thinking", "signature", "partial_json")


def path(base_path: str) -> str:
    return base_path.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"


def headers(key: str | None) -> dict[str, str]:
    return {"anthropic-version": VERSION} | ({"x-api-key": key} if key else {})


def body(request: Request, target: Target, constraint: Constraint | None) -> Json:
    quirks, settings = target.quirks, target.settings
    cached = {} if Quirk.NO_CACHE_CONTROL in quirks else CACHED
    fields: Json = {"model": target.model, "stream": Quirk.NO_STREAM not in quirks}
    if settings.effort:
        fields["output_config"] = {"effort": settings.effort}
    if request.tools:
        fields["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    system = constraint.asked_for_in(request.system) if constraint else request.system
    if system.strip():  # its mark covers the tools too, and is shared by all of a role's tasks
        fields["system"] = [{"type": "text", "text": system, **cached}]
    fields["messages"] = messages = _messages(request, target)
    messages[-1]["content"][-1] |= cached
    if len(messages) > 2 and sum(len(message["content"]) for message in messages[-2:]) >= CACHE_LOOKBACK:
        messages[-3]["content"][-1] |= cached
    fields["max_tokens"] = request.reply_limit
    if request.temperature is not None:
        fields["temperature"] = request.temperature
    # Current Claude models refuse a forced call, and older ones skip their thinking for it. Our prompts
    # ask for the call in words, except those for a guided model.
    if request.tools and request.must_call and settings.guided and Quirk.NO_TOOL_CHOICE not in quirks:
        fields["tool_choice"] = {"type": "any"}
    return fields


def _messages(request: Request, target: Target) -> list[Json]:
    messages: list[Json] = []
    for turn in turns_to_send(request):
        if isinstance(turn, Reply):
            messages.append({"role": "assistant", "content": _assistant_blocks(turn, target)})
            continue
        if not messages or messages[-1]["role"] != "user":
            messages.append({"role": "user", "content": []})
        messages[-1]["content"].append(_user_block(turn))
        for image in turn.images if isinstance(turn, UserMessage) else ():
            source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
            messages[-1]["content"].append({"type": "image", "source": source})
    return messages


def _user_block(turn: UserMessage | Observation) -> Json:
    text = or_nothing(turn.text)
    if isinstance(turn, UserMessage):
        return {"type": "text", "text": text}
    return {"type": "tool_result", "tool_use_id": turn.call.id, "content": text, "is_error": turn.failed}


def _assistant_blocks(reply: Reply, target: Target) -> list[Json]:
    texts = (
        [{"type": "text", "text": or_nothing(reply.text)}] if reply.text.strip() or not reply.calls else []
    )
    calls: list[Json] = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in reply.calls
    ]
    layout = as_objects((reply.echo or {}).get("blocks")) if reply.model == target.name else []
    return in_original_order(layout, {"text": texts, "tool_use": calls})


@dataclass
class _Block:
    start: Json
    pieces: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def text_of(self, name: str) -> str:
        return joined([as_text(self.start.get(name)), *self.pieces[name]])


def read(events: Iterator[Json]) -> Draft:
    blocks: list[_Block] = []
    at_index: dict[int, _Block] = {}
    usage: dict[str, int] = {}
    reason, ended = "", False
    refusal: Json = {}
    for event in events:
        kind, delta, index = event.get("type"), as_object(event.get("delta")), as_count(event.get("index"))
        if kind == "error" or event.get("error"):
            raise Complaint(200, event)
        # A server that does not stream sends the message whole.
        message = event if kind == "message" else as_object(event.get("message"))
        blocks += map(_Block, as_objects(message.get("content")))
        if kind == "content_block_start" or (kind == "content_block_delta" and index not in at_index):
            at_index[index] = _Block(as_object(event.get("content_block")) or {"type": "text"})
            blocks.append(at_index[index])
        if kind == "content_block_delta":
            for name in delta.keys() & _STREAMED_FIELDS:
                at_index[index].pieces[name].append(as_text(delta[name]))
        counts = as_object(event.get("usage") or message.get("usage"))
        usage |= {name: count for name, value in counts.items() if (count := as_count(value))}
        reason = as_text(delta.get("stop_reason") or message.get("stop_reason")) or reason
        refusal = as_object(delta.get("stop_details") or message.get("stop_details")) or refusal
        ended = ended or kind in ("message", "message_stop")
    if not (ended or reason):
        raise Broken("ended before it was complete")
    draft = _draft(blocks, reason, _tokens(usage))
    draft.refusal = ": ".join(
        filter(None, (as_text(refusal.get(name)) for name in ("category", "explanation")))
    )
    return draft


def _draft(blocks: list[_Block], reason: str, tokens: Tokens) -> Draft:
    draft = Draft(tokens=tokens)
    draft.ending = "cut_off" if reason in _CUT_OFF else "refused" if reason == "refusal" else "complete"
    layout: list[Json] = []
    for block in blocks:
        kind = block.start.get("type")
        if kind == "text":
            draft.text += block.text_of("text")
            layout.append({"type": kind})
        elif kind == "tool_use":
            arguments = block.text_of("partial_json") or block.start.get("input")
            draft.calls.append(DraftCall(as_text(block.start.get("name")), arguments, block.start.get("id")))
            layout.append({"type": kind})
        elif kind == "redacted_thinking":
            layout.append({"type": kind, "data": block.text_of("data")})
        elif kind == "thinking":
            thinking, signature = block.text_of("thinking"), block.text_of("signature")
            draft.thinking += thinking
            # Compatible servers sign nothing. Anthropic's own thought lacks a signature only if cut short.
            if signature or draft.ending == "complete":
                layout.append({"type": kind, "thinking": thinking, "signature": signature})
    if any("thinking" in block["type"] for block in layout):
        draft.echo = {"blocks": layout}
    return draft


def _tokens(usage: dict[str, int]) -> Tokens:
    read, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
    return Tokens(
        input=usage.get("input_tokens", 0) + read + written,
        output=usage.get("output_tokens", 0),
        cache_read=read,
        cache_write=written,
    )
