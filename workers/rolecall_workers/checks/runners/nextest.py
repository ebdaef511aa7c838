"""Reads `cargo nextest run` by its JUnit XML report, which hooks/cargo/cargo asks for."""

import json
import shlex
from xml.etree.ElementTree import Element

from rolecall_workers.checks.runners.cargo import failed_to_compile
from rolecall_workers.checks.runners.interface import Preparation, Request, Runner
from rolecall_workers.checks.runners.outcomes import BUILD, ParsedOutcomes
from rolecall_workers.checks.runners.reports import Reports, junit_status


def _prepare(request: Request) -> Preparation:
    path = json.dumps(str(request.folder / "nextest.xml"), ensure_ascii=False)
    settings = f"[profile.default]\nfail-fast = false\njunit.path = {path}\n"
    file = shlex.quote(str(request.folder / "nextest.toml"))
    return Preparation(shell=f"printf %s {shlex.quote(settings)} >{file}")


def _read(reports: Reports) -> ParsedOutcomes | None:
    if not reports.named("nextest.report"):
        return None
    # The project's own settings may send the report to target/nextest/PROFILE.
    if roots := reports.junit("nextest.xml") + reports.junit("nextest/*/*.xml"):
        return _outcomes(roots, reports)
    return [(BUILD, "failed")] if failed_to_compile(reports) else None


def _outcomes(roots: list[Element], reports: Reports) -> ParsedOutcomes:
    for case in (case for root in roots for case in root.iter("testcase")):
        binary = case.get("classname", "")
        file = reports.file_ending(f"tests/{binary.partition('::')[2]}.rs")
        yield f"{file or binary}::{case.get('name')}", junit_status(case)


RUNNER = Runner("nextest", _read, _prepare)
