"""Makes the calls in calls.json, and writes a line of JSON for each. It is copied into a sandbox.

It runs on the project's own Python, from 3.8 on. A line is null if the call shows nothing to compare.
"""

import ast
import importlib
import inspect
import itertools
import json
import math
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
CPU_SECONDS, WAITING_SECONDS = 0.3, 3
MAX_SLOW_CALLS = 5
MAX_ITEMS, MAX_CHARACTERS = 200, 2000


class TooSlow(BaseException):
    pass


def stop(*_: Any) -> None:
    raise TooSlow


def shown(value: Any) -> str:
    """Returns text that is the same for values that a test would call equal."""
    if isinstance(value, float) and math.isfinite(value):
        rounded = float(f"{value:.10g}")
        return repr(int(value) if value.is_integer() else int(rounded) if rounded.is_integer() else rounded)
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{shown(key)}: {shown(item)}" for key, item in value.items())) + "}"
    if isinstance(value, (set, frozenset)) and value:
        return "{" + ", ".join(sorted(map(shown, value))) + "}"
    if isinstance(value, (list, tuple)):
        items = ", ".join(map(shown, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def observe(function: Any, call: ast.Call) -> "dict[str, Any]":
    arguments = [ast.literal_eval(each) for each in call.args]
    keywords = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    given = inspect.signature(function).bind(*arguments, **keywords).arguments
    before = {name: repr(value) for name, value in given.items()}
    seen: "dict[str, Any]"  # noqa: UP037
    try:
        value = function(*arguments, **keywords)
        kind = "number" if type(value) in (int, float) else type(value).__name__
        if isinstance(value, Iterator):
            kind, value = "iterator", list(itertools.islice(value, MAX_ITEMS))
        seen = {"value": shown(value)[:MAX_CHARACTERS], "kind": kind}
    except (Exception, SystemExit) as error:
        seen = {"raised": type(error).__name__}
    return {**seen, "changed": [name for name, value in given.items() if repr(value) != before[name]]}


def observe_twice(root: str, module: str, source: str) -> "dict[str, Any] | None":
    """Returns None if the two differ, as when the function reads the clock or keeps a count."""
    if root not in sys.path:
        sys.path.insert(0, root)
    call = ast.parse(source, mode="eval").body
    assert isinstance(call, ast.Call)
    function = getattr(importlib.import_module(module), source.partition("(")[0])
    if inspect.iscoroutinefunction(function):
        return None
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    signal.setitimer(signal.ITIMER_REAL, WAITING_SECONDS)
    try:
        first = observe(function, call)
        return first if first == observe(function, call) else None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)


def main() -> None:
    signal.signal(signal.SIGPROF, stop)
    signal.signal(signal.SIGALRM, stop)
    sys.path[0], slow_calls = str(Path.cwd()), 0
    with (FOLDER / "seen").open("w", buffering=1) as lines:
        for root, module, source in json.loads((FOLDER / "calls.json").read_bytes()):
            try:
                seen = observe_twice(str(Path(root).absolute()), module, source)
            except TooSlow:
                seen, slow_calls = None, slow_calls + 1
            except Exception:  # this version lacks the function, or gives it other parameters
                seen = None
            lines.write(json.dumps(seen) + "\n")
            if slow_calls == MAX_SLOW_CALLS:
                return


if __name__ == "__main__":
    main()
