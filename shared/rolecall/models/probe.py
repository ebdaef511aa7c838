"""A trial of a model for `rolecall doctor`: it has to call a tool, and then use the result."""

import secrets
import threading
from dataclasses import replace

from rolecall.config import Settings
from rolecall.errors import InputError, Interrupted, Unreachable
from rolecall.models.actions import AS_TEXT
from rolecall.models.interface import (
    Model,
    ModelError,
    Observation,
    Outage,
    Reply,
    Request,
    Stop,
    ToolSpec,
    UserMessage,
)
from rolecall.models.prices import price_of
from rolecall.models.replies import CALLS_IN_TEXT
from rolecall.text import one_line

SECONDS = 300
REPLY_TOKENS = 4096

_PARAMETERS = {"type": "object", "properties": {"door": {"type": "string"}}, "required": ["door"]}
# A server that drops tools is known by its count of the prompt's tokens. For that the tool must outweigh the
# chat template's own markup, and there must be a system prompt, or the template adds a longer one.
_SYSTEM = "Be brief."
_DESCRIPTION = (
    "Look up the code that opens a door. Give the name of the door, such as front or back. "
    "The result is the code that opens it today, which is a number of four digits."
)
_TOOL = ToolSpec("door_code", _DESCRIPTION, _PARAMETERS)
_QUESTION = "Call door_code for the front door. Then tell me the code."


def probe(model: Model, name: str, settings: Settings) -> str:
    """Returns what was found out about the model, or raises an error that says what is wrong with it."""
    stop = Stop()
    timer = threading.Timer(SECONDS, stop.set)
    timer.start()
    try:
        limit = min(REPLY_TOKENS, model.profile(stop).reply_limit(0))
        headers = {"X-Rolecall-Job": "doctor", "X-Rolecall-Task": "doctor", "X-Rolecall-Role": "doctor"}
        request = Request(_SYSTEM, (UserMessage(_QUESTION),), (_TOOL,), max_tokens=limit, headers=headers)
        first, code = model.complete(request, stop), str(1000 + secrets.randbelow(9000))
        results = [Observation(call, call.problem or code, bool(call.problem)) for call in first.calls]
        last = (
            model.complete(replace(request, turns=(*request.turns, first, *results)), stop)
            if results
            else first
        )
        profile = model.profile(stop)
    except ModelError as error:
        raise (Unreachable if isinstance(error, Outage) else InputError)(str(error)) from None
    except Interrupted:
        raise Unreachable(f"It did not answer within {SECONDS} s. Check its server.") from None
    finally:
        timer.cancel()
    price = price_of(name, settings, profile.is_cloud)
    adaptations = dict.fromkeys([*first.adaptations, *last.adaptations])
    as_text = adaptations.keys() & {AS_TEXT, CALLS_IN_TEXT} or settings.of_model(name).actions == "schema"
    facts = [
        f"It speaks {profile.api}.",
        f"Its window is {profile.window:,} tokens."
        if profile.window
        else "Its window is unknown: set `context_window`.",
        f"Its price is ${price.input:g} in and ${price.output:g} out for a million tokens."
        if price
        else "Its price is unknown: set `price` before using --max-cost.",
        _tool_calling(first, last, code, "as JSON in text" if as_text else "natively"),
        *(f"It {adaptation}." for adaptation in adaptations),
    ]
    return " ".join(facts)


def _tool_calling(first: Reply, last: Reply, code: str, way: str) -> str:
    said = one_line(last.refusal or last.text, 80) if last.ending != "cut_off" else "cut off"
    if not first.calls:
        return f"It made no tool call when asked to ({said or 'no text'}), so it may not manage a job."
    if code not in last.text:
        said = "it made another call" if last.calls else said
        return f"It called a tool {way}, but did not go on to use the result ({said or 'no text'})."
    return f"It called a tool {way}, and used the result."
