"""Indexes and searches the passages of jobs' documents. Each content is indexed once.

    PREFIX.documents                   passages as HASH:N, then a row HASH that says they are complete
    PREFIX.documents-vectors.EMBEDDER  a vector for each passage, written in order

A job searches only its own documents, and a content never changes. So each process keeps the terms
of the documents it has searched, and scores all their passages by words.
"""

import heapq
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.memory.chroma import Chroma, ChromaRow, Collection, batches
from rolecall.memory.chunks import chunks
from rolecall.memory.embedders import Embedder, embedder_of, vector_rows
from rolecall.memory.entry_store import VECTORS_PER_WRITE
from rolecall.memory.matching import CANDIDATES, exact_cosines
from rolecall.memory.ranking import Scorer, checked_query, weight
from rolecall.memory.words import terms
from rolecall.protocol.memories import Passage
from rolecall.text import well_formed

PASSAGE_CHARACTERS = 1000
MAX_DOCUMENTS_SEARCHED = 30_000  # Chroma's SQLite takes 32,766 values in a condition
MAX_PASSAGES_CACHED = 20_000
_VECTORS = "documents-vectors"


@dataclass(frozen=True, slots=True)
class _PassageTerms:
    """This holds a passage's terms in one string, which takes a tenth of the memory of a Counter."""

    joined: str
    length: int

    @classmethod
    def of(cls, text: str) -> "_PassageTerms":
        found = terms(text)
        return cls("".join(f"<{term}>" for term in found), len(found))


class DocumentIndex:
    """Threads can share it. Any method raises Unreachable while Chroma is down, and can be repeated."""

    def __init__(self, chroma_url: str, settings: Settings, embedder: Embedder | None = None) -> None:
        self._chroma = Chroma(chroma_url, settings.key_prefix)
        self._embedder = embedder or embedder_of(settings)
        self._cache: OrderedDict[str, dict[str, _PassageTerms]] = OrderedDict()
        self._caching = threading.Lock()

    def index(self, content_hash: str, pages: Sequence[str]) -> None:
        """Indexes the pages. If they are indexed already, this costs only a few look-ups."""
        texts = self._chroma.open("documents")
        if not (passage_ids := _passage_ids(texts, [content_hash])):
            pieces = [
                (number, piece)
                for number, page in enumerate(pages, 1)
                for piece in chunks(well_formed(page), PASSAGE_CHARACTERS)
            ]
            passage_ids = {content_hash: _numbered(content_hash, len(pieces))}
            rows = zip(passage_ids[content_hash], pieces, strict=True)
            texts.add(
                [ChromaRow(id, {"document": content_hash, "page": page}, text) for id, (page, text) in rows]
            )
            texts.add([ChromaRow(content_hash, {"document": content_hash, "passages": len(pieces)})])
        self._complete_vectors(texts, passage_ids)

    def missing(self, content_hashes: Sequence[str]) -> list[str]:
        """Returns the hashes of the documents that are not indexed yet."""
        return self._chroma.open("documents").missing(content_hashes)

    def search(self, query: str, content_hashes: Sequence[str], k: int = 5) -> list[Passage]:
        """Returns the best passages. Documents that are not indexed are left out."""
        query = checked_query(query, k)
        if len(content_hashes) > MAX_DOCUMENTS_SEARCHED:
            raise InputError(f"A search covers {MAX_DOCUMENTS_SEARCHED:,} documents at most. Name fewer.")
        texts = self._chroma.open("documents")
        passage_ids = _passage_ids(texts, content_hashes)
        passages = self._terms(texts, passage_ids)
        if not passages or not query:
            return []
        vectors = self._complete_vectors(texts, passage_ids)

        counts: dict[str, dict[str, int]] = {id: {} for id in passages}
        weights = {}
        for term in set(terms(query)):
            marked = f"<{term}>"
            holders = [id for id, held in passages.items() if marked in held.joined]
            weights[term] = weight(term, len(holders), len(passages))
            for id in holders:
                counts[id][term] = passages[id].joined.count(marked)
        scorer = Scorer(
            weights, fmean(held.length for held in passages.values()), self._embedder.confidence(query)
        )
        by_words = heapq.nlargest(
            CANDIDATES + k, passages, key=lambda id: scorer.words(counts[id], passages[id].length)
        )

        [vector] = self._embedder.embed([query])
        cosines = vectors.nearest(vector, CANDIDATES + k, {"document": {"$in": list(passage_ids)}})
        cosines |= exact_cosines(vectors, vector, [id for id in by_words if id not in cosines])
        scores = {
            id: scorer.score(counts[id], passages[id].length, self._embedder.similarity(cosine))
            for id, cosine in cosines.items()
            if id in passages
        }
        best = texts.get(heapq.nlargest(k, scores, key=scores.__getitem__), "metadatas", "documents")
        return [
            Passage(
                content_hash=row.metadata["document"],
                page=row.metadata["page"],
                text=row.text,
                score=scores[row.id],
            )
            for row in sorted(best, key=lambda row: -scores[row.id])
        ]

    def _complete_vectors(self, texts: Collection, passage_ids: dict[str, list[str]]) -> Collection:
        vectors = self._chroma.open(_VECTORS, embedder=self._embedder.identity)
        by_last = {ids[-1]: ids for ids in passage_ids.values() if ids}
        for last in vectors.missing(list(by_last)):
            for ids in batches(by_last[last], VECTORS_PER_WRITE):
                rows = texts.get(vectors.missing(ids), "metadatas", "documents")
                vectors.add(vector_rows(self._embedder, rows))
        return vectors

    def _terms(self, texts: Collection, passage_ids: dict[str, list[str]]) -> dict[str, _PassageTerms]:
        with self._caching:
            known = {content_hash: self._cache.get(content_hash, {}) for content_hash in passage_ids}
        unread = [
            id for content_hash, ids in passage_ids.items() for id in ids if id not in known[content_hash]
        ]
        read = {row.id: _PassageTerms.of(row.text) for row in texts.get(unread, "documents")}
        passages = {id: held for document in (*known.values(), read) for id, held in document.items()}
        with self._caching:
            for content_hash, ids in passage_ids.items():
                self._cache[content_hash] = {id: passages[id] for id in ids if id in passages}
                self._cache.move_to_end(content_hash)
            excess = sum(map(len, self._cache.values())) - max(MAX_PASSAGES_CACHED, len(passages))
            while excess > 0:
                excess -= len(self._cache.popitem(last=False)[1])
        return passages


def _numbered(content_hash: str, count: int) -> list[str]:
    return [f"{content_hash}:{number}" for number in range(count)]


def _passage_ids(texts: Collection, content_hashes: Sequence[str]) -> dict[str, list[str]]:
    complete = texts.get(content_hashes, "metadatas")
    return {row.id: _numbered(row.id, row.metadata["passages"]) for row in complete}
