"""The README and the docs: their fenced blocks, and which lines of those can run in a test.

A block of `sh` or `python` runs up to its first line that needs something from outside, and the rest of it
is only checked. Such a line shows itself by one of these:

- a comment that starts with "Needs", such as `# Needs a server of your own`;
- an address with `://`, since a test talks to no server but its own;
- in `sh`, a program other than `rolecall` and the few in PROGRAMS.
"""

import re
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path

from markdown_it import MarkdownIt

from support.commands import commands_in

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = {"rolecall", "bin/rolecall", "cd", "export", "echo", "cat", "mkdir", "openssl"}

_OUTSIDE = re.compile(r"#\s*Needs\b|://")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def lines(self):
        """Of shell: a quotation or a backslash can carry one over several lines of the page."""
        whole, unfinished = [], ""
        for line in self.text.replace("\\\n", " ").splitlines():
            unfinished += line
            try:
                commands_in(unfinished)
            except ValueError:
                unfinished += "\n"
            else:
                whole.append(unfinished)
                unfinished = ""
        assert not unfinished, f"a quotation is never closed in {self}"
        return whole

    @property
    def runnable(self):
        """The pieces to run: lines of shell, or a whole program."""
        if self.language == "python":
            return [] if _OUTSIDE.search(self.text) else [self.text]
        if self.language == "sh":
            return [line for line in takewhile(_runs_here, self.lines) if commands_in(line) or "=" in line]
        return []


def _runs_here(line):
    return not _OUTSIDE.search(line) and all(words[0] in PROGRAMS for words in commands_in(line))


def _tokens(page):
    return MarkdownIt("gfm-like", {"linkify": False}).parse(page.read_text("utf-8"))


def blocks_of(page):
    fences = (token for token in _tokens(page) if token.type == "fence")
    aliases = {"bash": "sh", "shell": "sh", "py": "python", "yml": "yaml"}
    return [Block(page, each.map[0] + 1, aliases.get(each.info, each.info), each.content) for each in fences]


def code_in_prose(page):
    return [
        part.content for token in _tokens(page) for part in token.children or () if part.type == "code_inline"
    ]


def links_of(page):
    parts = (part for token in _tokens(page) for part in token.children or ())
    return [link for part in parts if (link := part.attrGet("href") or part.attrGet("src"))]


def anchors_of(page):
    """The ids that GitHub gives the page's headings."""
    titles = (text.content for tag, text in pairwise(_tokens(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
