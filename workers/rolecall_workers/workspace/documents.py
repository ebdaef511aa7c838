"""Writes a job's documents into the folder that a sandbox reads as ROLECALL_DOCS."""

from contextlib import suppress
from pathlib import Path

from rolecall.runtime.documents import JobDocuments


def write_documents(library: JobDocuments, folder: Path) -> None:
    for name, listed in library.listed.items():
        path, text = path_of(name, folder), "\n\n".join(library.pages(listed.content_hash)).encode()
        with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):  # as for "a" beside "a/b"
            path.parent.mkdir(parents=True, exist_ok=True)
            if not listed.is_text and f"{name}.txt" not in library.listed:
                text_of(path).write_bytes(text)
            if (original := library.original(name)) or listed.is_text:
                path.write_bytes(original or text)


def path_of(name: str, folder: Path) -> Path:
    """A document from the web goes under its host and path."""
    parts = (part for part in name.partition("://")[2 if "://" in name else 0].split("/") if part.strip("."))
    return folder.joinpath(*(part.encode()[-240:].decode(errors="ignore") for part in parts))


def text_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.txt")
