"""Holds what Maven and Gradle share: both write a JUnit XML report for each class of tests."""

import re
from collections.abc import Collection
from xml.etree.ElementTree import Element

from rolecall_workers.checks.runners.outcomes import WHOLE_FILE, ParsedOutcomes, unnumbered
from rolecall_workers.checks.runners.reports import Reports, junit_status

_LANGUAGES = ("java", "kt", "groovy", "scala")
# A class that could not be set up is reported as a test with one of these names, or with its own.
_WHOLE_CLASS = {"", "classMethod", "initializationError", "executionError"}


def outcomes(roots: list[Element], reports: Reports) -> ParsedOutcomes:
    for case in (case for root in roots for case in root.iter("testcase")):
        owner, name = case.get("classname", ""), case.get("name", "")
        stem = owner.partition("$")[0].replace(".", "/")
        file = reports.file_ending(*(f"{stem}.{language}" for language in _LANGUAGES))
        place = f"{file}::{owner.rpartition('.')[2]}" if file else owner
        is_whole = name == owner or name in _WHOLE_CLASS
        yield place + WHOLE_FILE if is_whole else f"{place}::{name}", junit_status(case)


def selected(only: Collection[str]) -> list[tuple[str, str]]:
    """Returns the class and the method of each test, or nothing if one of them goes by a display name."""
    found = [re.search(r"([\w$]+)::(\w+)(?:[(\[{].*)?$", unnumbered(name)) for name in only]
    return sorted({(test[1], test[2]) for test in found if test}) if all(found) else []
