"""Stores memory's entries in three Chroma collections:

    PREFIX.memory                   the entries; the other two are derived from it
    PREFIX.memory-words             which entries hold a term (see word_index.py)
    PREFIX.memory-vectors.EMBEDDER  a vector for each entry, one collection for each embedder

An entry is written after its words and vector, and deleted after them. Whatever an interruption
leaves behind is never shown, and doing the same again completes the work.
"""

import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rolecall.lazy import lazy
from rolecall.memory.chroma import Chroma, ChromaRow, Collection, Condition, all_of, batches, digest
from rolecall.memory.embedders import Embedder, vector_rows
from rolecall.memory.word_index import Turn, WordIndex
from rolecall.protocol.memories import Entry, Kind

ENTRIES_PER_WRITE = 5000
VECTORS_PER_WRITE = 100
_VECTORS = "memory-vectors"
_TAG = "tag:"
# Chroma has no null, so these are stored as "".
_OPTIONAL = ("job", "project", "superseded_by", "rolled_into")
# This row of the word index holds marks. Each write leaves a random one under its embedder's name, and
# each embedder records which of the others' marks it has caught up with. This works without a lock.
_MARKS = "marks"
_catching_up = threading.Lock()  # it only spares a process's threads from repeating the work


@dataclass(frozen=True)
class Scope:
    """This says which entries a search may return."""

    projects: tuple[str, ...] = ()
    """An entry must be in one of these, where "" means no project. An empty tuple allows all."""
    users: tuple[str, ...] = ()
    """The same for users, where "" means shared."""
    kinds: tuple[Kind, ...] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    current: bool = False
    """If this is set, superseded entries are left out."""

    def admits(self, entry: Entry) -> bool:
        return (
            (not self.projects or (entry.project or "") in self.projects)
            and (not self.users or (entry.user or "") in self.users)
            and (not self.kinds or entry.kind in self.kinds)
            and self.tags.items() <= entry.tags.items()
            and not (self.current and entry.superseded_by)
        )

    def fixed_conditions(self) -> list[Condition]:
        choices = {"project": self.projects, "kind": self.kinds}
        among: list[Condition] = [
            {label: {"$in": list(values)}} for label, values in choices.items() if values
        ]
        # A shared entry has neither label, and Chroma's $ne is true of a label that is missing.
        owners: list[Condition] = [
            {"user": user} if user else {"has_user": {"$ne": "yes"}} for user in self.users
        ]
        among += [{"$or": owners}] if owners[1:] else owners
        return [*among, *({_TAG + key: value} for key, value in self.tags.items())]

    def conditions(self) -> list[Condition]:
        return self.fixed_conditions() + ([{"superseded_by": ""}] if self.current else [])


class EntryStore:
    """Each operation opens its own store, so that no process holds on to a stale view."""

    def __init__(self, chroma: Chroma, embedder: Embedder, turn: Turn) -> None:
        self._chroma = chroma
        self._turn = turn
        self.embedder = embedder
        self.entries = chroma.open("memory")

    @lazy
    def words(self) -> WordIndex:
        return WordIndex(self._chroma.open("memory-words"), self._turn)

    @lazy
    def vectors(self) -> Collection:
        return self._chroma.open(_VECTORS, embedder=self.embedder.identity)

    def get(self, ids: Sequence[str]) -> dict[str, Entry]:
        return {row.id: _entry_of(row) for row in self.entries.get(ids, "metadatas", "documents")}

    def select(self, conditions: Sequence[Condition] = ()) -> Iterator[Entry]:
        """Yields the entries that meet the conditions, in the order of writing."""
        for ids in batches(self.entries.ids(all_of(conditions))):
            yield from self.get(ids).values()

    def put(self, entries: Sequence[Entry]) -> int:
        """Stores those whose id is new, and says how many they were."""
        by_id = {entry.id: entry for entry in reversed(entries)}
        new = [by_id[id] for id in self.entries.missing(list(dict.fromkeys(entry.id for entry in entries)))]
        for batch in batches(new, ENTRIES_PER_WRITE):
            self._embed(batch)
            self.words.add(batch)
            self._leave_mark()  # this process may die before it leaves the next mark
            self.entries.add([_row_of(entry) for entry in batch])
            self._leave_mark()  # another embedder may have caught up in between
        return len(new)

    def remove(self, entries: Sequence[Entry]) -> None:
        ids = [entry.id for entry in entries]
        self.words.remove(entries)
        for vectors in self._chroma.of_every_embedder(_VECTORS):
            vectors.delete(ids)
        self.entries.delete(ids)

    def catch_up(self) -> None:
        """Returns a vector to every entry that was written under another embedder."""
        if self._unseen_marks() is None:
            return
        with _catching_up:
            if (marks := self._unseen_marks()) is not None:
                for ids in batches(self.entries.ids(), VECTORS_PER_WRITE):
                    self._embed(list(self.get(self.vectors.missing(ids)).values()))
                self.words.rows.upsert([ChromaRow(_MARKS, {f"seen:{digest(self.embedder.identity)}": marks})])

    def _unseen_marks(self) -> str | None:
        me = digest(self.embedder.identity)
        metadata = next((row.metadata for row in self.words.rows.get([_MARKS], "metadatas")), {})
        others = (mark for by, mark in metadata.items() if by.startswith("wrote:") and by != f"wrote:{me}")
        marks = " ".join(sorted(others))
        return None if marks == metadata.get(f"seen:{me}", "") else marks

    def _leave_mark(self) -> None:
        mark = {f"wrote:{digest(self.embedder.identity)}": secrets.token_hex(8)}
        self.words.rows.upsert([ChromaRow(_MARKS, mark)])

    def _embed(self, entries: Sequence[Entry]) -> None:
        rows = [ChromaRow(entry.id, _fixed_metadata(entry), entry.text) for entry in entries]
        for batch in batches(rows, VECTORS_PER_WRITE):
            self.vectors.upsert(vector_rows(self.embedder, batch))


def _fixed_metadata(entry: Entry) -> dict[str, str]:
    """Returns the metadata that searches filter by. It never changes, so vectors can carry a copy."""
    tags = {_TAG + key: value for key, value in entry.tags.items()}
    owner = {"user": entry.user, "has_user": "yes"} if entry.user else {}
    return {"kind": entry.kind, "project": entry.project or "", **owner, **tags}


def _row_of(entry: Entry) -> ChromaRow:
    metadata = {name: getattr(entry, name) or "" for name in _OPTIONAL}
    metadata |= {"source": entry.source, "time": float(entry.time), "details": " ".join(entry.details)}
    return ChromaRow(entry.id, metadata | _fixed_metadata(entry), entry.text)


def _entry_of(row: ChromaRow) -> Entry:
    metadata = row.metadata
    return Entry(
        id=row.id,
        text=row.text,
        kind=metadata["kind"],
        source=metadata["source"],
        time=metadata["time"],
        user=metadata.get("user"),
        details=metadata["details"].split(),
        tags={key.removeprefix(_TAG): metadata[key] for key in sorted(metadata) if key.startswith(_TAG)},
        **{name: metadata[name] or None for name in _OPTIONAL},
    )
