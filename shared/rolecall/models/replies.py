"""From what a model sent to a Reply that is safe to store, and to send back to any provider."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from rolecall.models.calls import DraftCall, arguments_of, tool_named, unfenced
from rolecall.models.interface import Call, Reply, Request, Tokens
from rolecall.models.wire import Json, as_text, joined, storable
from rolecall.models.written_calls import calls_written_in
from rolecall.text import one_line, printable

MAX_CALLS = 64
CALLS_IN_TEXT = "writes calls into its text, so they are read from there"

_VALID_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_OPENING_THOUGHT = re.compile(r"\s*<(think|thinking|thought|reasoning)>(.*?)(?:</\1>|\Z)", re.S | re.I)
# Some chat templates write the opening tag themselves, so the reply holds only the closing one.
_CLOSING_THOUGHT = re.compile(r"^</think>|</think>$", re.M)
_NOT_RUN = {
    "cut_off": "Your reply was cut off at the length limit, so this call was not run. Send it again, "
    "shorter: write a long file in several parts.",
    "refused": "The provider withheld part of your reply, so this call was not run.",
}


@dataclass
class Draft:
    """A reply as it arrived. Nothing in it is checked yet."""

    text: str = ""
    thinking: str = ""
    calls: list[DraftCall] = field(default_factory=list)
    ending: Literal["complete", "cut_off", "refused"] = "complete"
    tokens: Tokens = field(default_factory=Tokens)
    echo: Json | None = None
    refusal: str = ""
    drops_reasoning: bool = False
    adaptations: list[str] = field(default_factory=list)

    def written(self) -> str:
        return "".join([self.text, self.thinking, *(call.written() for call in self.calls)])


def finished(draft: Draft, request: Request, model: str) -> Reply:
    thought, text = split_thinking(draft.text)
    thinking = "\n".join(part for part in (draft.thinking.strip(), thought) if part)
    calls = draft.calls
    if not calls and draft.ending == "complete":
        if request.tools and text:
            text, calls = calls_written_in(text, request)
        elif request.tools:
            calls = calls_written_in(thinking, request)[1]
        text = unfenced(text, languages=("", "json", "markdown", "md", "text"))
    return Reply(
        text=joined((text,)),
        thinking=joined((thinking,)),
        # With no tool on offer nobody answers a call, and a call without an answer spoils the history.
        calls=_checked(calls, request, _NOT_RUN.get(draft.ending)) if request.tools else (),
        ending=draft.ending,
        tokens=draft.tokens,
        model=model,
        echo=_echo(draft.echo),
        refusal=one_line(printable(draft.refusal), 400),
        drops_reasoning=draft.drops_reasoning,
        adaptations=(*draft.adaptations, *([CALLS_IN_TEXT] if calls and not draft.calls else [])),
    )


def split_thinking(text: str) -> tuple[str, str]:
    """The thoughts in tags at the start of the text, and the rest."""
    thoughts, position = [], 0
    while found := _OPENING_THOUGHT.match(text, position):
        thoughts.append(found[2].strip())
        position = found.end()
    if not thoughts and (found := _CLOSING_THOUGHT.search(text)):
        before = text[: found.start()]
        if not any(sign in before for sign in ("<think>", "<parameter")) and before.count("```") % 2 == 0:
            thoughts, position = [before.strip()], found.end()
    return "\n".join(thoughts), text[position:].strip()


def _checked(drafts: Sequence[DraftCall], request: Request, problem: str | None) -> tuple[Call, ...]:
    taken = {call.id for turn in request.turns if isinstance(turn, Reply) for call in turn.calls}
    calls = []
    for position, draft in enumerate(drafts[: MAX_CALLS + 1]):
        if position == MAX_CALLS:
            problem = f"A reply may hold {MAX_CALLS} calls. This one and those after it were not run."
        calls.append(_call(draft, _unused_id(as_text(draft.id), taken), request, problem or draft.problem))
    return tuple(calls)


def _call(draft: DraftCall, call_id: str, request: Request, problem: str | None) -> Call:
    tool = tool_named(draft.name, request.tools)
    name = tool.name if tool else re.sub(r"[^A-Za-z0-9_-]", "_", draft.name[:64]) or "unnamed"
    arguments: Json = {}
    if not problem:
        try:
            arguments = arguments_of(draft.arguments)
        except ValueError as error:
            problem = joined((f"The arguments of {name} {error}. Send the call again with one JSON object.",))
        if not tool:
            wrong = f"There is no tool named '{one_line(printable(draft.name), 80)}'"
            offered = ", ".join(tool.name for tool in request.tools)
            problem = f"{wrong if draft.name else 'The call names no tool'}. You can call: {offered}."
    return Call(id=call_id, name=name, arguments=arguments, problem=problem, echo=_echo(draft.echo))


def _unused_id(given: str, taken: set[str]) -> str:
    """The server's own id where it will do, since signed reasoning may refer to it."""
    call_id = given if _VALID_ID.fullmatch(given) else None
    while call_id is None or call_id in taken:
        call_id = "c" + secrets.token_hex(4)  # nine letters and digits, the one form that Mistral takes
    taken.add(call_id)
    return call_id


def _echo(fields: Json | None) -> Json | None:
    try:
        return storable(fields) or None
    except ValueError:
        return None
