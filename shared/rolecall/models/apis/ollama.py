"""Ollama's own chat API. Its OpenAI-compatible one cannot set the context window."""

import re
from collections.abc import Iterator

from rolecall.models.apis import Constraint, Target, bearer
from rolecall.models.calls import DraftCall
from rolecall.models.events import Broken
from rolecall.models.failures import Complaint
from rolecall.models.history import or_nothing, turns_to_send
from rolecall.models.interface import Observation, Profile, Reply, Request, Tokens, Turn
from rolecall.models.quirks import Quirk
from rolecall.models.replies import Draft
from rolecall.models.wire import Json, as_count, as_object, as_objects, as_text

NAME = "Ollama's chat API"
DEFAULT_WINDOW = 32_768
"""Ollama sets memory aside for the whole window, so a model's full one would not load on most machines."""

_SWITCHES = {"true": True, "false": False, "none": False}

headers = bearer


def path(base_path: str) -> str:
    return f"{base_path}/api/chat"


def profile_in(shown: Json, target: Target, is_cloud: bool) -> Profile:
    """Reads the reply of /api/show. The window is the settings', else the Modelfile's, else our default."""
    details = as_object(shown.get("model_info"))
    trained = as_count(details.get(f"{details.get('general.architecture')}.context_length"))
    in_modelfile = re.search(r"^num_ctx\s+(\d+)", as_text(shown.get("parameters")), re.M)
    is_cloud = is_cloud or bool(shown.get("remote_host"))
    usual = int(in_modelfile[1]) if in_modelfile else (is_cloud and trained) or DEFAULT_WINDOW
    window = target.settings.context_window or usual
    thinks = "thinking" in str(shown.get("capabilities"))
    return Profile(
        NAME, min(window, trained or window), thinks, is_cloud, "vision" in str(shown.get("capabilities"))
    )


def body(request: Request, target: Target, constraint: Constraint | None) -> Json:
    # Left to itself, Ollama drops the oldest messages of a long prompt, and the task is the oldest.
    fields: Json = {"model": target.model, "stream": True, "truncate": False, "shift": False}
    if effort := target.settings.effort:
        fields["think"] = _SWITCHES.get(effort, effort)
    if request.tools:
        fields["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    system = constraint.asked_for_in(request.system) if constraint else request.system
    if constraint and constraint.schema and Quirk.NO_FORMAT not in target.quirks:
        fields["format"] = constraint.schema
    fields["messages"] = [{"role": "system", "content": system}] if system.strip() else []
    fields["messages"] += [_message(turn, target) for turn in turns_to_send(request)]
    fields["options"] = {"num_ctx": target.window, "num_predict": request.reply_limit}
    if request.temperature is not None:
        fields["options"]["temperature"] = request.temperature
    return fields


def _message(turn: Turn, target: Target) -> Json:
    if isinstance(turn, Observation):
        call = turn.call
        return {
            "role": "tool",
            "tool_name": call.name,
            "tool_call_id": call.id,
            "content": or_nothing(turn.text),
        }
    if not isinstance(turn, Reply):
        images = {"images": [image.base64 for image in turn.images]} if turn.images else {}
        return {"role": "user", "content": or_nothing(turn.text), **images}
    message: Json = {"role": "assistant", "content": turn.text if turn.calls else or_nothing(turn.text)}
    if turn.model == target.name and turn.echo:
        message |= turn.echo
    if turn.calls:
        message["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in turn.calls
        ]
    return message


def read(events: Iterator[Json]) -> Draft:
    messages: list[Json] = []
    last: Json = {}
    for last in events:
        if last.get("error"):
            raise Complaint(200, last)
        messages.append(as_object(last.get("message")))
    if not last.get("done"):
        raise Broken("ended before it was complete")
    thinking = "".join(as_text(message.get("thinking")) for message in messages)
    return Draft(
        text="".join(as_text(message.get("content")) for message in messages),
        thinking=thinking,
        calls=[_call(call) for message in messages for call in as_objects(message.get("tool_calls"))],
        ending="cut_off" if last.get("done_reason") == "length" else "complete",
        tokens=Tokens(input=as_count(last.get("prompt_eval_count")), output=as_count(last.get("eval_count"))),
        echo={"thinking": thinking} if thinking else None,
    )


def _call(call: Json) -> DraftCall:
    function = as_object(call.get("function"))
    return DraftCall(as_text(function.get("name")), function.get("arguments"), call.get("id"))
