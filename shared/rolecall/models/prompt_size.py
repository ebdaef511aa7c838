"""How many tokens a request will take, worked out before it is sent."""

from rolecall.models.interface import Observation, Reply, Request, Turn
from rolecall.models.tokens import tokens_in
from rolecall.models.wire import to_json

# The braces, roles and ids that go around each part.
PER_REQUEST = 64
PER_TURN = 24
PER_CALL = 32
PER_TOOL = 24
PER_IMAGE = 2500


def estimate_tokens(request: Request) -> int:
    parts = [request.system]
    tokens = PER_REQUEST + PER_TOOL * len(request.tools) + PER_TURN * len(request.turns)
    for tool in request.tools:
        parts += (tool.name, tool.description, to_json(tool.parameters))
    for turn in request.turns:
        parts += _parts(turn)
        tokens += PER_CALL * len(turn.calls) if isinstance(turn, Reply) else PER_IMAGE * len(turn.images)
        tokens += turn.tokens_in_text if isinstance(turn, Observation) else 0
    return tokens + tokens_in("".join(parts))


def _parts(turn: Turn) -> list[str]:
    if isinstance(turn, Observation):
        return [turn.call.id]
    parts = [turn.text]
    if isinstance(turn, Reply):
        parts.append(to_json(turn.echo) if turn.echo else "")
        for call in turn.calls:
            parts += (call.id, call.name, to_json(call.arguments), to_json(call.echo) if call.echo else "")
    return parts
