"""Reads the documents in the folders, files and URLs that a user names."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

from rolecall.documents.formats import document_of, extracted
from rolecall.documents.formats.reader import MAX_BYTES, Unreadable, too_large
from rolecall.errors import InputError
from rolecall.paths import expanded
from rolecall.protocol.documents import Document, Skip
from rolecall.text import printable

MAX_FILES = 20_000

_LEFT_OUT = ("node_modules", "__pycache__")
_URL = re.compile(r"https?://(?P<login>[^/?#]*@)?", re.IGNORECASE)


@dataclass(frozen=True)
class ReadFile:
    document: Document
    original: bytes | None
    """This is None if the text is the whole file."""


def read_documents(sources: Sequence[str], allowed: Collection[str] = ()) -> Iterator[Document | Skip]:
    return (each.document if isinstance(each, ReadFile) else each for each in read_files(sources, allowed))


def read_files(sources: Sequence[str], allowed: Collection[str] = ()) -> Iterator[ReadFile | Skip]:
    """Yields each document under a unique name. A missing path raises InputError before any is read.

    A URL may be on a private host. Its redirects may lead to another only if that is `allowed`.
    """
    named: dict[str, Path | Skip | None] = {}
    seen: set[Path] = set()
    for source in dict.fromkeys(sources):
        if url := _URL.match(source):
            if url["login"]:
                raise InputError("A document's URL cannot hold a password. Download it, and name the file.")
            named[source] = None
            continue
        top = _existing(source)
        for name, found in islice(_files(top), MAX_FILES + 1):
            if found not in seen:
                named[_free_name(name, top, named)] = found
                seen.update([found] if isinstance(found, Path) else [])
        if len(named) > MAX_FILES:
            raise InputError(f"{source} brings the documents past the limit of {MAX_FILES:,}. Name fewer.")
    return (item for name, found in named.items() for item in _read(name, found, allowed))


def is_web_address(source: str) -> bool:
    return bool(_URL.match(source))


def _existing(source: str) -> Path:
    try:
        if source:
            return expanded(source).resolve(strict=True)
        reason = "the path is empty"
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise InputError(f"Cannot read the documents at {source}: {reason}. Name a folder, a file or a URL.")


def _files(top: Path) -> Iterator[tuple[str, Path | Skip]]:
    """Yields the files under `top`, but no hidden ones, since those often hold keys."""
    if not top.is_dir():
        yield top.name, top
        return
    errors: list[OSError] = []
    for folder, folders, files in os.walk(top, onerror=errors.append):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _LEFT_OUT)
        links = [name for name in folders if Path(folder, name).is_symlink()]
        for path in (Path(folder, name) for name in sorted(files + links) if not name.startswith(".")):
            name = path.relative_to(top).as_posix()
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(top):
                yield name, Skip(name=_shown(name), reason="it is a link that leads out of the folder")
            elif path.name not in links:
                yield name, path
    for error in errors:
        name = os.path.relpath(error.filename, top)
        yield name, Skip(name=_shown(error.filename), reason=f"it cannot be opened ({error.strerror})")


def _free_name(name: str, top: Path, taken: Collection[str]) -> str:
    """Returns a name that is not taken, putting the folder's name in front if need be."""
    folder = top.name if top.is_dir() else top.parent.name
    candidates = chain([name, f"{folder}/{name}"], (f"{folder}-{number}/{name}" for number in count(2)))
    return next(each for each in map(_shown, candidates) if each not in taken)


def _shown(name: str) -> str:
    return printable(name).replace("\n", " ")


def _read(name: str, found: Path | Skip | None, allowed: Collection[str]) -> list[ReadFile | Skip]:
    if isinstance(found, Skip):
        return [found]
    try:
        raw, media_type, charset = (_content(found), "", None) if found else _from_the_web(name, allowed)
        extract = extracted(name, raw, media_type, charset)
    except Unreadable as error:
        return [Skip(name=name, reason=str(error))]
    document, lost = document_of(name, extract)
    return [ReadFile(document, None if extract.is_text else raw), *lost]


def _content(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise Unreadable("it is not an ordinary file")
        if path.stat().st_size > MAX_BYTES:
            raise too_large(MAX_BYTES)
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"it cannot be opened ({error.strerror})") from None


def _from_the_web(url: str, allowed: Collection[str]) -> tuple[bytes, str, str | None]:
    from rolecall.documents.fetching import Fetcher, web_address  # httpx is slow to import

    page = Fetcher((*allowed, web_address(url).raw_host.decode())).get(url)
    return page.body, page.media_type, page.charset
