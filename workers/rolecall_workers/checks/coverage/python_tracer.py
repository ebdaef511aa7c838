"""Records which changed lines a Python process runs, and by which calls.

It is copied into a sandbox as `sitecustomize.py`, and runs on the project's own Python, from 3.8 on. The rows
that it writes are described in traces.py.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys
import threading
from inspect import CO_OPTIMIZED, getargs
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any

FOLDER = Path(__file__).parent
ROOT, WORK = f"{FOLDER.parent}/", json.loads((FOLDER / "work.json").read_bytes())
WANTED = {path: set(lines) for path, lines in json.loads((FOLDER / "wanted.json").read_bytes()).items()}

CALLS_FOR_A_TEST = 5
LARGEST_ARGUMENT = 50

# These are bound now, since a test may replace them with mocks.
_open, _write, _close, _environment = os.open, os.write, os.close, os.environ
_absolute = os.path.abspath
_TRACE_FILE = str(FOLDER / "trace")

_written: "set[tuple[Any, ...]]" = set()
_paths: "dict[str, str | None]" = {}
_unittest_id = ""
_open_call: "tuple[FrameType, str] | None" = None
_calls_recorded: "dict[tuple[str, str], int]" = {}


def record(*row: Any) -> None:
    """Writes a row at once, so that it survives a process that is killed or that skips its exit hooks."""
    if row not in _written:
        _written.add(row)
        file = _open(_TRACE_FILE, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        _write(file, "\t".join(map(str, row)).encode("utf-8", "replace") + b"\n")
        _close(file)


def project_path(filename: str) -> "str | None":
    """Returns the project's name for a file that is its own, or is an installed copy of a changed one."""
    if filename not in _paths:
        path = "" if filename.startswith("<") else _absolute(filename)
        _, is_installed, module = path.rpartition("/site-packages/")
        if is_installed:
            originals = (each for each in WANTED if "/" in module and f"/{each}".endswith(f"/{module}"))
            _paths[filename] = next(originals, None) if path.startswith(ROOT) else None
        elif path.startswith(WORK):
            _paths[filename] = path[len(WORK) :]
            record("traced", "Python", "", "")
        else:
            _paths[filename] = None
    return _paths[filename]


def is_literal(value: Any, depth: int = 3) -> bool:
    if type(value) in (list, tuple, set, dict):
        items = value.items() if type(value) is dict else value
        return (
            depth >= 0
            and len(value) <= LARGEST_ARGUMENT
            and all(is_literal(each, depth - 1) for each in items)
        )
    if type(value) in (str, bytes):
        return len(value) <= 10 * LARGEST_ARGUMENT
    return value is None or (type(value) in (bool, int, float) and abs(value) < 1e100)


def source_of_call(frame: FrameType) -> "str | None":
    """Writes out a call that is just starting, if it is of a module's function and has literal arguments."""
    code, given = frame.f_code, frame.f_locals
    function = frame.f_globals.get(code.co_name)
    function = function.__dict__.get("__wrapped__", function) if type(function) is FunctionType else None
    if (
        type(function) is not FunctionType
        or function.__code__ is not code
        or frame.f_lineno != code.co_firstlineno
    ):
        return None
    names, rest, named_rest = getargs(code)
    positional = [given.get(name) for name in names[: code.co_argcount]] + list(given.get(rest or "", ()))
    defaults = [] if given.get(rest or "") else list(function.__defaults__ or ())
    while defaults and positional[-1] is defaults.pop():
        positional.pop()
    unset = function.__kwdefaults__ or {}
    keywords = {name: given.get(name) for name in names[code.co_argcount :]}
    keywords = {name: value for name, value in keywords.items() if value is not unset.get(name, unset)}
    keywords.update(given.get(named_rest or "", {}))
    if not all(map(is_literal, [*positional, *keywords.values()])):
        return None
    arguments = [*map(repr, positional), *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"{frame.f_globals.get('__name__')} {code.co_name}({', '.join(arguments)})"


def record_open_call(test: str) -> None:
    """Records the call through which a changed line was reached."""
    global _open_call
    if call := _open_call:
        (frame, source), _open_call = call, None
        key = frame.f_code.co_name, test
        _calls_recorded[key] = _calls_recorded.get(key, 0) + 1
        if _calls_recorded[key] <= CALLS_FOR_A_TEST and not source.startswith("__main__ "):
            record("called", _paths[frame.f_code.co_filename], source, test)


def on_call(frame: FrameType, event: str, argument: Any) -> Any:
    global _unittest_id, _open_call
    code = frame.f_code
    if code.co_name == "run" and code.co_filename.endswith("/unittest/case.py"):
        case = frame.f_locals["self"]
        file = project_path(getattr(sys.modules.get(type(case).__module__), "__file__", None) or "<none>")
        _unittest_id = f"{file}::{type(case).__qualname__}::{case._testMethodName}"
    path = project_path(code.co_filename)
    if path not in WANTED:
        return None
    record("loaded", path, 0, "")
    is_from_outside = frame.f_back and frame.f_back.f_code.co_filename != code.co_filename
    if is_from_outside and not _open_call and (source := source_of_call(frame)):
        _open_call = frame, source
    return on_line


def on_line(frame: FrameType, event: str, argument: Any) -> Any:
    global _open_call
    path = _paths[frame.f_code.co_filename] or ""
    if event == "return" and _open_call and _open_call[0] is frame:
        _open_call = None
    if event == "line" and frame.f_lineno in WANTED[path]:
        if frame.f_code.co_flags & CO_OPTIMIZED:  # only functions have this flag
            test = _environment.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or _unittest_id
            record("ran", path, frame.f_lineno, test)
            record_open_call(test)
        else:
            record("loaded", path, frame.f_lineno, "")
    return on_line


def on_audit(event: str, arguments: "tuple[Any, ...]") -> None:
    if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
        path = str(_absolute(arguments[0]))
        if path.startswith(WORK) and path[len(WORK) :] in WANTED:
            frame: "FrameType | None" = sys._getframe(1)  # noqa: UP037
            while frame and not project_path(frame.f_code.co_filename):
                frame = frame.f_back
            if frame:
                record("read", path[len(WORK) :], project_path(frame.f_code.co_filename), "")
    elif event == "subprocess.Popen" and isinstance(variables := arguments[3], dict):
        # A test may start the program with variables of its own, and that process has to be traced too.
        folders = os.fsdecode(variables.get("PYTHONPATH", "")).split(os.pathsep)
        variables["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([str(FOLDER), *filter(None, folders)]))


def load_hidden_sitecustomize() -> None:
    others = [folder for folder in sys.path if folder != str(FOLDER)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def start() -> None:
    load_hidden_sitecustomize()
    sys.addaudithook(on_audit)
    threading.settrace(on_call)
    sys.settrace(on_call)
    # A process has one tracer, and coverage.py or doctest would take its place. Only this run is affected.
    sys.modules["coverage.tracer"] = None  # type: ignore[assignment]
    os.environ["COVERAGE_CORE"] = "pytrace"
    sys.settrace = threading.settrace = lambda _: None  # type: ignore[assignment]


if __name__ == "sitecustomize":
    start()
