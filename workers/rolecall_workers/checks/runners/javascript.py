"""Holds what the JavaScript runners share. Each has a reporter in hooks/ that writes a line for each test."""

import json
import re
from collections.abc import Callable

from rolecall_workers.checks.runners.interface import Preparation, Request, wrapping
from rolecall_workers.checks.runners.outcomes import BUILD, UNFINISHED, WHOLE_FILE, ParsedOutcomes, unnumbered
from rolecall_workers.checks.runners.reports import Reports, json_lines

SUBTEST = " > "


def prepare(request: Request) -> Preparation:
    preload = json.dumps(str(request.folder / "preload.cjs"), ensure_ascii=False)
    variables = {"NODE_OPTIONS": f"--require {preload}", "ROLECALL_PRELOAD": f"--require {preload}"}
    if request.only and all("::" in name and not name.endswith(WHOLE_FILE) for name in request.only):
        files = {str(request.work / name.partition("::")[0]) for name in request.only}
        variables["ROLECALL_ONLY_FILES"] = json.dumps(sorted(files))
        variables["ROLECALL_ONLY_TITLES"] = _title_pattern(request)
    return Preparation(variables, wrapping("node", request))


def reader(runner: str) -> Callable[[Reports], ParsedOutcomes | None]:
    def read(reports: Reports) -> ParsedOutcomes | None:
        return list(_outcomes(reports.named(f"{runner}-*.js.report"))) or None

    return read


def has_reported(reports: Reports) -> bool:
    return bool(reports.named("*.js.report"))


def file_outcome(title: str, has_failed: bool, reports: Reports) -> ParsedOutcomes:
    """Gives the outcome of a file, if the title is one. Node prints that when a file reports no test."""
    is_script = re.fullmatch(r"/.*\.[cm]?[jt]sx?", title)
    if file := title if is_script else reports.file_ending(title):
        yield file + WHOLE_FILE, "failed" if has_failed else "skipped"


def _title_pattern(request: Request) -> str:
    titles = {name.rpartition("::")[2] for name in request.only}
    titles |= {unnumbered(title) for title in titles}
    titles |= {part for title in titles for part in title.split(SUBTEST)}
    return f"(?:{'|'.join(map(re.escape, sorted(titles))).replace(chr(0), '.')})$"


def _outcomes(written: list[bytes]) -> ParsedOutcomes:
    tests = []
    for records in (list(json_lines(content)) for content in written):
        tests += [record for record in records if record.get("status") in ("passed", "failed", "skipped")]
        if not any(record.get("finished") for record in records):
            yield (UNFINISHED if records else BUILD), "failed"
    # Files finish in any order, and the numbers of repeated names must not depend on it.
    for test in sorted(tests, key=lambda test: str(test.get("name")).partition("::")[0]):
        yield f"{test.get('name')}{WHOLE_FILE if test.get('whole') else ''}", test["status"]
