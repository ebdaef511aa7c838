"""Finds the passages of a job's documents that best answer a query."""

import re
from dataclasses import dataclass

from rolecall.protocol.memories import Passage
from rolecall.runtime.context import TaskContext
from rolecall.runtime.documents import JobDocuments

HEAD_CHARACTERS = 2000


@dataclass(frozen=True)
class Excerpt:
    source: str
    place: str | None
    date: str | None
    text: str


def best_excerpts(context: TaskContext, query: str, k: int) -> tuple[list[Excerpt], float]:
    """Also returns the share of all passages that could be found by their meaning."""
    documents = JobDocuments(context)
    names = {entry.content_hash: name for name, entry in reversed(list(documents.listed.items()))}
    found = context.document_index().search(query, list(names), documents.pages, k, context.attempt.check_in)
    excerpts = []
    for passage in found.passages:
        listed = documents.listed[name := names[passage.content_hash]]
        excerpts.append(
            Excerpt(name, listed.place_of(passage.page), listed.date, _with_head(passage, name, documents))
        )
    return excerpts, found.share_embedded


def _with_head(passage: Passage, name: str, documents: JobDocuments) -> str:
    """Rows from the middle of a sheet mean nothing without the names of their columns."""
    text, is_sheet = (
        passage.text.strip(),
        (documents.listed[name].place_of(passage.page) or "").startswith("sheet "),
    )
    if not (is_sheet or name.lower().endswith((".csv", ".tsv"))):
        return text
    top = documents.pages(passage.content_hash)[passage.page - 1][:HEAD_CHARACTERS].split("\n")[:5]
    head = next((line for line in top if re.search(r"[|,;\t]", line)), "")
    return text if head in text else f"{head}\n[...]\n{text}"
