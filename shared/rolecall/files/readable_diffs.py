"""Makes a diff for people and models to read, in which each file is text, whatever its encoding."""

from rolecall.files.repository import Blob, Repository
from rolecall.files.text_files import TextFile
from rolecall.text import well_formed


def readable_diff(repository: Repository, old: str, new: str, *options: str) -> str:
    """Returns the diff of two commits. A line at its top names each file whose encoding was changed."""
    changes = repository.changes(old, new)
    contents = repository.read_many([blob for pair in changes.values() for blob in pair if blob])
    recoded: tuple[dict[str, Blob], dict[str, Blob]] = ({}, {})
    notes = []
    for path, blobs in changes.items():
        before, after = _versions(*(contents[blob] if blob else None for blob in blobs))
        if before and after and _was_converted(before, after):
            notes.append(f"[{path} was {before.format}, and is now {after.format}.]\n")
        for side, blob, file in zip(recoded, blobs, (before, after), strict=True):
            if blob and file and not (file.encoding == "utf-8" or file.raw == file.text.encode()):
                side[path] = repository.write(blob.mode, file.text.encode())
    old, new = (
        repository.commit([commit], side) if side else commit
        for commit, side in zip((old, new), recoded, strict=True)
    )
    return well_formed("".join(notes)) + repository.diff(old, new, *options).decode(errors="replace")


def _versions(old: bytes | None, new: bytes | None) -> tuple[TextFile | None, TextFile | None]:
    """Reads both in the same encoding where it can, since two guesses would make equal lines differ."""
    before = None if old is None else TextFile.of(old)
    return before, None if new is None else TextFile.of(new, before.encoding if before else None)


def _was_converted(before: TextFile, after: TextFile) -> bool:
    """A file that has lost its last accent is plain ASCII, which its old encoding can say just as well."""
    is_ascii = after.raw.isascii() and b"\0" not in before.raw + after.raw
    return before.mark != after.mark or (before.encoding != after.encoding and not is_ascii)
