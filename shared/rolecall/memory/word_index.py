"""Keeps an inverted index, from each term to the entries that hold it, in a Chroma collection.

Chroma answers every condition, `$contains` included, by scanning its collection. Only a look-up by id
costs the same at any size, so a term is a row, with the list of its holders in a label.

Chroma has no transactions, so writers take turns. A turn can run out under a frozen process, but Chroma
merges a row's metadata one by one: a writer puts its new list in a slot of its own choosing and clears the
slots that it read. Writers at once thus leave a list each, readers join them, and the next writer makes
them one again. (A label for each holder would be simpler, but Chroma records every label's name in a schema
that it loads for each request.)
"""

import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from rolecall.memory.chroma import ChromaRow, Collection, batches, digest
from rolecall.memory.words import terms
from rolecall.protocol.memories import Entry

# A commoner term lists only its latest holders and counts the rest, which bounds the cost of a search.
MAX_LISTED = 500
SLOTS = 256

Turn = Callable[[], AbstractContextManager[object]]
"""This makes its caller the only writer among all processes."""
_writing = threading.Lock()


@dataclass(frozen=True)
class Postings:
    listed: tuple[str, ...] = ()
    """This lists the ids of the entries that hold the term, the latest last."""
    unlisted: int = 0

    @property
    def count(self) -> int:
        return len(self.listed) + self.unlisted

    @classmethod
    def joining(cls, lists: Iterable[str]) -> "Postings":
        parts = [encoded.split() for encoded in lists]
        listed = dict.fromkeys(id for part in parts for id in part[1:])
        return cls(tuple(listed), max((int(part[0]) for part in parts), default=0))

    def encode(self) -> str:
        return " ".join((str(self.unlisted), *self.listed))

    def plus(self, ids: Sequence[str]) -> "Postings":
        everyone = tuple(dict.fromkeys((*self.listed, *ids)))
        return Postings(everyone[-MAX_LISTED:], self.unlisted + max(0, len(everyone) - MAX_LISTED))

    def minus(self, ids: Sequence[str]) -> "Postings":
        leaving = set(ids)
        staying = tuple(id for id in self.listed if id not in leaving)
        return Postings(staying, max(0, self.count - len(leaving) - len(staying)))


@dataclass(frozen=True)
class WordIndex:
    rows: Collection
    turn: Turn

    def postings(self, wanted: Iterable[str]) -> dict[str, Postings]:
        ids = {term: digest(term) for term in wanted}
        slots = self._slots(list(ids.values()))
        return {term: Postings.joining(slots.get(id, {}).values()) for term, id in ids.items()}

    def add(self, entries: Sequence[Entry]) -> None:
        self._change(entries, Postings.plus)

    def remove(self, entries: Sequence[Entry]) -> None:
        self._change(entries, Postings.minus)

    def _change(
        self, entries: Sequence[Entry], change: Callable[[Postings, Sequence[str]], Postings]
    ) -> None:
        by_term = defaultdict(list)
        for entry in entries:
            for term in set(terms(entry.text)):
                by_term[term].append(entry.id)
        by_row = {digest(term): entry_ids for term, entry_ids in by_term.items()}
        for ids in batches(list(by_row)):
            with _writing, self.turn():
                known = self._slots(ids)
                metadata = {}
                for id in ids:
                    read = known.get(id, {})
                    holders = change(Postings.joining(read.values()), by_row[id])
                    metadata[id] = dict.fromkeys(read) | {f"slot{secrets.randbelow(SLOTS)}": holders.encode()}
                # An upsert would do for both, but it also moves the row in Chroma's vector index.
                self.rows.upsert([ChromaRow(id, metadata[id]) for id in ids if id not in known])
                self.rows.update_metadata({id: metadata[id] for id in known})

    def _slots(self, ids: Sequence[str]) -> dict[str, dict[str, str]]:
        return {row.id: row.metadata for row in self.rows.get(ids, "metadatas")}
