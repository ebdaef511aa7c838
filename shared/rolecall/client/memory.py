"""Long-term memory as a user reads and writes it."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from rolecall.client.users import checked_user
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
        kind: Literal["note", "preference", "fact"] | None = None,
        repo: str | Path | None = None,
        supersedes: str | None = None,
        user: str | None = None,
    ) -> list[Entry]:
        """Keeps the text word for word. An order such as "Never add sugar" is taken for a preference."""
        is_order = len(text) <= LONGEST_PREFERENCE and _ORDER.match(text.strip())
        kind = kind or ("preference" if is_order or (tags or {}).get("kind") == "preference" else "note")
        entry = _entry(text=text, kind=kind, source="user", tags=tags, repo=repo, user=user)
        memory = self._services.settled_memory()
        if supersedes and self._known([supersedes], entry.user)[0].user != entry.user:
            raise InputError(f"Entry {supersedes} is a user's own. Name that user to correct it.")
        # The same text is the same entry, corrected or not. A correction may differ in a letter.
        added = memory.reinstate(memory.add([entry], merges=not supersedes))
        if supersedes:
            memory.supersede(supersedes, added[0].id)
        return added

    def add_from(
        self, path: str | Path, tags: Tags = None, *, repo: str | Path | None = None, user: str | None = None
    ) -> list[Entry]:
        """Adds a file, a folder or a URL. What cannot be read is named in a warning."""
        from rolecall.documents import Document, read_documents

        entries = []
        for found in read_documents([str(path)], self._services.settings.fetch_allow):
            if isinstance(found, Document):
                entries.append(_entry(text=found.text, source=found.name, tags=tags, repo=repo, user=user))
            else:
                log.warning("%s", found)
        if not entries:
            raise InputError(f"No document in {path} can be read.")
        return self._services.memory().add(entries)

    def search(
        self,
        query: str,
        k: int = 5,
        tags: Tags = None,
        *,
        user: str | None = None,
        repo: str | Path | None = None,
    ) -> list[Hit]:
        """Returns the best matches, however poor. A `user` or `repo` keeps to what its jobs recall."""
        if not query.strip():
            raise InputError("The query is empty.")
        return self._services.settled_memory().search(
            well_formed(query), k, tags=tags, user=checked_user(user), project=_project(repo)
        )

    def entries(
        self,
        tags: Tags = None,
        limit: int | None = None,
        *,
        user: str | None = None,
        repo: str | Path | None = None,
    ) -> list[Entry]:
        """Lists all entries, or those of one user or project, the newest first."""
        return self._services.settled_memory().entries(tags, limit, checked_user(user), _project(repo))

    def forget(self, ids: Sequence[str] | None = None, *, user: str | None = None) -> list[Entry]:
        """Deletes entries and any summaries of them, and returns all that was deleted.

        With a `user` and no ids, it deletes all of that user's.
        """
        if ids is None and user is None:
            raise InputError("Name the entries to forget, or a user.")
        entries = self.entries(user=user) if ids is None else self._known(ids, checked_user(user))
        return self._services.memory().forget([entry.id for entry in entries])

    def export(self, *, user: str | None = None) -> Iterator[str]:
        """Yields all of memory, or one user's own, as JSON Lines without the line ends."""
        return self._services.settled_memory().export(checked_user(user))

    def restore(self, path: str | Path) -> int:
        """Reads an export, and gives how many of its entries were new."""
        return self._services.memory().restore(read_input_file(Path(path), "export", 2**31).split("\n"))

    def _known(self, ids: Sequence[str], user: str | None) -> list[Entry]:
        found = self._services.settled_memory().get(ids)
        known = {entry.id: entry for entry in found if user in (None, entry.user)}
        if unknown := ", ".join(name for name in ids if name not in known):
            raise UnknownEntry(
                f"Memory has no entry {unknown}{f' of {user}' if user else ''}. Nothing was changed."
            )
        return list(known.values())


def _project(repo: str | Path | None) -> str | None:
    if "\0" in str(repo):
        raise InputError("The repository is neither a path nor a URL.")
    return origin_of(well_formed(str(repo))) if repo else None


def _entry(text: str, tags: Tags, repo: str | Path | None, user: str | None, **fields: Any) -> Entry:
    try:
        return Entry(
            text=well_formed(text),
            tags=dict(tags or {}),
            project=_project(repo),
            user=checked_user(user),
            **fields,
        )
    except ValidationError as error:
        raise InputError(f"Cannot remember that: {problems(error)}.") from None
