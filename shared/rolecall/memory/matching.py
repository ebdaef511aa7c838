"""Finds the entries that best match a query. Both indexes give candidates, and each is then scored."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import fmean

from rolecall.memory.chroma import Collection, Vector, all_of
from rolecall.memory.embedders import Embedder
from rolecall.memory.entry_store import EntryStore, Scope
from rolecall.memory.ranking import Scorer, weight
from rolecall.memory.word_index import Postings
from rolecall.memory.words import terms
from rolecall.protocol.memories import Entry, Hit

CANDIDATES = 30
# A scope this small is scored whole.
SMALL_SCOPE = 200
MAX_POSTINGS_FILTERED = 2000


def best_matches(store: EntryStore, size: int, query: str, scope: Scope, wanted: int) -> list[Hit]:
    """Returns hits, the best first, and at least `wanted` if there are as many. `size` counts all entries."""
    store.catch_up()
    [vector] = store.embedder.embed([query])
    postings = store.words.postings(terms(query))
    weights = {term: weight(term, found.count, size) for term, found in postings.items()}
    by_words = _by_shared_words(postings, weights)

    # Chroma filters by scanning every row, so it is asked to only when the scope rules out too much.
    count = CANDIDATES + wanted
    nearest = store.vectors.nearest(vector, count)
    entries = _in_scope(store, [*nearest, *by_words[:count]], scope)
    sides = (nearest, by_words[:count])
    if size > len(entries) and any(_too_few(side, entries, count, wanted) for side in sides):
        entries |= _in_scope(store, _candidates_in_scope(store, scope, vector, by_words, count), scope)
    if not entries:
        return []

    similar = similarities(store.vectors, store.embedder, vector, list(entries))
    counts = {id: _term_counts(entry.text) for id, entry in entries.items()}
    scorer = Scorer(weights, fmean(held.total() for held in counts.values()))
    hits = [
        Hit(entry=entry, score=scorer.score(counts[id], counts[id].total(), similar.get(id, 0)))
        for id, entry in entries.items()
    ]
    return sorted(hits, key=lambda hit: (-hit.score, -hit.entry.time, hit.entry.id))


def similarities(
    vectors: Collection, embedder: Embedder, query: Vector, ids: Sequence[str]
) -> dict[str, float]:
    return {row.id: embedder.similarity(query, row.vector) for row in vectors.get(ids, "embeddings")}


@lru_cache(maxsize=1000)
def _term_counts(text: str) -> Counter[str]:
    return Counter(terms(text))


def _by_shared_words(postings: Mapping[str, Postings], weights: Mapping[str, float]) -> list[str]:
    shared: dict[str, float] = defaultdict(float)
    for term, found in postings.items():
        for id in reversed(found.listed):
            shared[id] += weights[term]
    return sorted(shared, key=shared.__getitem__, reverse=True)


def _in_scope(store: EntryStore, ids: Sequence[str], scope: Scope) -> dict[str, Entry]:
    return {id: entry for id, entry in store.get(ids).items() if scope.admits(entry)}


def _too_few(candidates: Sequence[str], admitted: Mapping[str, Entry], count: int, wanted: int) -> bool:
    ruled_out = sum(id not in admitted for id in candidates)
    return len(admitted) < wanted or ruled_out > (count - wanted) // 2


def _candidates_in_scope(
    store: EntryStore, scope: Scope, vector: Vector, by_words: Sequence[str], count: int
) -> list[str]:
    where = all_of(scope.conditions())
    members = store.entries.ids(where, limit=max(SMALL_SCOPE, count) + 1)
    if len(members) <= max(SMALL_SCOPE, count):
        return members
    allowed = {row.id for row in store.entries.get(by_words[:MAX_POSTINGS_FILTERED], where=where)}
    # Vectors don't say what is superseded, so more are taken than are needed.
    nearest = store.vectors.nearest(vector, 3 * count, all_of(scope.fixed_conditions()))
    return [*nearest, *[id for id in by_words if id in allowed][:count]]
