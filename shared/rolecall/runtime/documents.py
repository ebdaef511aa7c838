"""The documents that came with a job, and the pages that its tasks have fetched."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from rolecall.documents import Document, load_manifest, load_pages
from rolecall.errors import JobFailed
from rolecall.files.overview import overview
from rolecall.models.tokens import tokens_in
from rolecall.protocol.documents import Listed, Skip
from rolecall.runtime.context import TaskContext
from rolecall.text import one_line

MAX_TOKENS_READ_WHOLE = 24_000
SKIPS_SHOWN = 30

_TOKENS_AROUND = 12
_LINE = re.compile(r".{1,1500}(?:\s|$)|.{1,1500}")

# Both are named by their content, so neither can go stale.
_manifest = lru_cache(maxsize=32)(load_manifest)
_pages = lru_cache(maxsize=16)(load_pages)


class JobDocuments:
    def __init__(self, context: TaskContext) -> None:
        self._context = context

    @property
    def listed(self) -> Mapping[str, Listed]:
        name = self._context.job.documents
        return _manifest(name, self._context.store.blobs).documents if name else {}

    @property
    def skipped(self) -> Sequence[Skip]:
        name = self._context.job.documents
        return _manifest(name, self._context.store.blobs).skipped if name else ()

    def shown(self, with_names: bool = True) -> str:
        """Tells a model which documents there are, and what could not be read."""
        skipped = [one_line(str(each), 300) for each in self.skipped[:SKIPS_SHOWN]]
        skipped += [f"{more:,} more were skipped."] if (more := len(self.skipped) - SKIPS_SHOWN) > 0 else []
        return "\n".join(filter(None, [overview(self.listed) if with_names else "", *skipped]))

    def original(self, name: str) -> bytes | None:
        blob = self.listed[name].original if name in self.listed else None
        return b"".join(self._context.store.blobs.chunks(blob)) if blob else None

    def pages(self, content_hash: str) -> tuple[str, ...]:
        return _pages(content_hash, self._context.store.blobs)

    def document(self, name: str) -> Document | None:
        return self._named(name) if name in self.listed else None

    def all_within(self, tokens: int) -> list[Document]:
        """Returns every document if together they take no more than so many tokens, and otherwise none."""
        documents = []
        for name in self.listed if len(self.listed) * _TOKENS_AROUND <= tokens else ():
            documents.append(document := self._named(name))
            tokens -= _TOKENS_AROUND + tokens_in(name + document.text)
            if tokens < 0:
                return []
        return documents

    def fetched(self, url: str) -> Document | None:
        try:
            return Document.model_validate_json(self._context.attempt.attachment(_attachment_for(url)))
        except JobFailed:
            return None

    def keep_fetched(self, document: Document, *urls: str) -> None:
        """Stores a page with the job, so that later checks use the text that was read."""
        for url in urls:
            self._context.attempt.attach(_attachment_for(url), document.encode().encode())

    def _named(self, name: str) -> Document:
        listed = self.listed[name]
        return Document(
            name=name,
            pages=self.pages(listed.content_hash),
            paged=listed.paged,
            places=listed.places,
            date=listed.date,
        )


def room_for_documents(context: TaskContext, share_of_window: float) -> int:
    """Returns how many tokens of documents a prompt may hold. Every later step pays for them again."""
    window = context.model.context_window() or 10**9
    return int(min(MAX_TOKENS_READ_WHOLE, window * share_of_window, context.job.budget.max_tokens / 4))


def whole_text(document: Document) -> str:
    return f"{heading(document.name, document.date)}\n\n" + "\n".join(lines_of(document))


def lines_of(document: Document) -> list[str]:
    """Returns the lines, with each page's place. A long line is folded, so that none is cut."""
    lines = []
    for number, page in enumerate(document.pages, 1):
        lines += [f"[{place}]"] if (place := document.place_of(number)) else []
        lines += (
            piece for line in page.removesuffix("\n").split("\n") for piece in _LINE.findall(line) or [""]
        )
    return lines


def heading(name: str, date: str | None, place: str | None = None) -> str:
    kind, _, which = (place or "").partition(" ")
    facts = (("source", name), (kind, which), ("date", date))
    return "\n".join(f"{label}: {value}" for label, value in facts if value)


def _attachment_for(url: str) -> str:
    page = url.strip().partition("#")[0].removesuffix("/")
    return f"page-{hashlib.sha256(page.encode(errors='replace')).hexdigest()[:24]}"
