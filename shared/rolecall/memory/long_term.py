"""Long-term memory, shared by all roles and all processes."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.memory import archive
from rolecall.memory.chroma import Chroma, Condition, Labels, all_of
from rolecall.memory.chunks import chunks
from rolecall.memory.embedders import Embedder, embedder_of
from rolecall.memory.likeness import by_subject, same_meaning
from rolecall.memory.matching import best_matches
from rolecall.memory.ranking import checked_query, freshness, least_relevant
from rolecall.memory.rows import Scope
from rolecall.memory.shelf import Shelf
from rolecall.protocol.memories import MAX_LEARNED_CHARACTERS, Entry, Hit, Kind
from rolecall.text import well_formed

NOTE_CHUNK_CHARACTERS = 1500
SUPERSEDED_SHARE = 0.5
NEIGHBOURS = 3
# Counting scans the collection, and a large count matters only roughly, so it is kept for a while.
LARGE_COUNT = 2000
SECONDS_A_COUNT_LASTS = 60
_LEARNED: tuple[Kind, ...] = ("conclusion", "lesson", "preference", "summary")

Tags = Mapping[str, str] | None


class Memory:
    """Threads can share it. Any method raises Unreachable while Chroma is down, and can be repeated."""

    def __init__(self, chroma_url: str, settings: Settings, embedder: Embedder | None = None) -> None:
        self._chroma = Chroma(chroma_url, settings.key_prefix)
        self._embedder = embedder or embedder_of(settings)
        self._last_count = (0, 0.0)

    def add(self, entries: Iterable[Entry]) -> list[Entry]:
        """Returns them as stored: a long note as its chunks, a duplicate as the entry it merged into."""
        now = round(time.time(), 3)
        pieces = [piece for entry in entries for piece in _pieces(_stamped(entry, now))]
        shelf = self._open()
        shelf.put([piece for piece in pieces if piece.kind == "note"])
        ids = [piece.id if piece.kind == "note" else self._merge_or_put(shelf, piece) for piece in pieces]
        stored = shelf.get(ids)
        return [stored[id] for id in ids if id in stored]

    def search(self, query: str, k: int = 5, *, tags: Tags = None, project: str | None = None) -> list[Hit]:
        """The best matches, however poor or old. Without a project, those of every project."""
        scope = Scope(projects=("", project) if project else (), tags=tags or {})
        hits = [
            hit.but(score=hit.score * SUPERSEDED_SHARE) if hit.entry.superseded_by else hit
            for hit in self._matches(self._open(), query, scope, k)
        ]
        return _best_first(hits)[:k]

    def recall(self, query: str, *, project: str | None = None, tags: Tags = None, k: int = 5) -> list[Hit]:
        """What is relevant and current, if anything. Without a project, only entries that have none."""
        now = time.time()
        hits = [
            hit.but(score=hit.score * freshness(now - hit.entry.time))
            for hit in self._relevant(query, _applying_to(project, tags), k)
        ]
        chosen: list[Hit] = []
        for hit in _best_first(hits):
            if len(chosen) < k and not any(_covers(earlier.entry, hit.entry) for earlier in chosen):
                chosen.append(hit)
        return chosen

    def preferences(self, project: str | None = None) -> list[Entry]:
        """Every standing preference that applies, the newest first."""
        return self._newest(_applying_to(project, kinds=("preference",)).conditions())

    def since(self, time: float, *, project: str | None = None) -> list[Entry]:
        """What recall could return and was learned at or after the time, the newest first."""
        return self._newest([*_applying_to(project).conditions(), {"time": {"$gte": float(time)}}])

    def entries(self, tags: Tags = None, limit: int | None = None) -> list[Entry]:
        """Of every project, superseded or not, the newest first."""
        return self._newest(Scope(tags=tags or {}).conditions(), limit)

    def get(self, ids: Sequence[str]) -> list[Entry]:
        """Those that exist, such as the details of a summary."""
        found = self._open().get(ids)
        return [found[id] for id in ids if id in found]

    def forget(self, ids: Sequence[str]) -> list[Entry]:
        """Returns what was deleted: those that existed, and any summary that repeats one of them."""
        shelf = self._open()
        doomed = shelf.get(ids)
        doomed = _summaries_of(shelf, doomed.values()) | doomed
        _release_details(shelf, doomed.values(), but=doomed)
        shelf.remove(list(doomed.values()))
        return list(doomed.values())

    def export(self) -> Iterator[str]:
        """JSON lines, without their line ends."""
        return archive.lines_of(list(self._open().select()))

    def restore(self, lines: Iterable[str]) -> int:
        """Adds an export's entries as they are, and says how many were new. One bad line refuses all."""
        now = round(time.time(), 3)
        entries = [_stamped(entry, now) for entry in archive.entries_in(lines)]
        # An export's notes are chunks already, but a file made by other means may hold a whole one.
        pieces = (
            _pieces(entry) if len(entry.text) > MAX_LEARNED_CHARACTERS else [entry] for entry in entries
        )
        return self._open().put([piece for group in pieces for piece in group])

    def neighbours(self, entry: Entry) -> list[Entry]:
        """Earlier entries of the same project and subject, which this one might contradict.

        Notes are the user's words, and only a preference can replace a preference.
        """
        facts = tuple(kind for kind in _LEARNED if kind != "preference")
        kinds = (entry.kind,) if entry.kind == "preference" else facts
        scope = Scope(projects=(entry.project or "",), kinds=kinds, current=True)
        entry = _stamped(entry, time.time())
        return [
            hit.entry
            for hit in self._relevant(entry.text, scope, NEIGHBOURS + 1)
            if hit.entry.id != entry.id and hit.entry.time <= entry.time
        ][:NEIGHBOURS]

    def supersede(self, old_id: str, new_id: str) -> bool:
        """Marks the old entry and its summary, if any. False unless both exist and the new is current."""
        shelf = self._open()
        found = shelf.get([old_id, new_id])
        if len(found) < 2 or found[new_id].superseded_by:
            return False
        stale = _summaries_of(shelf, [found[old_id]]) | {old_id: found[old_id]}
        stale.pop(new_id, None)
        _release_details(shelf, stale.values(), but=stale)
        shelf.relabel({id: {"superseded_by": entry.superseded_by or new_id} for id, entry in stale.items()})
        return True

    def reinstate(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those that were superseded are current again, as of now."""
        labels: Labels = {"superseded_by": "", "time": round(time.time(), 3)}
        self._open().relabel({entry.id: labels for entry in entries if entry.superseded_by})
        return self.get([entry.id for entry in entries])

    def stale_groups(self, before: float) -> list[list[Entry]]:
        """Old conclusions and lessons that no summary covers, by project, kind, tags and subject."""
        conditions = Scope(kinds=("conclusion", "lesson"), current=True).conditions()
        alike = defaultdict(list)
        for entry in self._open().select(
            [*conditions, {"rolled_into": ""}, {"time": {"$lt": float(before)}}]
        ):
            alike[entry.project, entry.kind, frozenset(entry.tags.items())].append(entry)
        return [group for entries in alike.values() for group in by_subject(entries)]

    def roll_up(self, group: Sequence[Entry], summary_text: str) -> Entry | None:
        """The group's summary, or None if one of it was forgotten, superseded or rolled up meanwhile."""
        if not summary_text.strip() or len({entry.project for entry in group}) != 1:
            raise InputError("A summary needs a text, and entries that are all of one project.")
        details = tuple(sorted({entry.id for entry in group}))
        summary = Entry(
            text=well_formed(summary_text[:MAX_LEARNED_CHARACTERS]),
            kind="summary",
            source="roll-up",
            project=group[0].project,
            tags=dict(set.intersection(*(set(entry.tags.items()) for entry in group))),
            time=max(entry.time for entry in group),
            details=details,
        )
        # The id leaves the text out, so that two who summarise one group make one summary.
        summary = summary.but(id=summary.but(text="").content_id())
        shelf = self._open()
        stored = shelf.get(details).values()
        if sum(not old.superseded_by and old.rolled_into in (None, summary.id) for old in stored) < len(
            details
        ):
            return None
        shelf.put([summary])
        shelf.relabel({id: {"rolled_into": summary.id} for id in details})
        return shelf.get([summary.id]).get(summary.id)

    def check(self) -> str:
        """A line on the state of memory. Raises what a search would, and loads no local model."""
        size = self._open().entries.count()
        held = "1 entry" if size == 1 else f"{size:,} entries"
        return f"{held} in Chroma at {self._chroma.address}; embedder {self._embedder.identity}"

    def _open(self) -> Shelf:
        return Shelf(self._chroma, self._embedder)

    def _matches(self, shelf: Shelf, query: str, scope: Scope, wanted: int) -> list[Hit]:
        query = checked_query(query, wanted)
        size, counted_at = self._last_count
        if size < LARGE_COUNT or time.monotonic() - counted_at > SECONDS_A_COUNT_LASTS:
            size = shelf.entries.count()
            self._last_count = (size, time.monotonic())
        return best_matches(shelf, size, query, scope, wanted) if size and query else []

    def _relevant(self, query: str, scope: Scope, wanted: int) -> list[Hit]:
        hits = self._matches(self._open(), query, scope, wanted)
        size, _ = self._last_count
        return [hit for hit in hits if hit.score >= least_relevant(size)]

    def _merge_or_put(self, shelf: Shelf, entry: Entry) -> str:
        if not shelf.entries.missing([entry.id]):
            return entry.id
        scope = Scope(projects=(entry.project or "",), kinds=(entry.kind,), tags=entry.tags, current=True)
        for hit in self._matches(shelf, entry.text, scope, 5):
            if same_meaning(hit.entry.text, entry.text):
                shelf.relabel({hit.entry.id: {"time": float(max(hit.entry.time, entry.time))}})
                return hit.entry.id
        shelf.put([entry])
        return entry.id

    def _newest(self, conditions: list[Condition], limit: int | None = None) -> list[Entry]:
        if limit is not None and limit < 0:
            raise InputError(f"The limit cannot be {limit}. Give 0 or more.")
        shelf = self._open()
        if limit is not None:
            # Chroma cannot sort. Rather than read everything, look back ever further until there is enough.
            for days in (0.01, 1, 10, 100):
                recent = [*conditions, {"time": {"$gte": time.time() - days * 86400}}]
                if len(shelf.entries.ids(all_of(recent), limit + 1)) > limit:
                    conditions = recent
                    break
        return sorted(shelf.select(conditions), key=lambda entry: -entry.time)[:limit]


def _stamped(entry: Entry, now: float) -> Entry:
    return entry.but(id=entry.id or entry.content_id(), time=entry.time or now)


def _pieces(entry: Entry) -> list[Entry]:
    texts = chunks(entry.text, NOTE_CHUNK_CHARACTERS) if entry.kind == "note" else [entry.text]
    if len(texts) == 1:
        return [entry]
    return [entry.but(text=text, id=f"{entry.id[:120]}-{number}") for number, text in enumerate(texts, 1)]


def _applying_to(project: str | None, tags: Tags = None, kinds: tuple[Kind, ...] = ()) -> Scope:
    return Scope(projects=("", project) if project else ("",), kinds=kinds, tags=tags or {}, current=True)


def _best_first(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit.score)


def _covers(chosen: Entry, other: Entry) -> bool:
    return other.rolled_into == chosen.id or same_meaning(chosen.text, other.text)


def _summaries_of(shelf: Shelf, entries: Iterable[Entry]) -> dict[str, Entry]:
    return shelf.get([entry.rolled_into for entry in entries if entry.rolled_into])


def _release_details(shelf: Shelf, summaries: Iterable[Entry], but: Mapping[str, Entry]) -> None:
    shelf.relabel(
        {id: {"rolled_into": ""} for summary in summaries for id in summary.details if id not in but}
    )
