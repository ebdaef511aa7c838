"""OpenAI's chat completions, as it and the many compatible servers speak them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rolecall.models.apis import CACHED, Constraint, Target, bearer
from rolecall.models.calls import UNREADABLE, DraftCall
from rolecall.models.events import DONE, Broken
from rolecall.models.failures import Complaint
from rolecall.models.history import or_nothing, turns_to_send
from rolecall.models.interface import Call, Observation, Reply, Request, Tokens, UserMessage
from rolecall.models.quirks import Quirk
from rolecall.models.replies import Draft
from rolecall.models.wire import Json, as_count, as_object, as_objects, as_text, from_json, joined, to_json

NAME = "OpenAI's chat completions"
_REASONING_TEXTS = ("reasoning_content", "reasoning")
_CUT_OFF = ("length", "max_tokens", "model_length")
_WITHHELD = ("content_filter", "safety", "recitation", "prohibited_content", "refusal", "sensitive")
_FAILED = ("error", "abort", "insufficient_system_resource", "network_error")
# Google's documented stand-in, for calls that another model made.
_NO_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}

headers = bearer


def path(base_path: str) -> str:
    return base_path.removesuffix("/chat/completions").removesuffix("/responses") + "/chat/completions"


def body(request: Request, target: Target, constraint: Constraint | None) -> Json:
    quirks, system = target.quirks, request.system
    fields: Json = {"model": target.model}
    if Quirk.NO_STREAM not in quirks:
        fields["stream"] = True
        if Quirk.NO_STREAM_OPTIONS not in quirks:
            fields["stream_options"] = {"include_usage": True}
    if target.settings.effort:
        fields["reasoning_effort"] = target.settings.effort
    if request.tools:
        fields["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    if constraint and constraint.grammar:
        fields["grammar"] = constraint.grammar
    elif constraint and constraint.schema and Quirk.NO_JSON_SCHEMA not in quirks:
        schema = {"name": "action", "schema": constraint.schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif constraint and constraint.schema:
        system = constraint.asked_for_in(system)
        if Quirk.NO_JSON_MODE not in quirks:
            fields["response_format"] = {"type": "json_object"}
    fields["messages"] = _messages(system, request, target)
    # OpenAI's newer models refuse max_tokens. Other servers may ignore the newer name, and overspend.
    newer = target.host.endswith((".openai.com", ".openai.azure.com")) != (Quirk.OTHER_LIMIT_NAME in quirks)
    fields["max_completion_tokens" if newer else "max_tokens"] = request.reply_limit
    if request.temperature is not None:
        fields["temperature"] = request.temperature
    if request.tools and request.must_call and Quirk.NO_TOOL_CHOICE not in quirks:
        named = {"type": "function", "function": {"name": request.only}}
        fields["tool_choice"] = named if request.only else "required"
    return fields


def _messages(system: str, request: Request, target: Target) -> list[Json]:
    first_role = "user" if Quirk.NO_SYSTEM_ROLE in target.quirks else "system"
    messages: list[Json] = [{"role": first_role, "content": system}] if system.strip() else []
    # Many chat templates demand that the two sides take turns.
    joinable = ("user", "tool") if Quirk.NO_USER_AFTER_TOOL in target.quirks else ("user",)
    images: dict[int, list[Json]] = defaultdict(list)
    for turn in turns_to_send(request):
        if isinstance(turn, Reply):
            messages.append(_assistant(turn, target))
        elif isinstance(turn, Observation):
            call_id = _call_id(turn.call, target)
            messages.append({"role": "tool", "tool_call_id": call_id, "content": or_nothing(turn.text)})
        elif messages and messages[-1]["role"] in joinable:
            messages[-1]["content"] += f"\n\n{turn.text}"
        else:
            messages.append({"role": "user", "content": or_nothing(turn.text)})
        if isinstance(turn, UserMessage) and turn.images:
            images[len(messages) - 1] += (
                {"type": "image_url", "image_url": {"url": each.url}} for each in turn.images
            )
    if "claude" in target.model and Quirk.NO_CACHE_CONTROL not in target.quirks:
        _mark_for_caching(messages)
    for place, parts in images.items():
        text = messages[place]["content"]
        messages[place]["content"] = [
            *([{"type": "text", "text": text}] if isinstance(text, str) else text),
            *parts,
        ]
    return messages


def _mark_for_caching(messages: list[Json]) -> None:
    """Behind a gateway such as OpenRouter, Claude still caches only what is marked."""
    for message in messages:
        if message["role"] != "assistant":
            mark = CACHED if message is messages[0] or message is messages[-1] else {}
            message["content"] = [{"type": "text", "text": message["content"], **mark}]


def _assistant(reply: Reply, target: Target) -> Json:
    own = reply.model == target.name
    message: Json = {
        "role": "assistant",
        "content": reply.text or None if reply.calls else or_nothing(reply.text),
    }
    if own and reply.echo:
        refused = _REASONING_TEXTS if Quirk.NO_REASONING in target.quirks else ()
        message |= {name: value for name, value in reply.echo.items() if name not in refused}
    if Quirk.NEEDS_REASONING in target.quirks:
        message.setdefault("reasoning_content", " ")
    if reply.calls:
        message["tool_calls"] = calls = [
            {
                "id": _call_id(call, target),
                "type": "function",
                "function": {"name": call.name, "arguments": to_json(call.arguments)},
                **(call.echo if own and call.echo else {}),
            }
            for call in reply.calls
        ]
        if Quirk.NEEDS_SIGNATURE in target.quirks:
            calls[0] = _NO_SIGNATURE | calls[0]
    return message


def _call_id(call: Call, target: Target) -> str:
    return (
        hashlib.sha256(call.id.encode()).hexdigest()[:9] if Quirk.SHORT_CALL_IDS in target.quirks else call.id
    )


def read(events: Iterator[Json]) -> Draft:
    message, reason, ended = _Message(), "", False
    usage: Json = {}
    for event in events:
        if event.get("error") or event.get("object") == "error":
            raise Complaint(200, event)
        usage = as_object(event.get("usage") or as_object(event.get("x_groq")).get("usage")) or usage
        ended = ended or event is DONE
        for choice in as_objects(event.get("choices"))[:1]:
            if choice.get("error"):
                raise Complaint(200, choice)
            if "delta" in choice:
                message.add(as_object(choice["delta"]), whole=False)
            else:
                message.add(as_object(choice.get("message")), whole=True)
            ended = ended or ("delta" not in choice and "message" in choice)
            reason = as_text(choice.get("finish_reason")).lower() or reason
        if "choices" not in event and "code" in event and (event.get("message") or event.get("msg")):
            raise Complaint(200, event)
    if "malformed_function_call" in reason:  # Gemini
        return Draft(calls=[DraftCall(problem=UNREADABLE)], tokens=_tokens(usage))
    if reason in _FAILED:
        raise Broken(f"was given up by the server ({reason})")
    if not (ended or reason):
        raise Broken("ended before it was complete")
    return message.draft(reason, _tokens(usage))


def _tokens(usage: Json) -> Tokens:
    prompt, details = as_count(usage.get("prompt_tokens")), as_object(usage.get("prompt_tokens_details"))
    read = min(prompt, as_count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")))
    # Gemini and Grok count thinking, which is paid for, only in the total.
    beyond_prompt = as_count(usage.get("total_tokens")) - prompt if prompt else 0
    return Tokens(
        input=prompt,
        output=max(as_count(usage.get("completion_tokens")), beyond_prompt),
        cache_read=read,
        cache_write=min(prompt - read, as_count(details.get("cache_write_tokens"))),
    )


@dataclass
class _CallSoFar:
    call: DraftCall = field(default_factory=DraftCall)
    pieces: list[str] = field(default_factory=list)

    def is_followed_by(self, call_id: Any, name: str, arguments: Any) -> bool:
        """Whether a delta starts another call. Some servers give all calls one index, or none."""
        if not (name and self.call.name):
            return False
        if call_id and self.call.id and call_id != self.call.id:
            return name != self.call.name or self._is_whole()
        if name != self.call.name:
            return self._is_whole()
        return (isinstance(arguments, dict) or as_text(arguments).startswith("{")) and self._is_whole()

    def _is_whole(self) -> bool:
        if self.call.arguments is not None:
            return True
        if not (self.pieces and self.pieces[-1].rstrip().endswith("}")):
            return False
        try:
            from_json("".join(self.pieces))
        except ValueError:
            return False
        return True


class _Message:
    """An assistant message, put together from its deltas."""

    def __init__(self) -> None:
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._details: list[Json] = []
        self._echo: Json = {}
        self._calls: list[_CallSoFar] = []
        self._at_index: dict[int | None, _CallSoFar] = {}

    def add(self, delta: Json, whole: bool) -> None:
        for name in ("content", "refusal", *_REASONING_TEXTS):
            if isinstance(delta.get(name), str):
                self._texts[name].append(delta[name])
        for part in as_objects(delta.get("content")):
            self._texts["content"].append(as_text(part.get("text")))
            self._texts["refusal"].append(as_text(part.get("refusal")))
            self._texts["thinking"] += (
                as_text(inner.get("text")) for inner in as_objects(part.get("thinking"))
            )
        for detail in as_objects(delta.get("reasoning_details")):
            self._add_detail(detail, whole)
        if delta.get("extra_content"):
            self._echo["extra_content"] = delta["extra_content"]
        for call in as_objects(delta.get("tool_calls") or delta.get("function_call") or None):
            self._add_call(call, whole)

    def _add_detail(self, detail: Json, whole: bool) -> None:
        """OpenRouter streams a block of reasoning in pieces, and wants it back whole."""
        last = self._details[-1] if self._details else {}
        part = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(as_text(detail.get("type")))
        same_block = all(last.get(name) == detail.get(name) for name in ("type", "index"))
        if part and same_block and not whole and not last.get("signature"):
            text = as_text(last.get(part)) + as_text(detail.get(part))
            last |= {name: value for name, value in detail.items() if value} | {part: text}
        else:
            self._details.append(detail)

    def _add_call(self, delta: Json, whole: bool) -> None:
        function = as_object(delta.get("function")) or delta
        index = delta["index"] if isinstance(delta.get("index"), int) else None
        name, arguments = as_text(function.get("name")), function.get("arguments")
        so_far = self._at_index.get(index)
        if whole or so_far is None or so_far.is_followed_by(delta.get("id"), name, arguments):
            so_far = self._at_index[index] = _CallSoFar()
            self._calls.append(so_far)
        call = so_far.call
        call.id = call.id or delta.get("id")
        call.name += name if name != call.name else ""
        if not isinstance(arguments, str):
            call.arguments = call.arguments if arguments is None else arguments
        elif arguments:
            so_far.pieces.append(arguments)
        if delta.get("extra_content"):
            call.echo = {"extra_content": delta["extra_content"]}

    def draft(self, reason: str, tokens: Tokens) -> Draft:
        texts = defaultdict(str, {name: joined(pieces) for name, pieces in self._texts.items()})
        for so_far in self._calls:
            if so_far.pieces:
                so_far.call.arguments = joined(so_far.pieces)
        echo = self._echo | {name: texts[name] for name in _REASONING_TEXTS if name in texts}
        if self._details:
            echo["reasoning_details"] = self._details
        withheld = texts["refusal"] or reason.startswith(_WITHHELD)
        return Draft(
            text=texts["content"],
            refusal=texts["refusal"] or (reason if withheld else ""),
            thinking=texts["reasoning_content"] or texts["reasoning"] or texts["thinking"],
            calls=[so_far.call for so_far in self._calls],
            ending="cut_off" if reason in _CUT_OFF else "refused" if withheld else "complete",
            tokens=tokens,
            echo=echo,
        )
