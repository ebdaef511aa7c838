"""How a model acts: by native tool calls, or by schema-constrained text where the server has none."""

from dataclasses import replace

from rolecall.model_names import is_local
from rolecall.models.calls import DraftCall, unfenced
from rolecall.models.chat import Chat, ToolsRefused
from rolecall.models.forms import code_argument, form_for
from rolecall.models.history import plain_turns
from rolecall.models.interface import Call, Profile, Reply, Request, Stop, Tokens, ToolSpec
from rolecall.models.replies import Draft, finished, split_thinking
from rolecall.models.wire import as_object, as_text, to_json

# Characters for a token, at the most. Tools take more, since some servers rewrite them tersely.
SPARSEST_TEXT = 5.5
SPARSEST_TOOLS = 8
AS_TEXT = "makes no native tool calls, so its actions are asked for as JSON in text"


class ActingModel:
    def __init__(self, chat: Chat, actions: str) -> None:
        self._chat = chat
        self._llama_cpp = is_local(chat.name)
        self._by_schema = actions == "schema" or (actions == "auto" and self._llama_cpp)
        # One native call settles it: a server that has made one does not ignore tools.
        self._in_doubt = actions == "auto" and not self._by_schema
        self._tries_native = not self._by_schema
        # Ollama refuses tools that it cannot pass on, and may leave cached tokens out of its count.
        self._may_drop_tools = not chat.name.startswith("ollama:")

    def profile(self, stop: Stop) -> Profile:
        return self._chat.profile(stop)

    def complete(self, request: Request, stop: Stop) -> Reply:
        reply = self._acted(request, stop)
        if name := code_argument(request):
            return reply.but(calls=tuple(_without_fence(call, name) for call in reply.calls))
        return reply

    def _acted(self, request: Request, stop: Stop) -> Reply:
        if not request.tools:
            return finished(self._chat.ask(request, stop), request, self._chat.name)
        if request.must_call and not self._llama_cpp:
            request = replace(request, tools=tuple(map(_without_grammars, request.tools)))
        if self._by_schema or (self._in_doubt and _demands_go_unheard(request)):
            return self._constrained(request, stop)
        try:
            draft = self._chat.ask(request, stop)
        except ToolsRefused:
            reply = self._constrained(request, stop)
            self._by_schema = True
            return reply
        reply = finished(draft, request, self._chat.name)
        if draft.calls:
            self._in_doubt = False
        elif self._in_doubt and self._may_drop_tools and _tools_were_dropped(request, reply):
            return self._asked_again(request, reply, stop)
        return reply

    def _asked_again(self, request: Request, blind: Reply, stop: Stop) -> Reply:
        """The first answer was given without sight of the tools, so it must not end the task."""
        self._by_schema = True
        left = request.reply_limit - blind.tokens.output
        if left <= 0:
            return blind
        reply = self._constrained(replace(request, max_tokens=left), stop)
        first, second = blind.tokens, reply.tokens
        both = Tokens(
            input=first.input + second.input,
            output=first.output + second.output,
            cache_read=first.cache_read + second.cache_read,
            cache_write=first.cache_write + second.cache_write,
            estimated=second.estimated,
        )
        return reply.but(tokens=both)

    def _constrained(self, request: Request, stop: Stop) -> Reply:
        request = replace(
            request, tools=tuple(tool for tool in request.tools if request.only in (None, tool.name))
        )
        form = form_for(request, self._llama_cpp)
        plain = replace(
            request,
            system=f"{request.system}\n\n{form.instructions}".strip(),
            turns=plain_turns(request.turns, form.show),
            tools=(),
            must_call=False,
        )
        draft = self._chat.ask(plain, stop, form.constraint) if form.constraint else Draft()
        draft.adaptations += [AS_TEXT] if self._tries_native and not draft.calls else []
        if draft.calls and self._in_doubt:
            self._by_schema = self._in_doubt = False
        if not draft.calls and draft.ending == "complete":
            thought, text = split_thinking(draft.text)
            draft.text, call = form.read(text)
            draft.thinking += thought
            draft.calls = [call] if call else []
        elif not draft.calls and draft.ending == "cut_off" and request.must_call and len(request.tools) == 1:
            draft.text, draft.calls = "", [DraftCall(request.tools[0].name)]
        return finished(draft, request, self._chat.name)


def _without_fence(call: Call, name: str) -> Call:
    """Asked for code, a small model opens a Markdown fence even inside JSON, and may not close it."""
    closed = as_text(call.arguments.get(name)).strip().removesuffix("\n```") + "\n```"
    code = unfenced(closed)
    return call if code == closed else call.but(arguments=call.arguments | {name: f"{code}\n"})


def _without_grammars(tool: ToolSpec) -> ToolSpec:
    """Removes `grammar`, our own keyword for the local model. Another model would only be misled by it."""
    plain = {
        name: {key: value for key, value in schema.items() if key != "grammar"}
        for name, schema in as_object(tool.parameters.get("properties")).items()
        if "grammar" in as_object(schema)
    }
    if not plain:
        return tool
    return replace(tool, parameters=tool.parameters | {"properties": tool.parameters["properties"] | plain})


def _tools_were_dropped(request: Request, reply: Reply) -> bool:
    """Whether the server counted a prompt that is long enough for the text, but not for the tools too."""
    if reply.calls or reply.ending == "refused" or reply.tokens.estimated:
        return False
    text = request.system + "".join(turn.text for turn in request.turns)
    least_for_text = len(text) / SPARSEST_TEXT
    least_for_tools = sum(len(to_json(vars(tool))) for tool in request.tools) / SPARSEST_TOOLS
    return least_for_text <= reply.tokens.input < least_for_text + least_for_tools


def _demands_go_unheard(request: Request) -> bool:
    """Whether a call is owed after two replies of plain text. It may be a whim, so it isn't remembered."""
    if not request.must_call:
        return False
    latest = [turn for turn in request.turns if isinstance(turn, Reply)][-2:]
    return len(latest) == 2 and all(one.text and one.ending == "complete" and not one.calls for one in latest)
