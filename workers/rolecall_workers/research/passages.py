"""Finds the passages of a job's documents that best answer a query."""

import heapq
import logging
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from rolecall.errors import Unreachable
from rolecall.protocol.memories import Passage
from rolecall.runtime.context import TaskContext
from rolecall_workers.research.documents import JobDocuments

LONGEST_QUERY = 2000

log = logging.getLogger(__name__)

# Tasks that start together would each embed the same document.
_INDEXING = [threading.Lock() for _ in range(64)]


@dataclass(frozen=True)
class Excerpt:
    source: str
    page: int | None
    date: str | None
    text: str


def best_excerpts(context: TaskContext, query: str, k: int) -> list[Excerpt]:
    listed, query = JobDocuments(context).listed, query[:LONGEST_QUERY]
    names = {entry.content_hash: name for name, entry in reversed(list(listed.items()))}
    try:
        passages = _from_the_index(context, query, list(names), k)
    except Unreachable as error:
        log.warning("Searching the documents by words alone: %s", error)
        passages = _by_words(context, query, list(names), k)
    excerpts = []
    for passage in passages:
        name = names[passage.content_hash]
        page = passage.page if listed[name].paged else None
        excerpts.append(Excerpt(name, page, listed[name].date, passage.text.strip()))
    return excerpts


def _from_the_index(context: TaskContext, query: str, hashes: Sequence[str], k: int) -> list[Passage]:
    index = context.document_index()
    for content_hash in index.missing(hashes):
        context.attempt.check_in()
        with _INDEXING[hash(content_hash) % len(_INDEXING)]:
            index.index(content_hash, JobDocuments(context).pages(content_hash))
    return index.search(query, hashes, k)


def _by_words(context: TaskContext, query: str, hashes: Sequence[str], k: int) -> list[Passage]:
    from rolecall.memory.chunks import chunks
    from rolecall.memory.documents import PASSAGE_CHARACTERS
    from rolecall.memory.ranking import Scorer, weight
    from rolecall.memory.words import terms

    wanted, lengths = set(terms(query)), []
    matching: list[tuple[Passage, Counter[str], int]] = []
    for content_hash in hashes:
        context.attempt.check_in()
        for number, page in enumerate(JobDocuments(context).pages(content_hash), 1):
            for text in chunks(page, PASSAGE_CHARACTERS):
                found = terms(text)
                lengths.append(len(found))
                if counts := Counter(term for term in found if term in wanted):
                    passage = Passage(content_hash=content_hash, page=number, text=text, score=0)
                    matching.append((passage, counts, len(found)))
    if not matching:
        return []
    holders = Counter(term for _, counts, _ in matching for term in counts)
    scorer = Scorer({term: weight(term, holders[term], len(lengths)) for term in wanted}, fmean(lengths), 0)
    scored = (passage.but(score=scorer.words(counts, length)) for passage, counts, length in matching)
    return heapq.nlargest(k, scored, key=lambda passage: passage.score)
