"""Listing, searching and reading the job's files and documents, a page at a time."""

import difflib
import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import PositiveInt

from rolecall.errors import Feedback, NotPermitted
from rolecall.files.git import GitError
from rolecall.files.overview import overview
from rolecall.prompts import as_data
from rolecall.text import counted, decode
from rolecall_workers.context import WorkerContext
from rolecall_workers.research.documents import JobDocuments, lines_of

FILES_LISTED = 200
MATCHES_SHOWN = 100
PAGE_LINES = 400
PAGE_CHARACTERS = 11_000
LINE_CHARACTERS = 2000
SEARCH_SECONDS = 30
MAX_FILE_BYTES = 20 * 2**20


def list_files(context: WorkerContext, path: str = ".") -> str:
    """List the files in a folder and below it. A large folder is shown one level deep."""
    prefix = _prefix(path)
    names = [name for name in _names(context) if f"{name}/".startswith(prefix)]
    if not names:
        return f"There are no files in {path}."
    return overview(names, FILES_LISTED, prefix)


def search_files(context: WorkerContext, pattern: str, path: str = ".") -> str:
    """Find the lines that match a regular expression, as path:line:text."""
    history = context.history
    commit = history.fetch(context.workspace.commit)
    # Git may lack the first, and the pattern may be plain text such as "f(x".
    for syntax in ("-P", "-E", "-F"):
        try:
            command = ("grep", "-nI", syntax, "-e", pattern, commit, "--", _prefix(path).rstrip("/") or ".")
            found = history.repository.git(*command, allow=(0, 1)).decode(errors="replace").splitlines()
            break
        except (GitError, ValueError) as error:
            if syntax == "-F":
                raise Feedback(f"Cannot search for {pattern!r}: {error}") from None
    found = [line.removeprefix(f"{commit}:") for line in found]
    found = list(dict.fromkeys([*found, *_in_documents(context, pattern, _prefix(path))]))
    shown = [line[:300] for line in found[:MATCHES_SHOWN]]
    if len(found) > MATCHES_SHOWN:
        shown.append(f"[{len(found) - MATCHES_SHOWN:,} more matches. Narrow the pattern or the path.]")
    return "\n".join(shown) or f"Nothing matches {pattern!r}."


def _in_documents(context: WorkerContext, pattern: str, prefix: str) -> Iterator[str]:
    library = JobDocuments(context)
    names = [name for name in library.listed if _plain(name).startswith(prefix)]
    if not names:
        return
    import regex  # unlike re, it can be given a time limit, and lets other threads run

    try:
        expression = regex.compile(pattern)
    except regex.error:
        expression = regex.compile(regex.escape(pattern))
    deadline = time.monotonic() + SEARCH_SECONDS
    for document in filter(None, map(library.document, names)):
        context.attempt.check_stop()
        for number, line in enumerate(lines_of(document), 1):
            try:
                match = expression.search(line, timeout=max(deadline - time.monotonic(), 0))
            except TimeoutError:
                raise Feedback(f"The search took over {SEARCH_SECONDS} s. Use a simpler pattern.") from None
            if match:  # a line of prose is long, so it is shown from near the match
                yield f"{document.name}:{number}:{line[max(0, match.start() - 100) :]}"


def read_file(
    context: WorkerContext, path: str, start_line: PositiveInt = 1, lines: PositiveInt = PAGE_LINES
) -> str:
    """Read a text file or a document. A long one comes in pages."""
    name = path.strip().removeprefix("./")
    document = JobDocuments(context).document(name)
    text = None if document and name not in context.workspace.listing() else decode(content_of(context, path))
    if text is not None:
        return _page(path, text.removesuffix("\n").split("\n") if text else [], start_line, lines)
    if document:
        return as_data(_page(path, lines_of(document), start_line, lines), "document")
    raise Feedback(f"{path} is a binary file.")


def _page(path: str, every_line: list[str], start_line: int, lines: int) -> str:
    page, size = [], 0
    for line in every_line[start_line - 1 : start_line - 1 + lines]:
        line = line.removesuffix("\r")
        page.append(line if len(line) <= LINE_CHARACTERS else f"{line[:LINE_CHARACTERS]}[... line cut]")
        size += len(page[-1]) + 1
        if size > PAGE_CHARACTERS - LINE_CHARACTERS:
            break
    last = start_line - 1 + len(page)
    if not page:
        return f"[{path} has {counted(len(every_line), 'line')}.]"
    if len(page) < len(every_line):
        onward = f" Read on with start_line={last + 1}." if last < len(every_line) else ""
        page.append(f"[Lines {start_line} to {last} of {len(every_line)}.{onward}]")
    return "\n".join(page)


def content_of(context: WorkerContext, path: str) -> bytes:
    file = context.workspace.resolve(path)
    if file.is_dir():
        raise Feedback(f"{path} is a folder. Use list_files.")
    if not file.is_file():
        names = _names(context)
        alike = [name for name in names if Path(name).name == file.name] or difflib.get_close_matches(
            path, names[:5000]
        )
        raise Feedback(
            f"There is no file {path}." + (f" Did you mean {', '.join(alike[:3])}?" if alike else "")
        )
    if file.stat().st_size > MAX_FILE_BYTES:
        raise Feedback(f"{path} is over {MAX_FILE_BYTES >> 20} MB. Use search_files.")
    return file.read_bytes()


def _names(context: WorkerContext) -> list[str]:
    return list(dict.fromkeys([*context.workspace.listing(), *JobDocuments(context).listed]))


def _plain(name: str) -> str:
    """A document's name in the form of `_prefix`. A URL has empty parts."""
    return "".join(f"{part}/" for part in name.split("/") if part)


def _prefix(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts or (path.startswith("/") and parts):
        raise NotPermitted(
            f"Refused: {path} is outside the workspace. Use a path relative to its top folder."
        )
    return "".join(f"{part}/" for part in parts)
