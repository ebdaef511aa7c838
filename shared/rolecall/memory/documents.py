"""Searches the passages of jobs' documents, by their words and by their meaning.

    PREFIX.documents                   a row HASH for each content that has vectors
    PREFIX.documents-vectors.EMBEDDER  vectors of its passages, as HASH:N

Words are counted in the process, which takes about a second for 5 MB. A vector takes far longer, so each
search adds only so many: first for the passages that the words suggest, and then for the rest.
"""

import heapq
import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from rolecall.config import Settings
from rolecall.errors import Unreachable
from rolecall.memory.chroma import Chroma, ChromaRow, batches
from rolecall.memory.chunks import chunks
from rolecall.memory.embedders import Embedder, embedder_of, vector_rows
from rolecall.memory.matching import CANDIDATES, similarities
from rolecall.memory.ranking import Scorer, checked_query, weight
from rolecall.memory.words import terms
from rolecall.protocol.memories import Passage
from rolecall.text import well_formed

PASSAGE_CHARACTERS = 1000
MAX_PASSAGES_CACHED = 20_000
EMBEDDED_AT_ONCE = 350
"""Up to this many passages are all embedded by the first search."""
EMBEDDED_BY_A_SEARCH = 40
VECTORS_PER_WRITE = 25
_VECTORS = "documents-vectors"

Pages = Callable[[str], Sequence[str]]
"""This returns the pages of the content with a hash."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Piece:
    content_hash: str
    page: int
    text: str
    terms: str
    """In one string, they take a tenth of the memory of a Counter."""
    length: int


@dataclass(frozen=True)
class Matches:
    passages: list[Passage]
    share_embedded: float
    """The rest of the passages could be found only by their words."""


class DocumentIndex:
    """Threads can share it. While Chroma or the embedder is away, it searches by words alone."""

    def __init__(
        self, chroma_url: Callable[[], str], settings: Settings, embedder: Embedder | None = None
    ) -> None:
        self._chroma: Callable[[], Chroma] = lambda: Chroma(chroma_url(), settings.key_prefix)
        self._embedder = embedder or embedder_of(settings)
        self._cache: OrderedDict[str, dict[str, _Piece]] = OrderedDict()
        self._caching = threading.Lock()
        self._embedding = [threading.Lock() for _ in range(64)]

    def search(
        self,
        query: str,
        hashes: Sequence[str],
        pages: Pages,
        k: int = 5,
        check_in: Callable[[], None] = lambda: None,
    ) -> Matches:
        """`check_in` is called between slow steps, and may raise to end the search."""
        query, pieces = checked_query(query, k), self._pieces(hashes, pages, check_in)
        if not pieces or not query:
            return Matches([], 1)
        counts: dict[str, dict[str, int]] = {}
        weights = {}
        for term in set(terms(query)):
            marked = f"<{term}>"
            holders = [id for id, piece in pieces.items() if marked in piece.terms]
            weights[term] = weight(term, len(holders), len(pieces))
            for id in holders:
                counts.setdefault(id, {})[term] = pieces[id].terms.count(marked)
        scorer = Scorer(weights, fmean(piece.length for piece in pieces.values()))
        by_words = heapq.nlargest(
            CANDIDATES + k, counts, key=lambda id: scorer.words(counts[id], pieces[id].length)
        )
        try:
            similar, share = self._by_meaning(query, pieces, by_words, CANDIDATES + k, check_in)
        except Unreachable as error:
            log.warning("Searching the documents by words alone: %s", error)
            similar, share = {}, 0
        scores = {
            id: scorer.score(counts.get(id, {}), pieces[id].length, similar.get(id, 0))
            for id in (*by_words, *similar)
            if id in pieces
        }
        best = ((pieces[id], scores[id]) for id in heapq.nlargest(k, scores, key=scores.__getitem__))
        return Matches(
            [
                Passage(content_hash=each.content_hash, page=each.page, text=each.text, score=score)
                for each, score in best
            ],
            share,
        )

    def keep_only(self, is_held: Callable[[str], bool]) -> None:
        """Deletes all that is stored for the other contents. A later search would only make it again."""
        chroma = self._chroma()
        listed = chroma.open("documents")
        for gone in batches([id for id in listed.ids({"passages": {"$gte": 0}}) if not is_held(id)]):
            for collection in (*chroma.of_every_embedder(_VECTORS), listed):
                collection.delete(collection.ids({"document": {"$in": list(gone)}}))

    def _by_meaning(
        self,
        query: str,
        pieces: Mapping[str, _Piece],
        by_words: Sequence[str],
        count: int,
        check_in: Callable[[], None],
    ) -> tuple[dict[str, float], float]:
        chroma, hashes = self._chroma(), sorted({piece.content_hash for piece in pieces.values()})
        vectors, own = chroma.open(_VECTORS, embedder=self._embedder.identity), {"document": {"$in": hashes}}
        with self._embedding[hash(hashes[0]) % len(self._embedding)]:  # a job's tasks would repeat the work
            done = set(vectors.ids(own))
            missing = [id for id in dict.fromkeys([*by_words, *pieces]) if id not in done]
            wanted = missing if len(missing) <= EMBEDDED_AT_ONCE else missing[:EMBEDDED_BY_A_SEARCH]
            for ids in batches(wanted, VECTORS_PER_WRITE):
                check_in()
                owners = {pieces[id].content_hash for id in ids}
                chroma.open("documents").add(
                    [ChromaRow(each, {"document": each, "passages": 0}) for each in owners]
                )
                rows = [ChromaRow(id, {"document": pieces[id].content_hash}, pieces[id].text) for id in ids]
                vectors.add(vector_rows(self._embedder, rows))
        [vector] = self._embedder.embed([query])
        candidates = [*vectors.nearest(vector, count, own), *by_words]
        share = 1 - (len(missing) - len(wanted)) / len(pieces)
        return similarities(vectors, self._embedder, vector, candidates), share

    def _pieces(self, hashes: Sequence[str], pages: Pages, check_in: Callable[[], None]) -> dict[str, _Piece]:
        found = {}
        for content_hash in hashes:
            if (known := self._cache.get(content_hash)) is None:
                check_in()
            found[content_hash] = _pieces_of(content_hash, pages(content_hash)) if known is None else known
        pieces = {id: piece for document in found.values() for id, piece in document.items()}
        with self._caching:
            for content_hash, document in found.items():
                self._cache[content_hash] = document
                self._cache.move_to_end(content_hash)
            excess = sum(map(len, self._cache.values())) - max(MAX_PASSAGES_CACHED, len(pieces))
            while excess > 0:
                excess -= len(self._cache.popitem(last=False)[1])
        return pieces


def _pieces_of(content_hash: str, pages: Sequence[str]) -> dict[str, _Piece]:
    pieces: dict[str, _Piece] = {}
    for number, page in enumerate(pages, 1):
        for text in chunks(well_formed(page), PASSAGE_CHARACTERS):
            found = terms(text)
            piece = _Piece(content_hash, number, text, f"<{'><'.join(found)}>", len(found))
            pieces[f"{content_hash}:{len(pieces)}"] = piece
    return pieces
