"""What the reader of every format shares: its result, its limits and its refusals."""

import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from rolecall.errors import RolecallError
from rolecall.text import one_line, printable

MAX_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_XML_BYTES = 128 * 2**20
MAX_XML_TAGS = 4_000_000
MAX_CHARACTERS = 10_000_000
MAX_PAGES = 10_000

OFFICE_CONTAINER = bytes.fromhex("d0cf11e0a1b11ae1")
"""An old Office file starts with this, and so does a new one that is encrypted."""
_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".emf", ".wmf", ".mp3", ".mp4", ".ttf", ".otf")


class Unreadable(RolecallError):
    """The message is a clause that can follow the document's name."""


@dataclass
class Extract:
    pages: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    paged: bool = False
    date: str | None = None
    is_text: bool = False
    images: list[Callable[[], bytes]] = field(default_factory=list)
    """Each is read only if an agent asks for it."""
    lost: list[tuple[str, str]] = field(default_factory=list)
    """Each is a part that was not read, and why."""
    _characters: int = 0

    def add(self, text: str, place: str | None = None) -> None:
        self._characters += len(text)
        check_length(self._characters)
        check_size(len(self.pages) + 1, MAX_PAGES, "pages")
        self.pages.append(text)
        self.places += [one_line(printable(place), 100)] if place else []

    def image(self, read: Callable[[], bytes], description: str | None = None) -> str:
        """Returns what stands for the image in the text."""
        self.images.append(read)
        return f"[image {len(self.images)}{f': {one_line(description, 300)}' if description else ''}]"

    def lose(self, part: str, reason: str) -> None:
        self.lost += [] if (part, reason) in self.lost else [(part, reason)]


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (Unreadable, ImportError):
        raise
    except Exception as error:  # on a damaged file, the parsers raise errors of every kind
        reason = one_line(printable(str(error))).rstrip(".") or type(error).__name__
        raise Unreadable(f"it is damaged ({reason})") from None


def checked_archive(raw: bytes) -> zipfile.ZipFile:
    """Refuses, in little memory, a zip file that would take too much once it is parsed."""
    archive = zipfile.ZipFile(io.BytesIO(raw))
    members = archive.infolist()
    if any(member.flag_bits & 1 for member in members):
        raise encrypted()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise Unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB")
    parsed = [member for member in members if not member.filename.lower().endswith(_MEDIA)]
    check_size(sum(member.file_size for member in parsed), MAX_XML_BYTES, "bytes of XML")
    tags = 0
    for member in parsed:
        with archive.open(member) as part:
            for chunk in iter(partial(part.read, 2**20), b""):
                check_size(tags := tags + chunk.count(b"<"), MAX_XML_TAGS, "XML tags")
    return archive


def row_of(cells: list[str]) -> str:
    return " | ".join(" ".join(cell.split()) for cell in cells).strip()


def raised(text: str) -> str:
    """Marks a superscript that would otherwise join the number before it: 10^6 is not 106."""
    return f"^{text}" if text.lstrip("-−+")[:1].isdigit() else text


def day_of(moment: datetime | None) -> str | None:
    return moment.date().isoformat() if moment else None


def encrypted() -> Unreadable:
    return Unreadable("it is encrypted; save a copy with no password")


def too_large(limit: int) -> Unreadable:
    return Unreadable(f"it is larger than the limit of {limit >> 20} MB")


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise Unreadable(f"it has more than the limit of {limit:,} {unit}")


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise Unreadable(f"its text is longer than the limit of {MAX_CHARACTERS:,} characters")
