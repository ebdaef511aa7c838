"""Reads the output of `cargo test`, whose structured report needs a nightly compiler."""

import re

from rolecall_workers.checks.runners.interface import Preparation, Request, Runner, wrapping
from rolecall_workers.checks.runners.outcomes import BUILD, UNFINISHED, ParsedOutcomes
from rolecall_workers.checks.runners.reports import Reports

_TARGET = re.compile(r"^ +(?:Running (?:unittests )?(\S+) \(.*\)|Doc-tests \S+)$", re.MULTILINE)
_STARTED = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (ignored)?", re.MULTILINE)
_RUNNING = re.compile(r"^running [1-9]\d* tests?$", re.MULTILINE)
_FAILURES = re.compile(r"^failures:\n((?:    .+\n)+)\ntest result: ", re.MULTILINE)


def failed_to_compile(reports: Reports) -> bool:
    return bool(re.search(r"^error: could not compile `", reports.output, re.MULTILINE))


def _prepare(request: Request) -> Preparation:
    return Preparation(shell=wrapping("cargo", request))


def _read(reports: Reports) -> ParsedOutcomes | None:
    # A failed build counts only where a mended one would list its tests, which the wrapper sees to.
    is_wrapped = reports.named("cargo.report")
    has_begun = failed_to_compile(reports) or _RUNNING.search(reports.output)
    return _outcomes(reports) if (is_wrapped and has_begun) or _STARTED.search(reports.output) else None


def _outcomes(reports: Reports) -> ParsedOutcomes:
    parts = [None, *_TARGET.split(reports.output)]
    for target, output in zip(parts[::2], parts[1::2], strict=True):
        yield from _of_target(target and (reports.file_ending(target) or target), output or "")
    if failed_to_compile(reports) and not _STARTED.search(reports.output):
        yield BUILD, "failed"


def _of_target(file: str | None, output: str) -> ParsedOutcomes:
    """With --nocapture a verdict can be lines away from its name, so the closing list of failures decides."""
    failed = {line.strip() for names in _FAILURES.findall(output) for line in names.splitlines()}
    is_finished = len(_RUNNING.findall(output)) <= output.count("test result: ")
    for test in _STARTED.finditer(output):
        verdict = output[test.end() : test.end() + 6]
        has_failed = verdict == "FAILED" or test[1] in failed or not (is_finished or verdict.startswith("ok"))
        yield _name(file, test[1]), "skipped" if test[2] else "failed" if has_failed else "passed"
    if not is_finished:
        yield UNFINISHED, "failed"


def _name(file: str | None, test: str) -> str:
    # A doc test's line moves with every edit.
    if example := re.fullmatch(r"(\S+\.rs) - (.*?) ?\(line \d+\).*", test):
        return f"{example[1]}::{example[2] or 'the module'} (doc test)"
    return f"{file}::{test}" if file else test


RUNNER = Runner("cargo", _read, _prepare)
