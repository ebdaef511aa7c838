"""A model on loopback that gives the replies which a test expects, by OpenAI's chat API."""

import json
import re
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import unquote

from pydantic import BaseModel
from pydantic_core import to_json

from rolecall.protocol.streams import FINISH
from rolecall.protocol.task_results import WRAPPED
from rolecall.text import one_line


@dataclass(frozen=True)
class ModelRequest:
    job: str
    task: str
    role: str
    text: str
    """The system prompt and every message, tools' results included."""
    last: str
    """The latest message."""
    tools: tuple[str, ...]


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: dict[str, Any]


Scripted = str | ToolCall | BaseModel | dict[str, Any] | list[Any]
Expected = Scripted | Callable[[ModelRequest], Scripted]


def call(tool: str | Callable[..., Any], /, **arguments: Any) -> ToolCall:
    """Returns a reply that calls a tool."""
    return ToolCall(tool if isinstance(tool, str) else getattr(tool, "func", tool).__name__, arguments)


class ScriptedModel:
    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        """The agents' requests so far. Side calls, such as for a summary or for memory, get no answer."""
        self._expected: list[tuple[str | None, str, deque[Expected]]] = []
        self._faults: list[str] = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def expect(self, *replies: Expected, role: str | None = None, containing: str = "") -> None:
        """Gives these replies, in order, to the requests of this `role` whose text has `containing`.

        A reply is a text, a `call`, an output to finish with, or a function of the request.
        """
        self._expected.append((role, containing, deque(replies)))

    def take_faults(self) -> list[str]:
        faults, self._faults = self._faults, []
        return faults

    def unused(self) -> list[Expected]:
        return [reply for *_, replies in self._expected for reply in replies]

    def reset(self) -> None:
        self.requests, self._expected, self._faults = [], [], []

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request: ModelRequest) -> Scripted | None:
        if "/" in request.task or request.task.startswith("_curate"):
            return ""
        with self._lock:
            self.requests.append(request)
            fitting = (
                replies
                for role, words, replies in self._expected
                if replies and role in (None, request.role) and words in request.text
            )
            reply = replies.popleft() if (replies := next(fitting, None)) else None
        try:
            if reply is not None:
                return reply(request) if callable(reply) else reply
            fault = f"its last message was: {one_line(request.last, 500)}"
        except BaseException as error:  # pytest's own failures are no Exceptions
            fault = f"the scripted function raised {error!r}"
        self._faults.append(f"Unexpected model call by the {request.role} in task {request.task}: {fault}")
        return None


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    answer: Callable[[ModelRequest], Scripted | None]


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        job, task, role = (
            unquote(self.headers.get(f"x-rolecall-{name}", "")) for name in ("job", "task", "role")
        )
        texts = [_text_of(message.get("content")) for message in body["messages"]]
        tools = tuple(tool["function"]["name"] for tool in body.get("tools", ()))
        reply = self.server.answer(ModelRequest(job, task, role, "\n".join(texts), texts[-1], tools))
        with suppress(OSError):
            self.send_response(400 if reply is None else 200)
            self.end_headers()
            if reply is None:
                self.wfile.write(b'{"error": {"message": "The test expects no such model call."}}')
                return
            for choice in (
                *({"delta": delta} for delta in _deltas(reply)),
                {"delta": {}, "finish_reason": "stop"},
            ):
                self.wfile.write(b"data: %b\n\n" % to_json({"choices": [choice]}))
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, format: str, *arguments: Any) -> None:
        """A test's output has no use for a line on each request."""


def _deltas(reply: Scripted) -> Iterator[dict[str, Any]]:
    if isinstance(reply, str):
        yield from ({"content": word} for word in re.findall(r"\s*\S+", reply))
        return
    if isinstance(reply, BaseModel):
        reply = ToolCall(FINISH, reply.model_dump(mode="json", by_alias=True))
    elif not isinstance(reply, ToolCall):
        reply = ToolCall(FINISH, reply if isinstance(reply, dict) else {WRAPPED: reply})
    function = {"name": reply.tool, "arguments": to_json(reply.arguments).decode()}
    yield {"tool_calls": [{"index": 0, "id": f"call_{secrets.token_hex(6)}", "function": function}]}


def _text_of(content: str | list[dict[str, Any]] | None) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""
