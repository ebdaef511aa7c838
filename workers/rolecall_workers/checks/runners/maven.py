"""Reads Maven by the reports of its Surefire and Failsafe plugins."""

import re

from rolecall_workers.checks.runners import jvm
from rolecall_workers.checks.runners.interface import Preparation, Request, Runner
from rolecall_workers.checks.runners.outcomes import BUILD, UNFINISHED, ParsedOutcomes
from rolecall_workers.checks.runners.reports import Reports

_NOT_COMPILED = re.compile(r"^\[ERROR\] Failed to execute goal \S+:(?i:(test-?)?compile) ", re.MULTILINE)
_BROKEN_OFF = "The forked VM terminated without properly saying goodbye"


def _prepare(request: Request) -> Preparation:
    tests = ",".join(f"{owner}#{method}*" for owner, method in jvm.selected(request.only))
    options = f"-Dtest={tests} -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
    return Preparation({"MAVEN_OPTS": options} if tests else {})


def _read(reports: Reports) -> ParsedOutcomes | None:
    roots = reports.junit("surefire-reports/TEST-*.xml") + reports.junit("failsafe-reports/TEST-*.xml")
    found = list(jvm.outcomes(roots, reports))
    if _NOT_COMPILED.search(reports.output):
        found.append((BUILD, "failed"))
    if _BROKEN_OFF in reports.output:
        found.append((UNFINISHED, "failed"))
    return found or None


RUNNER = Runner("maven", _read, _prepare)
