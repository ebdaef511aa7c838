"""A scripted model on loopback that speaks OpenAI's two APIs, Anthropic's and Ollama's.

with ModelServer() as server:
    server.respond = lambda request: say("Done.") if request.step else call("read_file", path="a.py")
"""

import itertools
import json
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import unquote, urlsplit

from support.servers import Handler, ServerThread

_item_numbers = itertools.count(1)


@dataclass(frozen=True)
class Received:
    """One request. Header names are in lower case; `port` tells its connection from others."""

    path: str
    headers: dict
    raw: bytes = field(repr=False)
    body: dict
    port: int

    @property
    def job(self):
        return self._attribution("job")

    @property
    def task(self):
        return self._attribution("task")

    @property
    def role(self):
        return self._attribution("role")

    @property
    def protocol(self):
        ends = {"messages": "anthropic", "responses": "responses", "chat": "ollama"}
        return ends.get(urlsplit(self.path).path.rpartition("/")[2], "openai")

    @property
    def messages(self):
        return self.body["input" if self.protocol == "responses" else "messages"]

    @property
    def step(self):
        """Counts the model's replies in the history. In the Responses API one may be several items."""
        is_models = [
            message.get("role") == "assistant" or message.get("type") in ("reasoning", "function_call")
            for message in self.messages
        ]
        if self.protocol != "responses":
            return sum(is_models)
        return sum(key for key, _ in itertools.groupby(is_models))

    @property
    def reply_limit(self):
        limits = self.body | self.body.get("options", {})
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
        return next(limits[name] for name in names if name in limits)

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def text(self):
        """The system prompt and every message's text, tool results included."""
        contents = [
            self.body.get("system") or self.body.get("instructions"),
            *map(_content_of, self.messages),
        ]
        return "\n".join(filter(None, map(_text_of, contents)))

    @property
    def last(self):
        return _text_of(_content_of(self.messages[-1]))

    def _attribution(self, name):
        value = self.headers.get(f"x-rolecall-{name}")
        return value and unquote(value)


@dataclass(frozen=True)
class Scripted:
    """A reply in whichever protocol was spoken. `+` joins two into one.

    A call is (name, arguments, id); arguments that are a string are sent as they are. `usage` is
    (input, output), or False for none. The `signature` stands for the thinking, signed or encrypted.
    """

    text: str = ""
    calls: tuple = ()
    thinking: str = ""
    ending: str = "complete"
    usage: tuple | bool = True
    signature: str = "signed"

    def __add__(self, other):
        return replace(
            other,
            text=self.text + other.text,
            calls=self.calls + other.calls,
            thinking=self.thinking + other.thinking,
        )

    def but(self, **changes):
        return replace(self, **changes)


@dataclass(frozen=True)
class Raw:
    """Bytes as they are. `chunks` may be a generator that blocks; a None among them hangs up."""

    chunks: Iterable
    status: int = 200
    headers: dict = field(default_factory=dict)


def say(text):
    return Scripted(text=text)


def call(tool, /, **arguments):
    return Scripted(calls=((tool, arguments, None),))


def raw_call(tool, arguments, call_id=None):
    return Scripted(calls=((tool, arguments, call_id),))


def cut_off(reply):
    return reply.but(ending="cut_off")


def refusal(text=""):
    return Scripted(text=text, ending="refused")


def http_error(status, body="", headers=None):
    """A string becomes the message of a JSON error; bytes and other JSON values are sent as they are."""
    body = {"error": {"message": body}} if isinstance(body, str) else body
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Raw([content], status, {"content-type": "application/json"} | (headers or {}))


def document(body):
    """A 200 reply that is not streamed."""
    return http_error(200, body)


def stream(*events):
    return Raw([b"".join(map(event, events))], headers={"content-type": "text/event-stream"})


def deltas(*parts, finish_reason="stop", usage=None):
    """An OpenAI stream of exactly these deltas."""
    choices = [{"index": 0, "delta": part, "finish_reason": None} for part in parts]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish_reason})
    chunks = [{"choices": [choice]} for choice in choices] + (
        [{"choices": [], "usage": usage}] if usage else []
    )
    head = {"id": "scripted", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    return stream(*(head | chunk for chunk in chunks), "[DONE]")


def hang_up():
    """Closes the connection with no answer at all."""
    return Raw([], status=0)


def event(data):
    name = f"event: {data['type']}\n" if isinstance(data, dict) and "type" in data else ""
    return f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()


def no_judgement(request):
    return say("No opinion.")


class ModelServer(ServerThread):
    def __init__(self, respond=None, tls=None, host="127.0.0.1"):
        super().__init__(_Handler, tls, host)
        self.url += "/v1"
        self.respond = respond or (lambda request: say("Done."))
        # A job's judgements of memory and of its findings are kept apart, as the first may outlast its test.
        self.judge, self.judgements = no_judgement, []
        self.requests, self.errors, self.connections = [], [], set()
        self.earlier_jobs = set()
        self.shown = {"model_info": {"general.architecture": "llama", "llama.context_length": 131_072}}
        self._call_numbers = itertools.count(1)

    def __exit__(self, *_):
        super().__exit__()
        for connection in self.connections.copy():
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def answer(self, request):
        if request.path.endswith("/api/show"):
            return self.shown if isinstance(self.shown, Raw) else document(self.shown)
        if request.job in self.earlier_jobs:
            return http_error(400, "The test that submitted this job has ended.")
        is_judgement = (request.task or "").startswith("_curate") or (request.task or "").endswith("/support")
        (self.judgements if is_judgement else self.requests).append(request)
        try:
            reply = (self.judge if is_judgement else self.respond)(request)
            return reply if isinstance(reply, Raw) else self._rendered(reply, request)
        except BaseException as error:  # pytest's own failures are no Exceptions
            self.errors.append(error)
            return http_error(400, f"The script failed: {error!r}")

    def _rendered(self, reply, request):
        calls = [
            (name, _written(arguments), f"call_{next(self._call_numbers)}" if call_id is None else call_id)
            for name, arguments, call_id in reply.calls
        ]
        length = len(reply.text + reply.thinking) + sum(len(name + arguments) for name, arguments, _ in calls)
        usage = (len(request.raw) // 4, max(1, length // 4)) if reply.usage is True else reply.usage
        render = {
            "openai": _as_openai,
            "anthropic": _as_anthropic,
            "responses": _as_responses,
            "ollama": _as_ollama,
        }
        return render[request.protocol](reply, calls, usage)


def _as_openai(reply, calls, usage):
    parts = [{"role": "assistant"}]
    parts += ({"reasoning_content": half} for half in _halves(reply.thinking))
    parts += ({"content": half} for half in _halves(reply.text))
    for index, (name, arguments, call_id) in enumerate(calls):
        start = {
            "index": index,
            "id": call_id,
            "type": "function",
            "function": {"name": name, "arguments": ""},
        }
        rest = [{"index": index, "function": {"arguments": half}} for half in _halves(arguments)]
        parts += ({"tool_calls": [piece]} for piece in [start, *rest])
    reasons = {
        "complete": "tool_calls" if calls else "stop",
        "cut_off": "length",
        "refused": "content_filter",
    }
    counts = usage and {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return deltas(*parts, finish_reason=reasons[reply.ending], usage=counts)


def _as_anthropic(reply, calls, usage):
    blocks = []
    if reply.thinking:
        pieces = [{"type": "thinking_delta", "thinking": half} for half in _halves(reply.thinking)]
        pieces.append({"type": "signature_delta", "signature": reply.signature})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, pieces))
    if reply.text and reply.ending != "refused":
        blocks.append(
            (
                {"type": "text", "text": ""},
                [{"type": "text_delta", "text": half} for half in _halves(reply.text)],
            )
        )
    for name, arguments, call_id in calls:
        pieces = [{"type": "input_json_delta", "partial_json": half} for half in _halves(arguments)]
        blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, pieces))
    message = {"id": "scripted", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    message |= {"usage": {"input_tokens": usage[0], "output_tokens": 1}} if usage else {}
    events = [{"type": "message_start", "message": message}]
    for index, (start, pieces) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += ({"type": "content_block_delta", "index": index, "delta": piece} for piece in pieces)
        events.append({"type": "content_block_stop", "index": index})
    reasons = {"complete": "tool_use" if calls else "end_turn", "cut_off": "max_tokens", "refused": "refusal"}
    end = {"type": "message_delta", "delta": {"stop_reason": reasons[reply.ending]}}
    if reply.ending == "refused":
        end["delta"]["stop_details"] = {"type": "refusal", "category": "cyber", "explanation": reply.text}
    end |= {"usage": {"output_tokens": usage[1]}} if usage else {}
    return stream(*events, end, {"type": "message_stop"})


def _as_responses(reply, calls, usage):
    number, items = next(_item_numbers), []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        items.append(
            {
                "type": "reasoning",
                "id": f"rs_{number}",
                "summary": summary,
                "encrypted_content": reply.signature,
            }
        )
    if reply.text or reply.ending == "refused":
        said = {"type": "output_text", "text": reply.text, "annotations": []}
        content = [{"type": "refusal", "refusal": reply.text or "No."} if reply.ending == "refused" else said]
        phase = "commentary" if calls else "final_answer"
        items.append(
            {
                "type": "message",
                "id": f"msg_{number}",
                "role": "assistant",
                "status": "completed",
                "phase": phase,
                "content": content,
            }
        )
    for name, arguments, call_id in calls:
        items.append(
            {
                "type": "function_call",
                "id": f"fc_{next(_item_numbers)}",
                "call_id": call_id,
                "name": name,
                "arguments": arguments,
            }
        )
    status = "incomplete" if reply.ending == "cut_off" else "completed"
    response = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 0,
        "model": "scripted",
        "status": status,
    }
    response |= {"output": items, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    response |= {"incomplete_details": {"reason": "max_output_tokens"}} if reply.ending == "cut_off" else {}
    if usage:
        response["usage"] = {
            "input_tokens": usage[0],
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": usage[1],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sum(usage),
        }
    events = [{"type": "response.created", "response": response | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        begun = item | ({"encrypted_content": "partial"} if item["type"] == "reasoning" else {})
        events.append({"type": "response.output_item.added", "output_index": index, "item": begun})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{status}", "response": response})
    return stream(*(each | {"sequence_number": place} for place, each in enumerate(events)))


def _as_ollama(reply, calls, usage):
    parts = [{"content": "", "thinking": half} for half in _halves(reply.thinking)]
    parts += ({"content": half} for half in _halves(reply.text))
    for name, arguments, call_id in calls:
        with suppress(ValueError):
            arguments = json.loads(arguments)
        parts.append(
            {
                "content": "",
                "tool_calls": [{"id": call_id, "function": {"name": name, "arguments": arguments}}],
            }
        )
    lines = [
        {"model": "scripted", "message": {"role": "assistant", **part}, "done": False}
        for part in [*parts, {"content": ""}]
    ]
    lines[-1] |= {"done": True, "done_reason": "length" if reply.ending == "cut_off" else "stop"}
    lines[-1] |= {"prompt_eval_count": usage[0], "eval_count": usage[1]} if usage else {}
    return Raw(
        [json.dumps(line).encode() + b"\n" for line in lines],
        headers={"content-type": "application/x-ndjson"},
    )


def _content_of(message):
    return message.get("content") or message.get("output")


def _written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _text_of(content):
    if isinstance(content, list):
        return "\n".join(
            filter(None, (block.get("text") or _text_of(block.get("content")) for block in content))
        )
    return content or ""


class _Handler(Handler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self):
        length = int(self.headers["content-length"])
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionAbortedError
        request = Received(self.path, self.lower_headers, raw, json.loads(raw), self.client_address[1])
        reply = self.server.answer(request)
        if not reply.status:
            raise ConnectionAbortedError
        self.begin(reply.status, reply.headers | {"transfer-encoding": "chunked"})
        for chunk in reply.chunks:
            if chunk is None:
                raise ConnectionAbortedError
            if chunk:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
