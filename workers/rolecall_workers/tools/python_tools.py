"""The user's own tools: any typed Python function, named as `package.module:function`."""

import asyncio
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from queue import Empty, SimpleQueue
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_json

from rolecall.authoring.references import resolve
from rolecall.authoring.tools import ToolContext, signature_of
from rolecall.config import Settings
from rolecall.errors import InputError, Interrupted
from rolecall.images import is_image
from rolecall.models.interface import Stop
from rolecall.protocol.journal import ToolResult
from rolecall_workers.context import WorkerContext
from rolecall_workers.tools.images import with_images
from rolecall_workers.tools.tool import Arguments, Tool, checked, settings_under, spec_of

_threads = ThreadPoolExecutor(sys.maxsize, "tool")
"""It starts a thread only when none is idle."""


def table_names(reference: str) -> list[str]:
    """Returns the names of the [tools] tables that apply to a function, the most specific last."""
    in_module = reference.rpartition(":")[2]
    return [in_module.rpartition(".")[2], in_module, reference]


def python_tool(reference: str, settings: Settings) -> Tool:
    try:
        function = resolve(reference)
        signature = signature_of(function)
        spec = spec_of(signature)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load the tool {reference}: {type(error).__name__}: {error}") from None
    signature.check(reference)
    own = settings_under([spec.name, *table_names(reference)], settings, signature.settings)

    def run(context: WorkerContext, arguments: Arguments) -> ToolResult | str:
        values = checked(signature, arguments)
        values |= {name: _tool_context(context, spec.name, arguments) for name in signature.contexts}
        loop = context.shared("tools' loop", _start_loop)
        result = _within(own.timeout, context.attempt.stop, loop, lambda: function(**values))
        raw = result._repr_png_() if hasattr(result, "_repr_png_") else result  # as Pillow's images have
        return (
            with_images(context, "", [raw]) if isinstance(raw, bytes) and is_image(raw) else _text_of(result)
        )

    return Tool(reference, spec, run, own)


def _tool_context(context: WorkerContext, tool: str, arguments: Arguments) -> ToolContext:
    return ToolContext(
        user=context.job.user,
        data=deepcopy(context.job.context or {}),
        job=context.job_id,
        task=context.assignment.task.id,
        key=context.call_keys.key_of(tool, arguments),
    )


def _text_of(result: Any) -> str:
    """Bytes are sent as text if all of them are UTF-8, and otherwise in base64."""
    if isinstance(result, str):
        return result
    try:
        return to_json(result, fallback=str).decode()
    except PydanticSerializationError:
        return to_json(_dumped(result), fallback=str, bytes_mode="base64").decode()


def _dumped(value: Any) -> Any:
    """A Pydantic model would write its bytes by its own settings."""
    if isinstance(value, dict):
        return {name: _dumped(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_dumped(each) for each in value]
    return value.model_dump(by_alias=True) if isinstance(value, BaseModel) else value


def _start_loop() -> asyncio.AbstractEventLoop:
    """All async tools share one loop, since a client that they keep between calls is bound to it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="async tools", daemon=True).start()
    return loop


def _within(seconds: float, stop: Stop, loop: asyncio.AbstractEventLoop, function: Callable[[], Any]) -> Any:
    """A coroutine that overruns is cancelled. Python cannot kill a thread, so that is left behind."""
    wakes: SimpleQueue[object] = SimpleQueue()
    coroutines: list[Future[Any]] = []

    def run() -> Any:
        if not inspect.isawaitable(result := function()):
            return result
        coroutines.append(asyncio.run_coroutine_threadsafe(_guarded(result), loop))
        return coroutines[0].result()

    running = _threads.submit(run)
    running.add_done_callback(wakes.put)
    with stop.aborting(lambda: wakes.put(stop)), suppress(Empty):
        wakes.get(timeout=seconds)
    has_ended = running.done()
    for coroutine in coroutines:
        coroutine.cancel()
    if stop.is_set():
        raise Interrupted
    if not has_ended:
        raise TimeoutError(f"no answer within {seconds:g} s")
    if (error := running.exception()) and not isinstance(error, Exception):
        raise RuntimeError(repr(error))  # such as SystemExit, which must not end the worker
    return running.result()


async def _guarded(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    except (SystemExit, KeyboardInterrupt) as error:  # these would stop the loop for every tool
        raise RuntimeError(repr(error)) from None
