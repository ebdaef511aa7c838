"""Listing and reading the job's files and documents, a page at a time."""

import difflib
import os
from itertools import islice
from pathlib import Path

from pydantic import PositiveInt

from rolecall.errors import Feedback, NotPermitted
from rolecall.files.overview import overview
from rolecall.files.text_files import with_line_feeds
from rolecall.images import is_image
from rolecall.prompts import as_data
from rolecall.protocol.journal import ToolResult
from rolecall.runtime.documents import JobDocuments, lines_of
from rolecall.text import counted, decode
from rolecall_workers.context import WorkerContext
from rolecall_workers.tools.images import image_named, with_images

FILES_LISTED = 200
IGNORED_FILES_SEEN = 100_000
PAGE_LINES = 400
PAGE_CHARACTERS = 11_000
LINE_CHARACTERS = 2000
MAX_FILE_BYTES = 20 * 2**20


def list_files(context: WorkerContext, path: str = ".") -> str:
    """List the files in a folder and below it. A large folder is shown one level deep."""
    prefix = prefix_of(path)
    documents = [name for name in JobDocuments(context).listed if f"{name}/".startswith(prefix)]
    names = list(dict.fromkeys([*files_under(context, path), *documents]))
    return overview(names, FILES_LISTED, prefix) if names else why_empty(context, path)


def files_under(context: WorkerContext, path: str) -> list[str]:
    """Lists the project's files there. A path that has none may hold ignored ones, such as dependencies."""
    prefix, workspace = prefix_of(path), context.workspace
    names = [name for name in workspace.listing() if f"{name}/".startswith(prefix)]
    if names or not prefix or workspace.is_empty:
        return names
    places = workspace.layers_of(prefix)
    if places and places[0].is_file():
        return [workspace.resolve(prefix).relative_to(workspace.folder.work).as_posix()]
    found = (
        prefix + Path(parent, name).relative_to(place).as_posix()
        for place in places
        for parent, _, files in os.walk(place)
        for name in files
    )
    return sorted(set(islice(found, IGNORED_FILES_SEEN)))


def why_empty(context: WorkerContext, path: str) -> str:
    prefix = prefix_of(path)
    if not prefix or context.workspace.is_empty or context.workspace.resolve(prefix).is_dir():
        return f"There are no files in {path}."
    return _ignored_notice(context, path) or f"There is no file or folder {path}."


def _ignored_notice(context: WorkerContext, path: str) -> str | None:
    workspace = context.workspace
    name = workspace.resolve(path).relative_to(workspace.folder.work).as_posix()
    if workspace.ignored([name, f"{name}/"]):
        return f"Git ignores {path}. The user may have it, but ignored files are not copied here."
    return None


def read_file(
    context: WorkerContext, path: str, start_line: PositiveInt = 1, lines: PositiveInt = PAGE_LINES
) -> str | ToolResult:
    """Read a text file or a document, or look at an image. A long one comes in pages."""
    name, library = path.strip().removeprefix("./"), JobDocuments(context)
    is_file, document = name in context.workspace.listing(), library.document(name)
    if not is_file and (image := image_named(library, name)):
        return with_images(context, path, [image])
    if is_file or not document:
        if is_image(content := content_of(context, path)):
            return with_images(context, path, [content])
        if (text := decode(content)) is not None:
            text = with_line_feeds(text)
            return _page(path, text.removesuffix("\n").split("\n") if text else [], start_line, lines)
    if document:
        return as_data(_page(path, lines_of(document), start_line, lines), "document")
    raise Feedback(f"{path} is a binary file.")


def _page(path: str, every_line: list[str], start_line: int, lines: int) -> str:
    page, size = [], 0
    for line in every_line[start_line - 1 : start_line - 1 + lines]:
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
    file = next(iter(context.workspace.layers_of(path)), context.workspace.resolve(path))
    if file.is_dir():
        raise Feedback(f"{path} is a folder. Use list_files.")
    if not file.is_file():
        name = path.strip().removeprefix("./")
        if skip := next((each for each in JobDocuments(context).skipped if each.name == name), None):
            raise Feedback(f"{name} is one of the user's documents, but it was skipped: {skip.reason}.")
        names = _names(context)
        alike = [name for name in names if Path(name).name == file.name] or difflib.get_close_matches(
            path, names[:5000]
        )
        hints = [f"Did you mean {', '.join(alike[:3])}?" if alike else None, _ignored_notice(context, path)]
        raise Feedback(" ".join([f"There is no file {path}.", *filter(None, hints)]))
    if file.stat().st_size > MAX_FILE_BYTES:
        raise Feedback(f"{path} is over {MAX_FILE_BYTES >> 20} MB. Use search_files.")
    return file.read_bytes()


def _names(context: WorkerContext) -> list[str]:
    return list(dict.fromkeys([*context.workspace.listing(), *JobDocuments(context).listed]))


def as_prefix(name: str) -> str:
    """A document's name in the form of `prefix_of`. A URL has empty parts."""
    return "".join(f"{part}/" for part in name.split("/") if part)


def prefix_of(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts or (path.startswith("/") and parts):
        raise NotPermitted(
            f"Refused: {path} is outside the workspace. Use a path relative to its top folder."
        )
    return "".join(f"{part}/" for part in parts)
