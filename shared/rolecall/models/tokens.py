"""Token counts without a tokenizer. They lean high, since budget is reserved by them."""

from rolecall.models.interface import Observation, Reply, Request, Turn
from rolecall.models.wire import to_json

# The braces, roles and ids that go around each part.
PER_REQUEST = 64
PER_TURN = 24
PER_CALL = 32
PER_TOOL = 24
PER_IMAGE = 2500

_DIGITS = b"0123456789"
_ESCAPED = b'"\\\n\r\t'
_CONTROL = bytes(byte for byte in range(32) if byte not in _ESCAPED)
# What each byte of UTF-8 adds to the cost of a letter: a little, or a token's worth.
_EXTRA = bytes(
    2 if byte in _CONTROL else 1 if byte in _DIGITS + _ESCAPED or byte >= 0xE0 else 0 for byte in range(256)
)


def estimate_tokens(request: Request) -> int:
    """The size of the prompt."""
    parts = [request.system]
    overhead = PER_REQUEST + PER_TOOL * len(request.tools) + PER_TURN * len(request.turns)
    for tool in request.tools:
        parts += (tool.name, tool.description, to_json(tool.parameters))
    for turn in request.turns:
        parts += _parts(turn)
        overhead += PER_CALL * len(turn.calls) if isinstance(turn, Reply) else PER_IMAGE * len(turn.images)
    return overhead + tokens_in("".join(parts))


def tokens_in(text: str) -> int:
    """A letter counts 0.28, a digit or a character that JSON escapes 0.56, and a Chinese character 1.12."""
    raw = text.encode(errors="replace")
    extra = raw.translate(_EXTRA)
    return -(-(len(raw) + extra.count(1) + 5 * extra.count(2)) * 28 // 100)


def _parts(turn: Turn) -> list[str]:
    if isinstance(turn, Observation):
        return [turn.text, turn.call.id]
    parts = [turn.text]
    if isinstance(turn, Reply):
        parts.append(to_json(turn.echo) if turn.echo else "")
        for call in turn.calls:
            parts += (call.id, call.name, to_json(call.arguments), to_json(call.echo) if call.echo else "")
    return parts
