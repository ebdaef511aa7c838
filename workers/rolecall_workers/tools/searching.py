"""Searches the job's files and documents as text, whatever their encoding and line ends."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain

from rolecall.errors import Feedback
from rolecall.files.text_files import with_line_feeds
from rolecall.runtime.documents import JobDocuments, lines_of
from rolecall.text import decode
from rolecall_workers.context import WorkerContext
from rolecall_workers.tools.reading import as_prefix, files_under, prefix_of, why_empty

MATCHES_SHOWN = 100
SHOWN_CHARACTERS = 300
CHARACTERS_BEFORE_MATCH = 100
SEARCH_SECONDS = 30

# A pattern with one of these can match a line alone, and yet not match it between its neighbours.
_NEEDS_SINGLE_LINES = ("(?!", "(?<!", r"\A", r"\Z", r"\z", "(?-", "(?>", "*+", "++", "?+")


def search_files(context: WorkerContext, pattern: str, path: str = ".") -> str:
    """Find the lines that match a regular expression, as path:line:text."""
    library, prefix = JobDocuments(context), prefix_of(path)
    files = files_under(context, path)
    documents = [name for name in library.listed if as_prefix(name).startswith(prefix)]
    if prefix and not files and not documents:
        return why_empty(context, path)
    search = _Search(pattern, context)
    in_files = (search.in_file(name, content) for name, content in context.workspace.contents(files))
    in_documents = (
        search.in_lines(document.name, lines_of(document))
        for document in filter(None, map(library.document, documents))
    )
    try:
        found = list(dict.fromkeys(chain.from_iterable(chain(in_files, in_documents))))
    except TimeoutError:
        raise Feedback(
            f"The search took over {SEARCH_SECONDS} s. Use a simpler pattern or a narrower path."
        ) from None
    if len(found) > MATCHES_SHOWN:
        more = len(found) - MATCHES_SHOWN
        found[MATCHES_SHOWN:] = [f"[{more:,} more matches. Narrow the pattern or the path.]"]
    return "\n".join(found) or f"Nothing matches {pattern!r}."


class _Search:
    def __init__(self, pattern: str, context: WorkerContext) -> None:
        import regex  # unlike re, it can be given a time limit, and lets other threads run

        try:
            self._expression = regex.compile(pattern, regex.MULTILINE)
        except regex.error:  # it is plain text, such as "f(x"
            self._expression = regex.compile(regex.escape(pattern))
        self._can_skim = not any(part in pattern for part in _NEEDS_SINGLE_LINES)
        self._deadline = time.monotonic() + SEARCH_SECONDS
        self._context = context

    def in_file(self, name: str, content: bytes) -> Iterator[str]:
        self._context.attempt.check_stop()
        # Most files are plain ASCII and have no match. Ruling them out first saves most of the time.
        is_plain = content.isascii() and b"\0" not in content and b"\x1b" not in content
        if self._can_skim and is_plain and self._find(with_line_feeds(content.decode("ascii"))) is None:
            return
        text = with_line_feeds(decode(content) or "")
        if text and (not self._can_skim or self._find(text) is not None):
            yield from self.in_lines(name, text.removesuffix("\n").split("\n"))

    def in_lines(self, name: str, lines: Iterable[str]) -> Iterator[str]:
        self._context.attempt.check_stop()
        for number, line in enumerate(lines, 1):
            if (start := self._find(line)) is not None:
                yield f"{name}:{number}:{_around(self._context.redact(line), start)}"

    def _find(self, text: str) -> int | None:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        match = self._expression.search(text, timeout=seconds)
        return match.start() if match else None


def _around(line: str, match: int) -> str:
    """Returns the part of a long line in which the match starts."""
    start = max(0, min(match - CHARACTERS_BEFORE_MATCH, len(line) - SHOWN_CHARACTERS))
    end = start + SHOWN_CHARACTERS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
