"""JSON as servers and models really write it: nothing is of the promised type until it is looked at."""

import json
import math
from collections.abc import Iterable
from typing import Any

import orjson

Json = dict[str, Any]

MAX_DEPTH = 48
MAX_COUNT = 10**9

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
# Not strict: a raw line break inside a string can mean only one thing.
DECODER = json.JSONDecoder(strict=False)


def to_json(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except TypeError:  # it is several times faster, but refuses a lone surrogate and a huge number
        return _ENCODER.encode(value)


def from_json(text: str) -> Any:
    """Raises only ValueError."""
    try:
        return DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def merged(base: Json, extra: Json) -> Json:
    """Returns `base` with `extra` laid over it. Objects that both have are merged in the same way."""
    return base | {
        name: merged(base[name], value) if as_object(base.get(name)) and isinstance(value, dict) else value
        for name, value in extra.items()
    }


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Json]:
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value <= MAX_COUNT else 0


def joined(pieces: Iterable[str]) -> str:
    """Mends a surrogate pair that a stream split in two, and replaces a lone half."""
    text = "".join(pieces)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def storable(value: Any, depth: int = 0) -> Any:
    """A copy that JSON and msgpack can both carry, or a ValueError that says why there is none."""
    if isinstance(value, str):
        return joined((value,))
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        return {joined((key,)): storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("NaN and Infinity are not JSON numbers")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError("a number does not fit 64 bits, so it must be written as a string")
    return value
