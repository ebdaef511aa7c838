"""Enforces the rules of today's providers in front of a script, with errors in their own wording."""

import hashlib
import json

from support.model_server import Raw, http_error
from support.sdk_checks import CHECKS

STALE = (
    "messages.1.content.0: Invalid `signature` in `thinking` block."
    " The block is bound to a different conversation."
)
USE_RESPONSES = (
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions."
    " To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


class StrictProvider:
    """Every reply thinks first. `refusals` has the message of each request that broke a rule."""

    def __init__(self, respond):
        self._respond = respond
        self.refusals = []

    def __call__(self, request):
        CHECKS[request.protocol](request.body)
        if fault := _schema_fault(request) or getattr(self, f"_{request.protocol}")(request):
            self.refusals.append(fault)
            return http_error(400, fault)
        reply = self._respond(request)
        if isinstance(reply, Raw):
            return reply
        signature = _signature(request.body, len(request.messages))
        return reply.but(thinking="Let me think.", signature=signature)

    def _anthropic(self, request):
        body = request.body
        if body.get("tool_choice", {}).get("type") in ("any", "tool"):
            return 'tool_choice: type "tool" and "any" are not supported for this model.'
        if "temperature" in body:
            return "`temperature` is deprecated for this model."
        if request.raw.count(b'"cache_control"') > 4:
            return "A maximum of 4 blocks with cache_control may be provided."
        for place, message in enumerate(body["messages"]):
            signatures = [block["signature"] for block in message["content"] if block["type"] == "thinking"]
            if any(signature != _signature(body, place) for signature in signatures):
                return STALE
        return None

    def _openai(self, request):
        return USE_RESPONSES if request.tools else None

    def _responses(self, request):
        body = request.body
        if body.get("store") is not False or "previous_response_id" in body:
            return "This organization has zero data retention, so nothing can be stored."
        if "temperature" in body:
            return "Unsupported parameter: 'temperature' is not supported with this model."
        reasoning = [item for item in body["input"] if item["type"] == "reasoning"]
        if any(len(item.get("encrypted_content", "")) != 64 for item in reasoning):
            return "invalid_encrypted_content: The encrypted content could not be verified."
        if len(reasoning) < request.step:
            return "Item of type 'function_call' was provided without its required 'reasoning' item."
        return None

    def _ollama(self, request):
        if request.body.get("truncate") is not False:
            return "The oldest messages would be dropped without a word."
        if len(request.raw) // 4 > request.body["options"].get("num_ctx", 4096):
            return "the input length exceeds the context length"
        return None


def _signature(body, messages):
    """Binds thinking to the system prompt, the tools and the messages before it. Cache marks may move."""
    before = [body.get("system"), body.get("tools"), body.get("messages", [])[:messages]]
    unmarked = json.dumps(before).replace(', "cache_control": {"type": "ephemeral"}', "")
    return hashlib.sha256(unmarked.encode()).hexdigest()


def _schema_fault(request):
    for tool in request.body.get("tools", ()):
        schema = tool.get("input_schema") or tool.get("function", tool)["parameters"]
        if schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
            return (
                "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not'"
                " at the top level."
            )
        for part in _objects_in(schema):
            if part.get("type") == "array" and "items" not in part:
                return "array schema missing items."
            if "exclusiveMinimum" in part:
                return 'Unknown name "exclusiveMinimum": Cannot find field.'
    return None


def _objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects_in(inner)
