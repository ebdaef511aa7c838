"""Puts the tracers into the folder of a run, and reads what they recorded.

Each row of the trace has four fields with tabs between them, and the first is its kind:

- `traced LANGUAGE`: a tracer saw the project's code run.
- `ran PATH LINE TEST`: the line ran inside a function. The test is empty where it is not known.
- `loaded PATH LINE`: the line ran at import. Line 0 stands for the file as a whole.
- `idle PATH LINE`: the line lies in a JavaScript function, and did not run.
- `called PATH CALL TEST`: a Python call ran a changed line. CALL is its module, a space and its source.
- `read PATH READER`: the code in one file opened another file.
- `script PATH`, `unreadable PATH`: Node ran a script that has no source map, or one that it cannot place.
- `started ID`, `ended ID`: these enclose a Node process, whose lines are lost if it is killed.
"""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from rolecall_workers.checks.coverage.changed_code import Pieces
from rolecall_workers.workspace.folders import text_left_in

MAX_TRACE_BYTES = 100 * 2**20

# A command such as `PYTHONPATH=. pytest` replaces the variables, so scripts on the PATH add to them again.
_SHIM = """#!/bin/sh
folder={folder}
case "$PYTHONPATH" in *"$folder"*) ;; *) export PYTHONPATH="$folder${{PYTHONPATH:+:$PYTHONPATH}}" ;; esac
case "$NODE_OPTIONS" in *"$folder"*) ;; *)
    export NODE_OPTIONS="--require \\"$folder/tracer.cjs\\" $NODE_OPTIONS" ;;
esac
"""
_PRELUDE = """. {folder}/shim
for _name in python python3 pytest py.test coverage uv poetry pdm hatch pipenv node; do
    _real=$(command -v $_name) || continue
    {{ cat {folder}/shim; printf 'exec "%s" "$@"\\n' "$_real"; }} > {folder}/bin/$_name
    chmod +x {folder}/bin/$_name
done
PATH={folder}/bin:$PATH
"""


class Trace:
    def __init__(self, text: str = "") -> None:
        self._rows: dict[str, dict[str, set[tuple[str, str]]]] = defaultdict(lambda: defaultdict(set))
        for row in text.split("\n"):
            if len(fields := row.split("\t", 3)) == 4:
                kind, subject, detail, test = fields
                self._rows[kind][subject].add((detail, test))

    def subjects(self, kind: str) -> set[str]:
        return {subject for subject, rows in self._rows[kind].items() if rows}

    def lines(self, kind: str, path: str) -> set[int]:
        return {int(line) for line, _ in self._rows[kind][path] if line.isdecimal()}

    def lines_by_test(self, path: str) -> Iterator[tuple[int, str]]:
        return ((int(line), test) for line, test in self._rows["ran"][path] if line.isdecimal())

    def calls(self) -> Iterator[tuple[str, str, str, str]]:
        """Yields the path, the module, the source and the test of each call."""
        for path, rows in self._rows["called"].items():
            for call, test in rows:
                module, _, source = call.partition(" ")
                yield path, module, source, test

    def readers(self, path: str) -> set[str]:
        return {reader for reader, _ in self._rows["read"][path]}


class Tracer:
    """This traces one run, and records only what bears on the `changed` files."""

    def __init__(self, changed: Pieces) -> None:
        self._wanted = {
            path: {line for piece in pieces or () for line in piece.triggers}
            for path, pieces in changed.items()
        }
        self.trace = Trace()

    @contextmanager
    def watch(self, root: Path, work: Path) -> Iterator[str]:
        """Gives the shell commands that turn tracing on, for a run in `work`, which lies under `root`."""
        folder, sources = root / "tracing", files(__package__)
        (folder / "bin").mkdir(parents=True)
        (folder / "sitecustomize.py").write_bytes((sources / "python_tracer.py").read_bytes())
        (folder / "tracer.cjs").write_bytes((sources / "node_tracer.cjs").read_bytes())
        (folder / "work.json").write_text(json.dumps(f"{work}/"))
        (folder / "wanted.json").write_text(json.dumps(self._wanted, default=list))
        (folder / "shim").write_text(_SHIM.format(folder=shlex.quote(str(folder))), "utf-8")
        yield _PRELUDE.format(folder=shlex.quote(str(folder)))
        self.trace = Trace(text_left_in(folder / "trace", MAX_TRACE_BYTES))
