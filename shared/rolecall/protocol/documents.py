"""The documents that a job reads, as they are read and as they are stored."""

import hashlib
from typing import Literal

from rolecall.protocol.data import Data

HAS_AN_IMAGE = "[This page has an image.]"


class _Described(Data):
    paged: bool = False
    """Whether a reader sees these pages too, so that a citation can name one."""
    places: tuple[str, ...] = ()
    """What each page is called, if it is a sheet, a slide, a cell or a section."""
    date: str | None = None

    def place_of(self, page: int) -> str | None:
        return self.places[page - 1] if self.places else f"page {page}" if self.paged else None


class Document(_Described):
    name: str
    """Its URL, or its path within the folder that the user named."""
    pages: tuple[str, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(self.pages)


class Skip(Data):
    """A document, or a part of one, that could not be read."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"Skipped {self.name}: {self.reason}."


class _Stored(Data):
    version: Literal[1] = 1

    def content_hash(self) -> str:
        return hashlib.sha256(self.encode().encode()).hexdigest()[:32]


class Content(_Stored):
    """The blob `document-HASH`. It has no name, so that copies and later jobs share it."""

    pages: tuple[str, ...]


class Listed(_Described):
    content_hash: str
    original: str | None = None
    """The blob with the file itself, for code and for its images, if that is more than its text."""
    is_text: bool = False
    """True if the text is the whole file."""


class Manifest(_Stored):
    """The blob `documents-HASH`: a job's documents, by name."""

    documents: dict[str, Listed] = {}
    skipped: tuple[Skip, ...] = ()
