"""Records which changed lines a Python process runs. It is copied into a sandbox as `sitecustomize.py`.

It runs on the project's own Python, from 3.8 on. The rows that it writes are described in traces.py.
"""

import importlib.machinery
import importlib.util
import json
import os
import sys
import threading
from inspect import CO_OPTIMIZED
from pathlib import Path
from types import FrameType
from typing import Any

FOLDER = Path(__file__).parent
ROOT, WORK = f"{FOLDER.parent}/", json.loads((FOLDER / "work.json").read_bytes())
WANTED = {path: set(lines) for path, lines in json.loads((FOLDER / "wanted.json").read_bytes()).items()}

# These are bound now, since a test may replace them with mocks.
_open, _write, _close, _environment = os.open, os.write, os.close, os.environ
_absolute = os.path.abspath
_TRACE_FILE = str(FOLDER / "trace")

_written: "set[tuple[Any, ...]]" = set()
_paths: "dict[str, str | None]" = {}
_unittest_id = ""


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


def on_call(frame: FrameType, event: str, argument: Any) -> Any:
    global _unittest_id
    code = frame.f_code
    if code.co_name == "run" and code.co_filename.endswith("/unittest/case.py"):
        case = frame.f_locals["self"]
        file = project_path(getattr(sys.modules.get(type(case).__module__), "__file__", None) or "<none>")
        _unittest_id = f"{file}::{type(case).__qualname__}::{case._testMethodName}"
    path = project_path(code.co_filename)
    if path not in WANTED:
        return None
    record("loaded", path, 0, "")
    return on_line


def on_line(frame: FrameType, event: str, argument: Any) -> Any:
    path = _paths[frame.f_code.co_filename] or ""
    if event == "line" and frame.f_lineno in WANTED[path]:
        if frame.f_code.co_flags & CO_OPTIMIZED:  # only functions have this flag
            test = _environment.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or _unittest_id
            record("ran", path, frame.f_lineno, test)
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
