"""Stores and recalls the long-term memory that all roles and processes share."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain

from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.memory import archive
from rolecall.memory.chroma import Chroma, Condition, Metadata, all_of
from rolecall.memory.chunks import chunks
from rolecall.memory.duplicates import by_subject, same_meaning
from rolecall.memory.embedders import Embedder, embedder_of
from rolecall.memory.entry_store import EntryStore, Scope
from rolecall.memory.matching import best_matches
from rolecall.memory.ranking import checked_query, min_relevant_score, recency_factor
from rolecall.memory.word_index import Turn
from rolecall.memory.words import terms
from rolecall.protocol.memories import MAX_LEARNED_CHARACTERS, Entry, Hit, Kind
from rolecall.text import well_formed

NOTE_CHUNK_CHARACTERS = 1500
SUPERSEDED_SHARE = 0.5
NEIGHBOURS = 3
STANDING_OF_A_USER = 30
# Counting scans the collection, and a large count matters only roughly, so it is kept for a while.
LARGE_COUNT = 2000
SECONDS_A_COUNT_LASTS = 60
_LEARNED: tuple[Kind, ...] = ("conclusion", "lesson", "summary")
_SAID: tuple[Kind, ...] = ("fact", "preference")

Tags = Mapping[str, str] | None


class Memory:
    """Threads can share it. Any method raises Unreachable while Chroma is down, and can be repeated."""

    def __init__(
        self, chroma_url: str, settings: Settings, embedder: Embedder | None = None, turn: Turn = nullcontext
    ) -> None:
        self._turn = turn
        self._chroma = Chroma(chroma_url, settings.key_prefix)
        self._embedder = embedder or embedder_of(settings)
        self._last_count = (0, 0.0)

    def add(self, entries: Iterable[Entry], merges: bool = True) -> list[Entry]:
        """Returns the entries as stored: a long note in chunks, a duplicate as the entry it merged into."""
        now = round(time.time(), 3)
        pieces = [piece for entry in entries for piece in _chunked(_with_id_and_time(entry, now))]
        store = self._open()
        store.put(as_given := [piece for piece in pieces if piece.kind == "note" or not merges])
        known = {piece.id for piece in as_given}
        ids = [piece.id if piece.id in known else self._merge_or_put(store, piece) for piece in pieces]
        stored = store.get(ids)
        return [stored[id] for id in ids if id in stored]

    def search(
        self,
        query: str,
        k: int = 5,
        *,
        tags: Tags = None,
        project: str | None = None,
        user: str | None = None,
    ) -> list[Hit]:
        """Returns the best matches, however poor or old. Without a project or user, it searches every one's.

        The user "" has only what is shared.
        """
        users = () if user is None else _seen_by(user)
        scope = Scope(projects=("", project) if project else (), users=users, tags=tags or {})
        hits = [
            hit.but(score=hit.score * SUPERSEDED_SHARE) if hit.entry.superseded_by else hit
            for hit in self._matches(self._open(), query, scope, k)
        ]
        return _best_first(hits)[:k]

    def recall(
        self,
        query: str,
        *,
        project: str | None = None,
        user: str | None = None,
        tags: Tags = None,
        k: int = 5,
    ) -> list[Hit]:
        """Returns what is relevant and current. Without a project or user, that is only what has none."""
        now = time.time()
        hits = [
            hit.but(score=hit.score * recency_factor(now - hit.entry.time))
            for hit in self._relevant(query, replace(_applying_to(project, user), tags=tags or {}), k)
        ]
        chosen: list[Hit] = []
        for hit in _best_first(hits):
            if len(chosen) < k and not any(_covers(earlier.entry, hit.entry) for earlier in chosen):
                chosen.append(hit)
        return chosen

    def standing(self, project: str | None = None, user: str | None = None) -> list[Entry]:
        """Returns what reaches a job whatever its subject, the newest first.

        That is the shared preferences, and the latest of what the job's own user has said.
        """
        entries = self._newest(replace(_applying_to(project, user), kinds=_SAID).conditions())
        rules = [entry for entry in entries if entry.kind == "preference" and not entry.user]
        own = (
            [entry for entry in entries if (entry.user, entry.kind) == (user, kind)][:STANDING_OF_A_USER]
            for kind in (_SAID if user else ("fact",))
        )
        return [*rules, *chain.from_iterable(own)]

    def since(self, time: float, *, project: str | None = None, user: str | None = None) -> list[Entry]:
        """Returns the current entries that apply and were learned at or after `time`, the newest first."""
        return self._newest([*_applying_to(project, user).conditions(), {"time": {"$gte": float(time)}}])

    def entries(
        self, tags: Tags = None, limit: int | None = None, user: str | None = None, project: str | None = None
    ) -> list[Entry]:
        """Returns all entries, or those of one user or project, superseded or not, the newest first."""
        scope = Scope((project,) if project else (), (user,) if user else (), tags=tags or {})
        return self._newest(scope.conditions(), limit)

    def get(self, ids: Sequence[str]) -> list[Entry]:
        """Returns the entries with these ids, skipping any that does not exist."""
        found = self._open().get(ids)
        return [found[id] for id in ids if id in found]

    def forget(self, ids: Sequence[str]) -> list[Entry]:
        """Deletes and returns the entries, and any summary or unverified conclusion that repeats one."""
        store = self._open()
        deleted = store.get(ids)
        deleted = _repeats_of(store, deleted.values()) | deleted
        deleted = _summaries_of(store, deleted.values()) | deleted
        _release_details(store, deleted)
        store.remove(list(deleted.values()))
        return list(deleted.values())

    def export(self, user: str | None = None) -> Iterator[str]:
        """Yields all of memory, or one user's own, as JSON lines without their line ends."""
        return archive.lines_of(list(self._open().select(Scope(users=(user,) if user else ()).conditions())))

    def restore(self, lines: Iterable[str]) -> int:
        """Adds an export's entries as they are, and says how many were new. One bad line refuses all."""
        now = round(time.time(), 3)
        entries = [_with_id_and_time(entry, now) for entry in archive.entries_in(lines)]
        # An export's notes are chunks already, but a file made by other means may hold a whole one.
        pieces = []
        for entry in entries:
            pieces += _chunked(entry) if len(entry.text) > MAX_LEARNED_CHARACTERS else [entry]
        return self._open().put(pieces)

    def neighbours(self, entry: Entry) -> list[Entry]:
        """Returns the earlier entries of the same project and user which this one might contradict.

        What a job learned is compared with what others learned on its subject. What the user said is compared
        with the latest that they said too, on any subject, and with unverified conclusions.
        Nothing but the user replaces a note.
        """
        entry, is_said = _with_id_and_time(entry, time.time()), entry.kind in _SAID
        scope = _beside(entry, _LEARNED)
        found = [] if is_said else self._relevant(entry.text, scope, NEIGHBOURS + 1)
        others = [hit.entry for hit in found[: NEIGHBOURS + 1]]
        if is_said:
            said = replace(scope, projects=("", entry.project or ""), kinds=_SAID)
            unverified = replace(scope, tags={"verified": "false"})
            for each in (said, unverified):
                others += (hit.entry for hit in self._relevant(entry.text, each, NEIGHBOURS)[:NEIGHBOURS])
            others = [*self._newest(said.conditions(), STANDING_OF_A_USER), *others]
        earlier = {other.id: other for other in others if other.id != entry.id and other.time <= entry.time}
        return list(earlier.values())[: None if is_said else NEIGHBOURS]

    def supersede(self, old_id: str, new_id: str) -> bool:
        """Marks the old entry and its summary, if any. Both must be one user's, and the new one current."""
        store = self._open()
        found = store.get([old_id, new_id])
        if len(found) < 2 or found[new_id].superseded_by or found[old_id].user != found[new_id].user:
            return False
        stale = _repeats_of(store, [found[old_id]], unless=found[new_id]) | {old_id: found[old_id]}
        stale = _summaries_of(store, stale.values()) | stale
        stale.pop(new_id, None)
        _release_details(store, stale)
        store.entries.update_metadata(
            {id: {"superseded_by": entry.superseded_by or new_id} for id, entry in stale.items()}
        )
        return True

    def reinstate(self, entries: Sequence[Entry]) -> list[Entry]:
        """Makes superseded entries current again, dated now."""
        metadata: Metadata = {"superseded_by": "", "time": round(time.time(), 3)}
        self._open().entries.update_metadata({entry.id: metadata for entry in entries if entry.superseded_by})
        return self.get([entry.id for entry in entries])

    def stale_groups(self, before: float, user: str | None = None) -> list[list[Entry]]:
        """Groups a user's old conclusions and lessons that no summary covers, where they are alike."""
        conditions = Scope(users=(user or "",), kinds=("conclusion", "lesson"), current=True).conditions()
        conditions += [{"rolled_into": ""}, {"time": {"$lt": float(before)}}]
        alike = defaultdict(list)
        for entry in self._open().select(conditions):
            alike[entry.project, entry.kind, frozenset(entry.tags.items())].append(entry)
        return [group for entries in alike.values() for group in by_subject(entries)]

    def roll_up(self, group: Sequence[Entry], summary_text: str) -> Entry | None:
        """Stores and returns the group's summary, or None if a member has changed meanwhile."""
        if not summary_text.strip() or len({(entry.project, entry.user) for entry in group}) != 1:
            raise InputError("A summary needs a text, and entries that are all of one project and user.")
        details = tuple(sorted({entry.id for entry in group}))
        summary = Entry(
            text=well_formed(summary_text[:MAX_LEARNED_CHARACTERS]),
            kind="summary",
            source="roll-up",
            project=group[0].project,
            user=group[0].user,
            tags=dict(set.intersection(*(set(entry.tags.items()) for entry in group))),
            time=max(entry.time for entry in group),
            details=details,
        )
        # The id leaves the text out, so that two who summarise one group make one summary.
        summary = summary.but(id=summary.but(text="").content_id())
        store = self._open()
        stored = store.get(details).values()
        unchanged = [old for old in stored if not old.superseded_by and old.rolled_into in (None, summary.id)]
        if len(unchanged) < len(details):
            return None
        store.put([summary])
        store.entries.update_metadata({id: {"rolled_into": summary.id} for id in details})
        return store.get([summary.id]).get(summary.id)

    def check(self) -> str:
        """Describes the state of memory in a line. It raises what a search would, but loads no model."""
        size = self._open().entries.count()
        held = "1 entry" if size == 1 else f"{size:,} entries"
        return f"{held} in Chroma at {self._chroma.address}; embedder {self._embedder.identity}"

    def _open(self) -> EntryStore:
        return EntryStore(self._chroma, self._embedder, self._turn)

    def _matches(self, store: EntryStore, query: str, scope: Scope, wanted: int) -> list[Hit]:
        query = checked_query(query, wanted)
        size, counted_at = self._last_count
        if size < LARGE_COUNT or time.monotonic() - counted_at > SECONDS_A_COUNT_LASTS:
            size = store.entries.count()
            self._last_count = (size, time.monotonic())
        return best_matches(store, size, query, scope, wanted) if size and query else []

    def _relevant(self, query: str, scope: Scope, wanted: int) -> list[Hit]:
        hits = self._matches(self._open(), query, scope, wanted)
        size, _ = self._last_count
        return [hit for hit in hits if hit.score >= min_relevant_score(size)]

    def _merge_or_put(self, store: EntryStore, entry: Entry) -> str:
        if not store.entries.missing([entry.id]):
            return entry.id
        for hit in self._matches(
            store, entry.text, replace(_beside(entry, (entry.kind,)), tags=entry.tags), 5
        ):
            if same_meaning(hit.entry.text, entry.text):
                latest = float(max(hit.entry.time, entry.time))
                store.entries.update_metadata({hit.entry.id: {"time": latest}})
                return hit.entry.id
        store.put([entry])
        return entry.id

    def _newest(self, conditions: list[Condition], limit: int | None = None) -> list[Entry]:
        if limit is not None and limit < 0:
            raise InputError(f"The limit cannot be {limit}. Give 0 or more.")
        store = self._open()
        if limit is not None:
            # Chroma cannot sort. Rather than read everything, look back ever further until there is enough.
            for days in (0.01, 1, 10, 100):
                recent = [*conditions, {"time": {"$gte": time.time() - days * 86400}}]
                if len(store.entries.ids(all_of(recent), limit + 1)) > limit:
                    conditions = recent
                    break
        return sorted(store.select(conditions), key=lambda entry: -entry.time)[:limit]


def _with_id_and_time(entry: Entry, now: float) -> Entry:
    return entry.but(id=entry.id or entry.content_id(), time=entry.time or now)


def _chunked(entry: Entry) -> list[Entry]:
    texts = chunks(entry.text, NOTE_CHUNK_CHARACTERS) if entry.kind == "note" else [entry.text]
    if len(texts) == 1:
        return [entry]
    return [entry.but(text=text, id=f"{entry.id[:120]}-{number}") for number, text in enumerate(texts, 1)]


def _applying_to(project: str | None, user: str | None) -> Scope:
    return Scope(projects=("", project) if project else ("",), users=_seen_by(user), current=True)


def _seen_by(user: str | None) -> tuple[str, ...]:
    return ("", user) if user else ("",)


def _beside(entry: Entry, kinds: tuple[Kind, ...]) -> Scope:
    return Scope(projects=(entry.project or "",), users=(entry.user or "",), kinds=kinds, current=True)


def _best_first(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit.score)


def _covers(chosen: Entry, other: Entry) -> bool:
    return other.rolled_into == chosen.id or same_meaning(chosen.text, other.text)


def _repeats_of(store: EntryStore, entries: Iterable[Entry], unless: Entry | None = None) -> dict[str, Entry]:
    """Returns the unverified conclusions that repeat what a user said: its job's, and any with its words."""
    said = [(entry, set(terms(entry.text))) for entry in entries if entry.kind in _SAID]
    users = tuple({entry.user or "" for entry, _ in said})
    scope = Scope(users=users, kinds=("conclusion",), tags={"verified": "false"})
    repeats = {}
    for other in store.select(scope.conditions()) if said else ():
        held = set(terms(other.text))
        for entry, words in said:
            is_repeat = (entry.job and other.job == entry.job) or (len(words) > 1 and words <= held)
            if (
                is_repeat
                and other.user == entry.user
                and not (unless and unless.job and other.job == unless.job)
            ):
                repeats[other.id] = other
    return repeats


def _summaries_of(store: EntryStore, entries: Iterable[Entry]) -> dict[str, Entry]:
    return store.get([entry.rolled_into for entry in entries if entry.rolled_into])


def _release_details(store: EntryStore, summaries: Mapping[str, Entry]) -> None:
    """Marks the details of summaries that are going as no longer rolled up, unless they are going too."""
    details = [id for summary in summaries.values() for id in summary.details if id not in summaries]
    store.entries.update_metadata({id: {"rolled_into": ""} for id in details})
