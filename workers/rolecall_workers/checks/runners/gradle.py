"""Reads Gradle by its JUnit XML reports. hooks/rolecall.gradle makes it write them anew in each run."""

import re
import shlex

from rolecall_workers.checks.runners import jvm
from rolecall_workers.checks.runners.interface import Preparation, Request, Runner
from rolecall_workers.checks.runners.outcomes import BUILD, UNFINISHED, ParsedOutcomes
from rolecall_workers.checks.runners.reports import Reports

_SCRIPTS = '"${GRADLE_USER_HOME:-$HOME/.gradle}/init.d"'
_NOT_COMPILED = re.compile(r"^Execution failed for task '[^']*:compile\w*'", re.MULTILINE)
_BROKEN_OFF = re.compile(r"Process 'Gradle Test Executor \d+' finished with non-zero exit value")


def _prepare(request: Request) -> Preparation:
    tests = ",".join(f"*{owner}.{method}*" for owner, method in jvm.selected(request.only))
    script = shlex.quote(str(request.folder / "rolecall.gradle"))
    shell = f"mkdir -p {_SCRIPTS} && cp {script} {_SCRIPTS}"
    return Preparation({"ROLECALL_ONLY_METHODS": tests} if tests else {}, shell)


def _read(reports: Reports) -> ParsedOutcomes | None:
    roots = reports.junit("test-results/*/TEST-*.xml")
    found = list(jvm.outcomes(roots, reports))
    if _NOT_COMPILED.search(reports.output):
        found.append((BUILD, "failed"))
    if _BROKEN_OFF.search(reports.output):
        found.append((UNFINISHED, "failed"))
    return found or None


RUNNER = Runner("gradle", _read, _prepare)
