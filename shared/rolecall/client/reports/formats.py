"""Makes a report's file in each format that it can be saved in."""

import re
from typing import Literal, get_args

from rolecall.errors import InputError
from rolecall.protocol.views import Result
from rolecall.text import printable

ReportFormat = Literal["md", "html", "docx"]
MEDIA_TYPES = {
    "md": "text/markdown",
    "html": "text/html",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}
_ALIASES = {"markdown": "md", "word": "docx"}


def format_named(name: str) -> str:
    plain = name.strip().lower().lstrip(".")
    if (found := _ALIASES.get(plain, plain)) not in get_args(ReportFormat):
        raise InputError(f"A report has no format {name!r}. There are {', '.join(MEDIA_TYPES)}.")
    return found


def report_file(report: str, result: Result, format: str) -> bytes:
    if format == "md":
        return report.encode()
    from rolecall.client.reports.html import html_of  # the libraries are slow to import
    from rolecall.client.reports.word import word_of
    from rolecall.markdown import tree_of

    tree = tree_of(re.sub("[\ufffe\uffff]", "", printable(report)))  # XML has no place for these
    return (html_of if format == "html" else word_of)(
        tree, bool(result.findings) and not result.changed_files
    )
