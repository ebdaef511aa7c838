"""The documents that came with a job, and the pages that its tasks have fetched."""

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache

from rolecall.documents import Document, load_manifest, load_pages
from rolecall.errors import JobFailed
from rolecall.protocol.documents import Listed
from rolecall.runtime.context import TaskContext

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

    def pages(self, content_hash: str) -> tuple[str, ...]:
        return _pages(content_hash, self._context.store.blobs)

    def document(self, name: str) -> Document | None:
        if not (listed := self.listed.get(name)):
            return None
        pages = self.pages(listed.content_hash)
        return Document(name=name, pages=pages, paged=listed.paged, date=listed.date)

    def fetched(self, url: str) -> Document | None:
        try:
            return Document.model_validate_json(self._context.attempt.attachment(_attachment_for(url)))
        except JobFailed:
            return None

    def keep_fetched(self, document: Document, *urls: str) -> None:
        """Stores a page with the job, so that later checks use the text that was read."""
        for url in urls:
            self._context.attempt.attach(_attachment_for(url), document.encode().encode())


def lines_of(document: Document) -> list[str]:
    """Returns the lines, with each page's number. A long line is folded, so that none is cut."""
    lines = []
    for number, page in enumerate(document.pages, 1):
        lines += [f"[page {number}]"] if document.paged else []
        lines += (
            piece for line in page.removesuffix("\n").split("\n") for piece in _LINE.findall(line) or [""]
        )
    return lines


def heading(name: str, date: str | None, page: int | None = None) -> str:
    return "\n".join(
        f"{label}: {value}" for label, value in (("source", name), ("page", page), ("date", date)) if value
    )


def _attachment_for(url: str) -> str:
    page = url.strip().partition("#")[0].removesuffix("/")
    return f"page-{hashlib.sha256(page.encode(errors='replace')).hexdigest()[:24]}"
