"""The user's own tools: any typed Python function, named as `package.module:function`."""

import asyncio
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from rolecall.config import ToolSettings
from rolecall.errors import InputError
from rolecall.handover import Handover
from rolecall.models.interface import Stop
from rolecall_workers.tools.tool import Tool, described
from rolecall_workers.workspace import Workspace

_threads = ThreadPoolExecutor(sys.maxsize, "tool")
"""It starts a thread only when none is idle."""


def users_tool(reference: str, settings: ToolSettings, folder: Path | None = None) -> Tool:
    """`folder` is the settings file's. It is searched last, so that nothing in it hides a library."""
    if folder and str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        function = pkgutil.resolve_name(reference)
        spec, parse = described(function)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load the tool {reference}: {type(error).__name__}: {error}") from None
    if not re.fullmatch(r"[A-Za-z0-9_]{1,64}", spec.name):
        raise InputError(
            f"Rename the tool {reference}: providers accept up to 64 ASCII letters, digits or _."
        )

    def run(workspace: Workspace, arguments: dict[str, Any]) -> str:
        values, seconds = parse(arguments), settings.timeout
        result = _within(seconds, workspace.attempt.stop, lambda: _awaited(function(**values), seconds))
        workspace.attempt.check_stop()
        return result if isinstance(result, str) else to_json(result, fallback=str).decode()

    return Tool(spec, run, settings.safe_to_repeat)


def _awaited(result: Any, seconds: float) -> Any:
    """A coroutine that overruns is cancelled, just after its caller has given it up."""
    return asyncio.run(asyncio.wait_for(result, seconds + 0.1)) if inspect.iscoroutine(result) else result


def _within(seconds: float, stop: Stop, function: Callable[[], Any]) -> Any:
    """Python cannot kill a thread, so one that overruns is left behind and its result ignored."""
    outcome = Handover()

    def call() -> None:
        try:
            outcome.give([function()])
        except BaseException as error:
            outcome.give(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    _threads.submit(call)
    with stop.aborting(lambda: outcome.give([None])):
        return outcome.take(seconds)[0]
