"""The text of a reply that is still arriving, from the events of any of the APIs."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from rolecall.models.replies import split_thinking
from rolecall.models.wire import Json, as_object, as_objects, as_text, joined
from rolecall.protocol.streams import FINISH, shown_text

_LONGEST_TAG = len("<reasoning>")


class PartialReply:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._finish: list[str] = []
        self._tool = ""

    def add(self, event: Json) -> None:
        kind, delta = as_text(event.get("type")), event.get("delta")
        if kind in ("content_block_start", "response.output_item.added"):
            self._tool = as_text(as_object(event.get("content_block") or event.get("item")).get("name"))
        elif kind == "content_block_delta":
            self._add(as_object(delta).get("text"), as_object(delta).get("partial_json"))
        elif kind == "response.output_text.delta":
            self._add(text=delta)
        elif kind == "response.function_call_arguments.delta":
            self._add(arguments=delta)
        elif not kind:  # OpenAI's chat completions, or Ollama
            choices = as_objects(event.get("choices"))
            message = as_object(choices[0].get("delta") if choices else event.get("message"))
            self._add(text=message.get("content"))
            for function in (
                as_object(call.get("function")) for call in as_objects(message.get("tool_calls"))
            ):
                self._tool = as_text(function.get("name")) or self._tool
                self._add(arguments=function.get("arguments"))

    def shown(self) -> str:
        """Leaves out thoughts, and the JSON in which a model without tool calls writes its action."""
        text = split_thinking(joined(self._text).rstrip("\N{REPLACEMENT CHARACTER}"))[1]
        if text.startswith("{"):
            action = _object_in(text)
            arguments = as_object(action.get("arguments")) if action.get("tool") == FINISH else action
            return shown_text(
                as_text(action.get("thought") or action.get("answer")).strip(), arguments.get("summary")
            )
        if text.startswith("<") and len(text) < _LONGEST_TAG:
            return ""
        return shown_text(text, _object_in(joined(self._finish)).get("summary"))

    def _add(self, text: Any = None, arguments: Any = None) -> None:
        self._text.append(as_text(text))
        if self._tool == FINISH:
            self._finish.append(as_text(arguments))


def _object_in(start: str) -> Json:
    with suppress(ValueError):
        return as_object(from_json(start, allow_partial="trailing-strings"))
    return {}
