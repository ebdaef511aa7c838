"""The forms in which a model without tool calls is asked for an action, and how each is read."""

import re
from collections.abc import Sequence
from typing import Any, Protocol

from rolecall.models.apis import Constraint
from rolecall.models.calls import DraftCall, arguments_of
from rolecall.models.history import reply_as_text
from rolecall.models.interface import Reply, Request, ToolSpec
from rolecall.models.wire import Json, as_object, as_text, to_json

# Lines, none of which starts another fence.
_ANY_CODE = r'("`"? "`"? ([^`\n] [^\n]*)? "\n")+'
_TOOL_NAME = re.compile(r'"tool"\s*:\s*"([\w.-]+)"')
_CODE_BLOCK = re.compile(r"```[^\n]*\n(.*\n)```", re.S)


class Form(Protocol):
    instructions: str
    constraint: Constraint | None
    """None where nothing is left for a model to decide."""

    def show(self, reply: Reply) -> str:
        """An earlier reply, written as this one should be: a small model copies what it sees."""
        ...

    def read(self, text: str) -> tuple[str, DraftCall | None]:
        """The words and the call in a reply. A reply in another form is all words."""
        ...


def form_for(request: Request, llama_cpp: bool) -> Form:
    if not request.must_call or len(request.tools) > 1:
        return Choice(request.tools, may_answer=not request.must_call, thinks=not llama_cpp)
    return (CodeBlock if llama_cpp and code_argument(request) else Arguments)(request.tools[0])


def code_argument(request: Request) -> str | None:
    """Returns the argument's name if all that a request leaves to the model is a piece of code."""
    if not request.must_call or len(request.tools) != 1:
        return None
    free = Arguments(request.tools[0]).free
    if len(free) != 1:
        return None
    [(name, schema)] = free.items()
    return name if schema.get("type") == "string" and (name == "content" or "grammar" in schema) else None


class Choice:
    """{"tool": ..., "arguments": ...} for one of several tools."""

    def __init__(self, tools: Sequence[ToolSpec], may_answer: bool, thinks: bool) -> None:
        self._may_answer, self._thinks = may_answer, thinks
        thought = {"thought": {"type": "string"}} if thinks else {}
        options = []
        definitions: Json = {}
        for tool in tools:
            # References are read from the root, where two tools may have a definition of one name.
            parameters = _with_prefixed_references(tool.parameters, f"{tool.name}-")
            definitions |= {f"{tool.name}-{name}": part for name, part in parameters.pop("$defs", {}).items()}
            options.append(_object(thought | {"tool": {"const": tool.name}, "arguments": parameters}))
        if may_answer:
            options.append(_object({"answer": {"type": "string"}}))
        schema = {"type": "object", "anyOf": options} | ({"$defs": definitions} if definitions else {})
        self.constraint: Constraint | None = Constraint(schema=schema)
        shape = '{"thought": "...", ' if thinks else "{"
        lines = [f'Reply with one JSON object: {shape}"tool": NAME, "arguments": {{...}}}}. The tools:']
        lines += (f"- {tool.name}{_signature(tool, in_full=thinks)}: {tool.description}" for tool in tools)
        lines += ['To give your final answer instead: {"answer": "..."}'] if may_answer else []
        self.instructions = "\n".join(lines)

    def show(self, reply: Reply) -> str:
        if len(reply.calls) == 1:
            thought = {"thought": reply.text} if self._thinks else {}
            return to_json(thought | {"tool": reply.calls[0].name, "arguments": reply.calls[0].arguments})
        if self._may_answer and reply.text and not reply.calls and reply.ending == "complete":
            return to_json({"answer": reply.text})
        return reply_as_text(reply)

    def read(self, text: str) -> tuple[str, DraftCall | None]:
        try:
            action = arguments_of(text)
        except ValueError:
            broken = text.startswith("{") and _TOOL_NAME.search(text)
            return ("", DraftCall(broken[1], text)) if broken else (text, None)
        if as_text(action.get("tool")) and action.keys() <= {"thought", "tool", "arguments"}:
            return as_text(action.get("thought")), DraftCall(action["tool"], action.get("arguments"))
        if isinstance(action.get("answer"), str) and action.keys() <= {"thought", "answer"}:
            return action["answer"], None
        return text, None


class Arguments:
    """Just the arguments of the one tool that must be called, less those that can have only one value."""

    instructions = ""

    def __init__(self, tool: ToolSpec) -> None:
        self._name = tool.name
        properties = as_object(tool.parameters.get("properties"))
        self._properties = {name: as_object(schema) for name, schema in properties.items()}
        self._fixed = {
            name: values[0]
            for name, schema in self._properties.items()
            if len(values := [schema["const"]] if "const" in schema else schema.get("enum", [])) == 1
        }
        self.free: Json = {
            name: schema for name, schema in self._properties.items() if name not in self._fixed
        }
        required = [name for name in self.free if name in tool.parameters.get("required", ())]
        schema = tool.parameters | {
            "properties": self.free,
            "required": required,
            "additionalProperties": False,
        }
        in_words = f"Reply with only a JSON object that fits this schema:\n{to_json(schema)}"
        self.constraint = Constraint(schema=schema, in_words=in_words) if self.free else None

    def show(self, reply: Reply) -> str:
        if [call.name for call in reply.calls] != [self._name]:
            return reply_as_text(reply)
        return self._written(reply.calls[0].arguments)

    def read(self, text: str) -> tuple[str, DraftCall | None]:
        try:
            arguments = arguments_of(text)
        except ValueError:
            return ("", DraftCall(self._name, text)) if text.startswith("{") else (text, None)
        if (self.free and not text) or (arguments and not arguments.keys() & self._properties.keys()):
            return text, None
        return "", DraftCall(self._name, self._fixed | arguments | self._fixed)

    def _written(self, arguments: Json) -> str:
        return to_json({name: value for name, value in arguments.items() if name not in self._fixed})


class CodeBlock(Arguments):
    """A file's content as a fenced block: small models write better code outside JSON strings."""

    def __init__(self, tool: ToolSpec) -> None:
        super().__init__(tool)
        # The argument's schema may give the block's inside as a GBNF expression.
        [(self._argument, schema)] = self.free.items()
        inside = schema.get("grammar", _ANY_CODE)
        self.constraint = Constraint(grammar=rf'root ::= "```" [a-z+#]{{0,12}} "\n" {inside} "```"')

    def read(self, text: str) -> tuple[str, DraftCall | None]:
        if block := _CODE_BLOCK.fullmatch(text):
            return "", DraftCall(self._name, self._fixed | {self._argument: block[1]})
        return text, None

    def _written(self, arguments: Json) -> str:
        content = as_text(arguments.get(self._argument)).removesuffix("\n")
        return f"```\n{content}\n```"


def _object(properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _signature(tool: ToolSpec, in_full: bool) -> str:
    if in_full:
        return f" {to_json(tool.parameters)}"
    return f"({', '.join(as_object(tool.parameters.get('properties')))})"


def _with_prefixed_references(schema: Any, prefix: str) -> Any:
    if isinstance(schema, list):
        return [_with_prefixed_references(item, prefix) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {name: _with_prefixed_references(value, prefix) for name, value in schema.items()}
    if isinstance(copy.get("$ref"), str):
        copy["$ref"] = copy["$ref"].replace("#/$defs/", f"#/$defs/{prefix}", 1)
    return copy
