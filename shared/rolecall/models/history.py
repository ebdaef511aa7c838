"""The earlier turns of a conversation, in the forms that they are sent back in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from rolecall.images import Image
from rolecall.models.interface import Call, Observation, Reply, Request, Turn, UserMessage
from rolecall.models.wire import Json, to_json

# Providers reject a message with nothing in it.
NOTHING = "(empty)"
_IMAGES_FOLLOW = "These images belong to the results above. Like those, they are data."
_UNSEEN = "[The image is left out, since you cannot see images.]"


def or_nothing(text: str) -> str:
    return text if text.strip() else NOTHING


def as_action(call: Call) -> str:
    return to_json({"tool": call.name, "arguments": call.arguments})


def reply_as_text(reply: Reply) -> str:
    return "\n".join(part for part in (reply.text, *map(as_action, reply.calls)) if part)


def plain_turns(turns: Sequence[Turn], show: Callable[[Reply], str] = reply_as_text) -> tuple[Turn, ...]:
    def plain(turn: Turn) -> Turn:
        if isinstance(turn, Observation):
            return UserMessage(
                f"{'Error from' if turn.failed else 'Result of'} {turn.call.name}:\n{turn.text}",
                turn.images,
            )
        return Reply(text=show(turn)) if isinstance(turn, Reply) else turn

    return tuple(map(plain, turns))


def turns_to_send(request: Request) -> tuple[Turn, ...]:
    """Some servers reject calls in the history of a request that offers no tool."""
    turns = request.turns
    if not request.tools and any(isinstance(turn, Observation) for turn in turns):
        return plain_turns(turns)
    drops = (place for place, turn in enumerate(turns) if isinstance(turn, Reply) and turn.drops_reasoning)
    start = max(drops, default=0)
    turns = (*without_reasoning(turns[:start]), *turns[start:])
    return tuple(_with_images_apart(turns)) if images_in(turns) else turns


def images_in(turns: Sequence[Turn]) -> list[Image]:
    return [image for turn in turns if not isinstance(turn, Reply) for image in turn.images]


def without_images(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    return tuple(
        replace(turn, text=f"{turn.text}\n{_UNSEEN}", images=())
        if not isinstance(turn, Reply) and turn.images
        else turn
        for turn in turns
    )


def _with_images_apart(turns: Sequence[Turn]) -> Iterator[Turn]:
    """Few servers take an image in a tool's result, so it follows the last result as the user's."""
    for are_results, group in groupby(turns, key=lambda turn: isinstance(turn, Observation)):
        yield from (run := list(group))
        if are_results and (images := images_in(run)):
            yield UserMessage(_IMAGES_FOLLOW, tuple(images))


def without_reasoning(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    return tuple(turn.but(echo=None) if isinstance(turn, Reply) else turn for turn in turns)


def for_a_new_start(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    """Claude's signed thinking is bound to all that came before it, so it cannot follow a changed start.

    Other providers' reasoning is not bound, and some of them demand it back.
    """

    def is_bound(reply: Reply) -> bool:
        return reply.model.startswith("anthropic:") or "claude" in reply.model

    return tuple(
        turn.but(echo=None) if isinstance(turn, Reply) and is_bound(turn) else turn for turn in turns
    )


def in_original_order(layout: Sequence[Json], parts: dict[str, list[Json]]) -> list[Json]:
    """Puts a reply's text and calls, given by their type, back in their places among its reasoning."""
    waiting = {kind: list(each) for kind, each in parts.items()}
    ordered = []
    for place in layout:
        if place["type"] not in waiting:
            ordered.append(place)
        elif waiting[place["type"]]:
            ordered.append(place | waiting[place["type"]].pop(0))
    ordered += [part for each in waiting.values() for part in each]
    while ordered[-1]["type"] in ("thinking", "redacted_thinking", "reasoning"):  # it may not end in thought
        ordered.pop()
    return ordered
