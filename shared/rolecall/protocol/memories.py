"""What long-term memory holds, and what a search of it or of a job's documents gives back."""

import hashlib
import json
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from rolecall.protocol.data import Data

MAX_NOTE_CHARACTERS = 10_000_000
MAX_LEARNED_CHARACTERS = 20_000
MAX_TAGS = 64
MAX_USER_CHARACTERS = 200
YEAR_9999 = 253_370_764_800

Kind = Literal["note", "conclusion", "lesson", "preference", "fact", "summary"]
_Label = Annotated[str, Field(max_length=4096)]
_Id = Annotated[str, Field(pattern=r"^[\w.:-]{0,128}$")]


class Entry(Data):
    text: str = Field(max_length=MAX_NOTE_CHARACTERS)
    kind: Kind = "note"
    source: _Label = ""
    job: _Label | None = None
    project: _Label | None = None
    """An entry with no project applies to every project."""
    tags: dict[_Label, _Label] = Field(default={}, max_length=MAX_TAGS)
    time: float = Field(default=0, ge=0, le=YEAR_9999)
    """Seconds since the epoch. Left at 0, it becomes the time of storing."""
    id: _Id = ""
    """Left empty, it becomes `content_id()`."""
    superseded_by: _Id | None = None
    rolled_into: _Id | None = None
    """The summary that stands for this entry."""
    details: tuple[_Id, ...] = ()
    """The entries that this summary stands for."""
    user: Annotated[str, Field(min_length=1, max_length=MAX_USER_CHARACTERS)] | None = None
    """Only this user's jobs recall the entry. One with no user is shared."""

    @field_validator("text")
    @classmethod
    def _says_something(cls, text: str) -> str:
        if not text or text.isspace():
            raise ValueError("is empty")
        return text

    @model_validator(mode="after")
    def _is_short_unless_a_note(self) -> Self:
        if self.kind != "note" and len(self.text) > MAX_LEARNED_CHARACTERS:
            raise ValueError(f"a {self.kind} has {MAX_LEARNED_CHARACTERS:,} characters at most")
        return self

    def content_id(self) -> str:
        """Returns an id made from the content, so that repeating a write changes nothing."""
        content = [self.text, self.kind, self.source, self.job, self.project, self.tags, self.details]
        content += [self.user] if self.user else []
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


class MemoryWrite(Data):
    """An entry on its way to Chroma, with the older ones that it contradicts."""

    entry: Entry
    supersedes: tuple[str, ...] = ()


class Lasting(Data):
    """Something that the user said, which will still matter in later jobs."""

    text: str
    kind: Literal["fact", "preference"]
    is_general: bool = False
    """True if it holds for every project, as the entry that it replaces did."""
    supersedes: tuple[str, ...] = ()


class Hit(Data):
    entry: Entry
    score: float
    """The score runs from 0 to 1, and higher is better."""


class Passage(Data):
    content_hash: str
    page: int
    """Pages are counted from 1."""
    text: str
    """A slice of the page, word for word."""
    score: float
