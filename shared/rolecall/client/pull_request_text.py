"""Writes a pull request's branch name, title and description from a job's result."""

import re
import unicodedata
from collections.abc import Sequence

from rolecall.client.reports import sections_of
from rolecall.forges.markup import inert
from rolecall.protocol.views import Result
from rolecall.text import clip, printable

SLUG_CHARACTERS = 48
SECTION_CHARACTERS = 7000
"""All the sections together stay under GitHub's limit of 65,536 characters."""

_STANDINGS = {
    "verified": "**Verified.** Rolecall ran tests that fail without this change and pass with it.",
    "green": "**Not verified.** The tests still pass, but none fails without this change.",
    "unverified": "**Not verified.** Rolecall's own runs of the tests do not show that this change works.",
}
_HEADINGS = {"Changes": "Files", "Tests": "Evidence, and what it does not cover"}


def branch_name(subject: str, issue: int | None, job_id: str) -> str:
    """Returns a name such as `rolecall/12-fix-the-median-4e1f`, which no other job has."""
    words = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", subject).lower()))
    slug = words if len(words) <= SLUG_CHARACTERS else words[: SLUG_CHARACTERS + 1].rsplit("-", 1)[0]
    return "rolecall/" + "-".join(filter(None, [str(issue or ""), slug[:SLUG_CHARACTERS], job_id[-4:]]))


def description_of(result: Result, diff_summary: str) -> str:
    """Returns the job's report for a forge. A model wrote much of it, so all of it is made inert."""
    standing = [_STANDINGS[result.label]] if result.changed_files else []
    sections: dict[str, Sequence[str | None]] = {
        "": [*standing, result.error],
        "What and why": [result.answer],
    }
    sections |= {
        _HEADINGS.get(name, name): parts for name, parts in sections_of(result, diff_summary).items()
    }
    texts = {name: "\n\n".join(filter(None, parts)) for name, parts in sections.items()}
    shown = [
        f"{name and f'### {name}'}\n\n{_closed(clip(text, SECTION_CHARACTERS))}"
        for name, text in texts.items()
        if text
    ]
    return inert(printable("\n\n".join([*shown, f"Rolecall job `{result.id}`"]).strip()))


def _closed(text: str) -> str:
    """Closes a code block that was left open, which would swallow all that follows."""
    fence = ""
    for mark in re.findall(r"^ {0,3}(`{3,}|~{3,})", text, re.MULTILINE):
        fence = mark if not fence else "" if mark.startswith(fence) else fence
    return f"{text}\n{fence}".rstrip()
