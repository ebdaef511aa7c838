"""OpenAI's Responses API. The server stores nothing, so reasoning travels with the history, encrypted."""

import re
from collections.abc import Iterator

from rolecall.models.apis import Constraint, Target, bearer
from rolecall.models.calls import DraftCall
from rolecall.models.events import Broken
from rolecall.models.failures import Complaint
from rolecall.models.history import in_original_order, or_nothing, turns_to_send
from rolecall.models.interface import Observation, Reply, Request, Tokens
from rolecall.models.quirks import Quirk
from rolecall.models.replies import Draft
from rolecall.models.wire import Json, as_count, as_object, as_objects, as_text, to_json

NAME = "OpenAI's Responses API"
LEAST_OUTPUT_TOKENS = 16
_ECHOED_FIELDS = {
    "reasoning": ("type", "id", "summary", "content", "encrypted_content"),
    "message": ("type", "id", "role", "status", "phase", "content"),
    "function_call": ("type", "id"),
}

headers = bearer


def path(base_path: str) -> str:
    """Azure's older addresses name a deployment, which this API takes as the model instead."""
    return re.sub(r"(/deployments/[^/]+)?(/chat/completions|/responses)?$", "", base_path) + "/responses"


def body(request: Request, target: Target, constraint: Constraint | None) -> Json:
    quirks, system = target.quirks, request.system
    fields: Json = {"model": target.model, "store": False, "stream": Quirk.NO_STREAM not in quirks}
    if Quirk.NO_ENCRYPTED_REASONING not in quirks:
        fields["include"] = ["reasoning.encrypted_content"]
    if target.settings.effort:
        fields["reasoning"] = {"effort": target.settings.effort}
    if request.tools:
        # A strict schema cannot have optional arguments, and this API is strict unless told otherwise.
        fields["tools"] = [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]
    if constraint and constraint.schema:
        system = constraint.asked_for_in(system)
        if Quirk.NO_TEXT_FORMAT not in quirks:
            form = {"type": "json_schema", "name": "action", "schema": constraint.schema, "strict": False}
            fields["text"] = {"format": form}
    if system.strip():
        fields["instructions"] = system
    fields["input"] = _items(request, target)
    fields["max_output_tokens"] = max(request.reply_limit, LEAST_OUTPUT_TOKENS)
    if request.temperature is not None:
        fields["temperature"] = request.temperature
    if request.tools and request.must_call and Quirk.NO_TOOL_CHOICE not in quirks:
        fields["tool_choice"] = {"type": "function", "name": request.only} if request.only else "required"
    return fields


def _items(request: Request, target: Target) -> list[Json]:
    items: list[Json] = []
    for turn in turns_to_send(request):
        if isinstance(turn, Reply):
            items += _assistant_items(turn, target)
        elif isinstance(turn, Observation):
            output = or_nothing(turn.text)
            items.append({"type": "function_call_output", "call_id": turn.call.id, "output": output})
        elif turn.images:
            images = (
                {"type": "input_image", "image_url": each.url, "detail": "auto"} for each in turn.images
            )
            parts = [{"type": "input_text", "text": turn.text}, *images]
            items.append({"type": "message", "role": "user", "content": parts})
        else:
            items.append({"type": "message", "role": "user", "content": or_nothing(turn.text)})
    return items


def _assistant_items(reply: Reply, target: Target) -> list[Json]:
    layout = as_objects((reply.echo or {}).get("items")) if reply.model == target.name else []
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": to_json(call.arguments)}
        for call in reply.calls
    ]
    own: dict[str, list[Json]] = {}
    if not any(item["type"] == "message" for item in layout) and (reply.text.strip() or not calls):
        own["message"] = [{"type": "message", "role": "assistant", "content": or_nothing(reply.text)}]
    return in_original_order(layout, own | {"function_call": calls})


def read(events: Iterator[Json]) -> Draft:
    """Takes each item once it is done, since only then is its encrypted reasoning whole."""
    items: list[Json] = []
    response: Json = {}
    for event in events:
        kind = as_text(event.get("type"))
        if kind == "error" or event.get("error"):
            raise Complaint(200, event)
        if kind == "response.output_item.done":
            items.append(as_object(event.get("item")))
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            response = {"status": kind.removeprefix("response.")} | as_object(event.get("response"))
        elif event.get("object") == "response":  # the server did not stream
            response = event
    if response.get("error"):
        raise Complaint(200, response)
    if response.get("status") not in ("completed", "incomplete"):
        raise Broken("ended before it was complete")
    return _draft(items or as_objects(response.get("output")), response)


def _draft(items: list[Json], response: Json) -> Draft:
    draft, layout = Draft(tokens=_tokens(as_object(response.get("usage")))), []
    for item in items:
        kind, parts = as_text(item.get("type")), as_objects(item.get("content"))
        text = "".join(as_text(part.get("text")) for part in parts or as_objects(item.get("summary")))
        if kind == "message":
            draft.text = f"{draft.text}\n\n{text}".strip()
            draft.refusal += "".join(as_text(part.get("refusal")) for part in parts)
        elif kind == "function_call":
            draft.calls.append(
                DraftCall(as_text(item.get("name")), item.get("arguments"), item.get("call_id"))
            )
        elif kind == "reasoning":
            draft.thinking += text
            if not (item.get("encrypted_content") or parts):
                continue  # the server could only look it up by its id, and has stored nothing
        if fields := _ECHOED_FIELDS.get(kind):
            layout.append({name: item[name] for name in fields if item.get(name) is not None})
    reason = as_object(response.get("incomplete_details")).get("reason")
    if draft.refusal or reason == "content_filter":
        draft.ending, draft.refusal = "refused", draft.refusal or "content_filter"
    elif response["status"] == "incomplete":
        draft.ending = "cut_off"
    draft.echo = {"items": layout}
    return draft


def _tokens(usage: Json) -> Tokens:
    prompt, details = as_count(usage.get("input_tokens")), as_object(usage.get("input_tokens_details"))
    read = min(prompt, as_count(details.get("cached_tokens")))
    written = min(prompt - read, as_count(details.get("cache_write_tokens")))
    return Tokens(
        input=prompt, output=as_count(usage.get("output_tokens")), cache_read=read, cache_write=written
    )
