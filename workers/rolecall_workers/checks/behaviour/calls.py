"""Makes the calls to try, by varying the arguments that the tests gave. Nothing here does I/O."""

import ast
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

MAX_FUNCTIONS = 20
SEEDS_FOR_A_FUNCTION = 20
VARIATIONS_FOR_A_FUNCTION = 40
LONGEST_CALL = 1000


@dataclass(frozen=True, order=True)
class Call:
    """A call of a module's function, such as `median([3, 1, 2])`. Its arguments are literals."""

    path: str
    module: str
    source: str
    is_asked_for: bool = False
    """True if a test that is new, or that failed before, makes this very call."""

    @property
    def function(self) -> str:
        return self.source.partition("(")[0]

    @property
    def import_root(self) -> str:
        folder = self.path.removesuffix(".py").removesuffix("/__init__")
        return folder.removesuffix(self.module.replace(".", "/")) or "."


def with_variations(seeds: Iterable[Call]) -> list[Call]:
    """Returns the seeds and their variations, which depend on nothing but the seeds."""
    by_function: dict[tuple[str, str], dict[str, Call]] = defaultdict(dict)
    for seed in sorted(seeds, key=lambda call: (not call.is_asked_for, len(call.source), call)):
        if len(seed.source) <= LONGEST_CALL and _arguments(seed.source) is not None:
            by_function[seed.path, seed.function].setdefault(seed.source, seed)
    calls = []
    for seen in list(by_function.values())[:MAX_FUNCTIONS]:
        own = list(seen.values())[:SEEDS_FOR_A_FUNCTION]
        sources = dict.fromkeys(_variations([seed.source for seed in own]))
        new = [source for source in sources if source not in seen][:VARIATIONS_FOR_A_FUNCTION]
        calls += [*own, *(replace(own[0], source=source, is_asked_for=False) for source in new)]
    return calls


def _arguments(source: str) -> dict[int | str, Any] | None:
    """Returns the arguments by their position or name, or None if this is no call with literals."""
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        call = ast.parse(source, mode="eval").body
        if (
            isinstance(call, ast.Call)
            and isinstance(call.func, ast.Name)
            and all(k.arg for k in call.keywords)
        ):
            nodes: dict[int | str, ast.expr] = dict(enumerate(call.args))
            nodes |= {str(each.arg): each.value for each in call.keywords}
            return {place: ast.literal_eval(node) for place, node in nodes.items()}
    return None


def _variations(sources: list[str]) -> Iterator[str]:
    """Yields first what chance might miss: each argument as empty or zero, and in reverse."""
    first = _arguments(sources[0]) or {}
    for place, value in (item for item in first.items() if not _is_record(item[1])):
        backwards = [value[::-1]] if isinstance(value, list | tuple | str) else []
        yield from (_source(sources[0], first, {place: edge}) for edge in (type(value)(), *backwards))
    chance = random.Random(sources[0])
    for source in chance.choices(sources, k=3 * VARIATIONS_FOR_A_FUNCTION):
        old, changes = _arguments(source) or {}, dict[int | str, Any]()
        for place in chance.choices(list(old), k=chance.randint(1, 3)) if old else ():
            changes[place] = _varied(changes.get(place, old[place]), chance)
        yield _source(source, old, changes)


def _source(seed: str, old: dict[int | str, Any], changes: dict[int | str, Any]) -> str:
    new = old | changes | _lengths(old, old | changes)
    written = (
        _written(value) if isinstance(place, int) else f"{place}={_written(value)}"
        for place, value in new.items()
    )
    return f"{seed.partition('(')[0]}({', '.join(written)})"


def _lengths(old: dict[int | str, Any], new: dict[int | str, Any]) -> dict[int | str, int]:
    """An argument that gave another's length must go on doing so."""
    return {
        place: len(new[other])
        for place, number in old.items()
        for other, sized in old.items()
        if type(number) is int and isinstance(sized, Sized) and len(sized) == number > 1
    }


def _written(value: Any) -> str:
    if isinstance(value, set) and value:  # its order would depend on this process's hashes
        return "{" + ", ".join(sorted(map(repr, value))) + "}"
    return repr(value)


def _is_record(value: Any) -> bool:
    """A short tuple is taken for a point or a pair, which has a fixed length."""
    return isinstance(value, tuple) and len(value) <= 3


def _varied(value: Any, chance: random.Random) -> Any:
    """Returns a value of the same type, near enough to be one that the function should accept."""
    match value:
        case bool():
            return not value
        case int() | float():
            near = (value + 1, value - 1, value + 2, value + 3, value * 2, value // 2, chance.randint(1, 12))
            return type(value)(chance.choice(near))
        case str():
            separator = " " if " " in value and chance.random() < 0.5 else ""
            pieces = value.split(separator) if separator else list(value)
            return separator.join(_rearranged(pieces or ["a"], chance))
        case list() | tuple() if value and (_is_record(value) or chance.random() < 0.5):
            place = chance.randrange(len(value))
            return type(value)([*value[:place], _varied(value[place], chance), *value[place + 1 :]])
        case list() | tuple() if value:
            return type(value)(_rearranged(value, chance))
        case set() if value:
            return set(_rearranged(sorted(value, key=repr), chance)) or value
        case dict() if value:
            key = chance.choice(list(value))
            return dict(_rearranged((value | {key: _varied(value[key], chance)}).items(), chance))
    return value


def _rearranged(items: Collection[Any], chance: random.Random) -> list[Any]:
    old, place = list(items), chance.randrange(len(items))
    ways = (
        chance.sample(old, len(old)),
        old[::-1],
        old[:place] + old[place + 1 :],
        [*old[:place], chance.choice(old), *old[place:]],
        [*old, chance.choice(old)],
        old[:place],
    )
    return chance.choice(ways)
