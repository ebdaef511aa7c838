"""The user's own tools: any typed Python function, named as `package.module:function`."""

import asyncio
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from pydantic_core import to_json

from rolecall.config import Settings
from rolecall.errors import InputError, Interrupted
from rolecall.images import is_image
from rolecall.models.interface import Stop
from rolecall.protocol.journal import ToolResult
from rolecall_workers.context import WorkerContext
from rolecall_workers.tools.images import with_images
from rolecall_workers.tools.tool import Tool, described, settings_under

_threads = ThreadPoolExecutor(sys.maxsize, "tool")
"""It starts a thread only when none is idle."""


def table_names(reference: str) -> list[str]:
    """Returns the names of the [tools] tables that apply to a function, the most specific last."""
    in_module = reference.rpartition(":")[2]
    return [in_module.rpartition(".")[2], in_module, reference]


def python_tool(reference: str, settings: Settings) -> Tool:
    # The settings file's folder is searched last, so that nothing in it hides a library.
    if settings.file and str(settings.file.parent) not in sys.path:
        sys.path.append(str(settings.file.parent))
    try:
        function = pkgutil.resolve_name(reference)
        spec, parse = described(function)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load the tool {reference}: {type(error).__name__}: {error}") from None
    if not re.fullmatch(r"[A-Za-z0-9_]{1,64}", spec.name):
        raise InputError(
            f"Rename the tool {reference}: providers accept up to 64 ASCII letters, digits or _."
        )
    own = settings_under([spec.name, *table_names(reference)], settings, safe_to_repeat=False)

    def run(context: WorkerContext, arguments: dict[str, Any]) -> ToolResult | str:
        values, seconds = parse(arguments), own.timeout
        result = _within(seconds, context.attempt.stop, lambda: _awaited(function(**values), seconds))
        raw = result._repr_png_() if hasattr(result, "_repr_png_") else result  # as Pillow's images have
        if isinstance(raw, bytes) and is_image(raw):
            return with_images(context, "", [raw])
        return result if isinstance(result, str) else to_json(result, fallback=str).decode()

    return Tool(reference, spec, run, own)


def _awaited(result: Any, seconds: float) -> Any:
    """A coroutine that overruns is cancelled, just after its caller has given it up."""
    return asyncio.run(asyncio.wait_for(result, seconds + 0.1)) if inspect.iscoroutine(result) else result


def _within(seconds: float, stop: Stop, function: Callable[[], Any]) -> Any:
    """Python cannot kill a thread, so one that overruns is left behind and its result ignored."""
    stopped: Future[None] = Future()
    running = _threads.submit(function)
    with stop.aborting(lambda: None if stopped.done() else stopped.set_result(None)):
        wait([running, stopped], seconds, FIRST_COMPLETED)
    if stop.is_set():
        raise Interrupted
    if not running.done():
        raise TimeoutError(f"no answer within {seconds:g} s")
    if (error := running.exception()) and not isinstance(error, Exception):
        raise RuntimeError(repr(error))  # such as SystemExit, which must not end the worker
    return running.result()
