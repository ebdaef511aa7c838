"""Long-term memory as a user reads and writes it."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from rolecall.errors import InputError, UnknownEntry
from rolecall.files.snapshots import origin_of
from rolecall.protocol.data import problems
from rolecall.protocol.memories import Entry, Hit
from rolecall.services import Services
from rolecall.text import read_input_file, well_formed

LONGEST_PREFERENCE = 500

_ORDER = re.compile(
    r"(please |i |we )?(never|always|don['’]t|do not|prefer|avoid|from now on)\b"
    r"|(请|我们?)?(永远|从不|总是|不要|绝不|务必|以后|更喜欢)",
    re.IGNORECASE,
)

Tags = Mapping[str, str] | None
log = logging.getLogger("rolecall")


class Notebook:
    """The team's long-term memory, which is `client.memory`."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def add(
        self,
        text: str,
        tags: Tags = None,
        *,
        kind: Literal["note", "preference"] | None = None,
        repo: str | Path | None = None,
        supersedes: str | None = None,
    ) -> list[Entry]:
        """Keeps the text word for word. An order such as "Never add sugar" is taken for a preference."""
        is_order = len(text) <= LONGEST_PREFERENCE and _ORDER.match(text.strip())
        kind = kind or ("preference" if is_order or (tags or {}).get("kind") == "preference" else "note")
        entry = _entry(text=text, kind=kind, source="user", tags=tags, repo=repo)
        memory = self._services.memory()
        if supersedes:
            self._check_known([supersedes])
        added = memory.reinstate(memory.add([entry]))  # the same text is the same entry, corrected or not
        if supersedes:
            memory.supersede(supersedes, added[0].id)
        return added

    def add_from(self, path: str | Path, tags: Tags = None, *, repo: str | Path | None = None) -> list[Entry]:
        """Adds a file, a folder or a URL. What cannot be read is named in a warning."""
        from rolecall.documents import Document, read_documents

        entries = []
        for found in read_documents([str(path)], self._services.settings.fetch_allow):
            if isinstance(found, Document):
                entries.append(_entry(text=found.text, source=found.name, tags=tags, repo=repo))
            else:
                log.warning("%s", found)
        if not entries:
            raise InputError(f"No document in {path} can be read.")
        return self._services.memory().add(entries)

    def search(self, query: str, k: int = 5, tags: Tags = None) -> list[Hit]:
        """Returns the best matches, however poor they are."""
        if not query.strip():
            raise InputError("The query is empty.")
        return self._services.memory().search(well_formed(query), k, tags=tags)

    def entries(self, tags: Tags = None, limit: int | None = None) -> list[Entry]:
        """Lists entries, the newest first."""
        return self._services.memory().entries(tags, limit)

    def forget(self, ids: Sequence[str]) -> list[Entry]:
        """Deletes entries and any summaries of them, and returns all that was deleted."""
        self._check_known(ids)
        return self._services.memory().forget(ids)

    def export(self) -> Iterator[str]:
        """Yields all of memory as JSON Lines, without the line ends."""
        return self._services.memory().export()

    def restore(self, path: str | Path) -> int:
        """Reads an export, and gives how many of its entries were new."""
        return self._services.memory().restore(read_input_file(Path(path), "export", 2**31).split("\n"))

    def _check_known(self, ids: Sequence[str]) -> None:
        known = {entry.id for entry in self._services.memory().get(ids)}
        if unknown := [name for name in ids if name not in known]:
            raise UnknownEntry(f"Memory has no entry {', '.join(unknown)}. Nothing was changed.")


def _entry(text: str, tags: Tags, repo: str | Path | None, **fields: Any) -> Entry:
    try:
        return Entry(
            text=well_formed(text),
            tags=dict(tags or {}),
            project=origin_of(str(repo)) if repo else None,
            **fields,
        )
    except ValidationError as error:
        raise InputError(f"Cannot remember that: {problems(error)}.") from None
