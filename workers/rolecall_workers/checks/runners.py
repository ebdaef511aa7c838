"""Reads each test's outcome from the output of the known test runners."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Literal
from xml.etree import ElementTree

Status = Literal["passed", "failed", "skipped"]
Outcomes = dict[str, Status]
ParsedOutcomes = Iterator[tuple[str, Status]]

WHOLE_FILE = "::(the whole file)"
"""This ends the outcome's name for a test file that could not be loaded, or that skipped itself."""

UNFINISHED = "(the run was broken off)"

_PYTEST_TOTALS = re.compile(r"^=* ?\d+ (?:passed|failed|errors?)\b.* in [\d.]+s", re.MULTILINE)
# This matches what failing tests printed, which could be mistaken for another runner's report.
_PYTEST_DETAILS = re.compile(
    r"^=+ (?:FAILURES|ERRORS) =+$(?:.*?^=+ short test summary|.*)", re.MULTILINE | re.DOTALL
)


def reporting_variables(junit_path: str, only: Collection[str] = ()) -> dict[str, str]:
    """Returns variables that make runners report each test. Unlike flags, they reach into `make test`."""
    pytest = f"--junitxml='{junit_path}' -o junit_family=xunit1 --continue-on-collection-errors"
    functions = {name.partition("[")[0].rpartition("::")[2] for name in only}
    if functions and all(name.isidentifier() for name in functions):
        pytest += f" -k '{' or '.join(sorted(functions))}'"
    return {"PYTEST_ADDOPTS": pytest, "GOFLAGS": "-v -count=1"}


def combined(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    """Joins two sets of variables. One that is in both is a list of folders or of options."""
    both = first.keys() & second.keys()
    joined = {
        name: (":" if name.endswith("PATH") else " ").join((first[name], second[name])) for name in both
    }
    return {**first, **second, **joined}


def read_outcomes(output: str, junit: bytes | None) -> tuple[str | None, Outcomes]:
    """Returns the names of the known runners that reported, or None, and each test's outcome."""
    found = {runner: list(parse(_PYTEST_DETAILS.sub("", output))) for runner, parse in _PARSERS.items()}
    found = {runner: results for runner, results in found.items() if results}
    with suppress(ElementTree.ParseError):
        found = {"pytest": list(_pytest(ElementTree.fromstring(junit or b""), output))} | found
    return " and ".join(found) or None, _numbered(chain.from_iterable(found.values()))


def is_partial(output: str) -> bool:
    """Says whether pytest ran more than once, in which case each report overwrote the last."""
    return len(_PYTEST_TOTALS.findall(output)) > 1


def _numbered(found: Iterable[tuple[str, Status]]) -> Outcomes:
    """Numbers repeated names, since tests in different files may share one."""
    uses: Counter[str] = Counter()
    outcomes = {}
    for name, status in found:
        uses[name] += 1
        outcomes[name if uses[name] == 1 else f"{name} ({uses[name]})"] = status
    return outcomes


def _pytest(report: ElementTree.Element, output: str) -> ParsedOutcomes:
    for case in report.iter("testcase"):
        kinds = {child.tag for child in case}
        status: Status = (
            "failed" if kinds & {"failure", "error"} else "skipped" if "skipped" in kinds else "passed"
        )
        file, owner, name = case.get("file", ""), case.get("classname"), case.get("name")
        if not name:
            continue
        if not owner:
            yield file + WHOLE_FILE, status
        else:
            module = file.removesuffix(".py").replace("/", ".")
            yield "::".join(filter(None, (file, owner.removeprefix(module).lstrip("."), name))), status
    if re.search(r"^!+ (_pytest\.outcomes\.Exit|KeyboardInterrupt)", output, re.MULTILINE):
        yield UNFINISHED, "failed"


def _cargo(output: str) -> ParsedOutcomes:
    words: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
    for name, word in re.findall(r"^test (.+?) \.\.\. (ok|FAILED|ignored)", output, re.MULTILINE):
        yield re.sub(r" \(line \d+\)", "", name), words[word]  # a doc test's line moves with every edit
    if re.search(r"^error: could not compile `", output, re.MULTILINE):
        yield f"the build{WHOLE_FILE}", "failed"
    if len(re.findall(r"^running \d+ tests?$", output, re.MULTILINE)) > output.count("test result: "):
        yield UNFINISHED, "failed"


def _go(output: str) -> ParsedOutcomes:
    words: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
    for word, name in re.findall(r"^\s*--- (PASS|FAIL|SKIP): (\S+)", output, re.MULTILINE):
        yield name, words[word]
    for package in re.findall(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]", output, re.MULTILINE):
        yield package + WHOLE_FILE, "failed"


def _tap(output: str) -> ParsedOutcomes:
    for failed, name, directive in re.findall(
        r"^\s*(not )?ok \d+ (?:- )?(.*?)( # (?i:skip|todo).*)?$", output, re.MULTILINE
    ):
        # Node names a file that reported no test of its own by its path, which differs from run to run.
        if name.startswith("/"):
            yield name.rpartition("/work/")[2] + WHOLE_FILE, "failed" if failed else "skipped"
        else:
            yield name, "skipped" if directive else "failed" if failed else "passed"


def _node_spec(output: str) -> ParsedOutcomes:
    marks: dict[str, Status] = {"✔": "passed", "✖": "failed", "﹣": "skipped"}
    listing = output.partition("✖ failing tests:")[0] if "ℹ tests " in output else ""
    for mark, name, directive in re.findall(r"^\s*([✔✖﹣]) (.*) \([\d.]+ms\)( #.*)?$", listing, re.MULTILINE):
        yield name, "skipped" if directive else marks[mark]


def _mocha(output: str) -> ParsedOutcomes:
    listing, *summary = re.split(r"^\s+\d+ passing \(", output, maxsplit=1, flags=re.MULTILINE)
    for mark, name in re.findall(
        r"^ +([✔✓-]|\d+\)) (.*?)(?: \(\d+ms\))?$", listing if summary else "", re.MULTILINE
    ):
        yield name, "passed" if mark in "✔✓" else "skipped" if mark == "-" else "failed"


def _unittest(output: str) -> ParsedOutcomes:
    for name, word in re.findall(
        r"^\w+ \(([\w.]+)\)(?:\n.*)? \.\.\. (ok|FAIL|ERROR|skipped)", output, re.MULTILINE
    ):
        if "_FailedTest" in name:
            yield name.rpartition("_FailedTest.")[2] + WHOLE_FILE, "failed"
        else:
            yield name, "passed" if word == "ok" else "skipped" if word == "skipped" else "failed"


_PARSERS: dict[str, Callable[[str], ParsedOutcomes]] = {
    "cargo": _cargo,
    "go": _go,
    "tap": _tap,
    "node": _node_spec,
    "mocha": _mocha,
    "unittest": _unittest,
}
